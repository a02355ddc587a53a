"""What runs a bundle's networks."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ai_core.errors import UnsuitableInput
from ai_core.geometry.arrays import Array
from ai_core.models.bundle import Network


class Engine(ABC):
    """Is asked for the device "auto", "cpu" or "cuda". Afterwards `device` says what it really uses."""

    device: str
    at_once = 1  # how many inputs `run_each` may join into a batch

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
        results = {}
        for numbers in alike.values():
            for first in range(0, len(numbers), self.at_once):
                batch = numbers[first : first + self.at_once]
                outputs = self.run(network, np.concatenate([inputs[number] for number in batch], dtype=np.float32))
                for number, *own in zip(batch, *(np.split(output, len(batch)) for output in outputs), strict=True):
                    results[number] = own
        return [results[number] for number in range(len(inputs))]


def no_cuda(library: str, remedy: str) -> UnsuitableInput:
    return UnsuitableInput(
        "no_cuda",
        f'The device is "cuda", but {library} cannot use it. '
        f'Check the NVIDIA driver and {remedy}, or set the device to "auto".',
    )
