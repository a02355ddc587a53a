"""From a torch network to the files of a bundle."""

from pathlib import Path

import onnx_ir.passes.common as passes
import torch
from safetensors.torch import save_file
from torch import nn
from torch.export import Dim

from ai_core.grading.inputs import MULTI_TASK_LENGTH, PROFILE_WIDTH, VIEW_WIDTH
from ai_core.models.bundle import Network
from ai_core.training.slicewise import slicewise

# An example input, and the axes whose size may vary.
_INPUTS = {
    Network.VESSELS: ((1, 1, 32, 40, 48), (2, 3, 4)),
    Network.PROFILE: ((1, 1, 64, PROFILE_WIDTH, PROFILE_WIDTH), (2,)),
    Network.WALL: ((1, 2, 64, PROFILE_WIDTH, PROFILE_WIDTH), (2,)),
    Network.CONVMIXER: ((2, 4, VIEW_WIDTH, 304), (0, 3)),
    Network.MULTI_TASK: ((2, 3, 2, VIEW_WIDTH, MULTI_TASK_LENGTH), (0, 1)),
}


def example_input(kind: Network) -> torch.Tensor:
    return torch.rand(_INPUTS[kind][0], generator=torch.Generator().manual_seed(0))


def export(kind: Network, network: nn.Module, folder: Path) -> None:
    network = network.cpu().eval()
    save_file({name: t.contiguous() for name, t in network.state_dict().items()}, folder / f"{kind}.safetensors")
    varying = (dict.fromkeys(_INPUTS[kind][1], Dim.DYNAMIC),)
    program = torch.onnx.export(
        slicewise(network), (example_input(kind),), input_names=["input"], dynamic_shapes=varying, verbose=False
    )
    assert program is not None
    passes.ClearMetadataAndDocStringPass()(program.model)  # the exporter notes source paths on every node
    program.save(folder / f"{kind}.onnx", external_data=False)
