"""What runs a bundle's networks."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ai_core.errors import UnsuitableInput
from ai_core.geometry.arrays import Array
from ai_core.models.bundle import Network
from ai_core.threads import side_by_side

AT_ONCE_ON_CUDA = 16  # on a CPU a batch only takes more memory


class Engine(ABC):
    """Is asked for the device "auto", "cpu" or "cuda". Afterwards `device` says what it really uses.

    Several threads may use it at once.
    """

    device: str
    at_once = 1  # how many inputs `run_each` may join into a batch
    unbatched: frozenset[Network] = frozenset()  # networks that take only one

    def __init__(self, device: str) -> None:
        if device not in ("auto", "cpu", "cuda"):
            raise ValueError(f"device must be auto, cpu or cuda, not {device!r}")

    @abstractmethod
    def _outputs(self, network: Network, inputs: Array) -> list[Array]: ...

    def run(self, network: Network, inputs: Array) -> list[Array]:
        outputs = self._outputs(network, np.ascontiguousarray(inputs, np.float32))
        if not all(np.isfinite(output).all() for output in outputs):  # NaN compares as "no finding"
            raise FloatingPointError(f"the {network} network gave values that are not finite")
        return outputs

    def run_each(self, network: Network, inputs: Sequence[Array]) -> list[list[Array]]:
        """What `run` gives for each input. Those of one shape share a batch."""
        alike: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for number, each in enumerate(inputs):
            alike[each.shape].append(number)
        most = 1 if network in self.unbatched else self.at_once
        batches = [some[first : first + most] for some in alike.values() for first in range(0, len(some), most)]
        results = {}

        def run_together(batch: list[int]) -> None:
            outputs = self.run(network, np.concatenate([inputs[number] for number in batch], dtype=np.float32))
            for number, *own in zip(batch, *(np.split(output, len(batch)) for output in outputs), strict=True):
                results[number] = own

        side_by_side(run_together, batches)
        return [results[number] for number in range(len(inputs))]


def no_cuda(library: str, remedy: str) -> UnsuitableInput:
    return UnsuitableInput(
        "no_cuda",
        f'The device is "cuda", but {library} cannot use it. '
        f'Check the NVIDIA driver and {remedy}, or set the device to "auto".',
    )
