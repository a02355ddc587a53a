"""The same network with its 3D convolutions as sums of 2D ones, for export.

On a CPU, ONNX Runtime has direct kernels only for two dimensions. Within these layers a volume is a batch of slices.
"""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, conv_transpose2d, pad
from torch.nn.utils import fuse_conv_bn_eval

from ai_core.networks.profile_net import ProfileNet
from ai_core.networks.vessel_net import VesselNet

_FEW_CHANNELS = 8  # with fewer, it is quicker to stack the slices as channels


class _Conv(nn.Module):
    def __init__(self, conv: nn.Conv3d, order: tuple[int, int, int]) -> None:
        super().__init__()
        assert conv.bias is not None
        weight = conv.weight.detach().permute(0, 1, *(2 + axis for axis in order))
        self.depth, self.bias, self.stacked = weight.shape[2], conv.bias, conv.in_channels < _FEW_CHANNELS
        self.stride, self.padding = ([int(each[axis]) for axis in order] for each in (conv.stride, conv.padding))
        kernels = [weight.transpose(1, 2).flatten(1, 2)] if self.stacked else weight.unbind(2)
        self.kernels = nn.ParameterList(kernel.contiguous() for kernel in kernels)

    def forward(self, slices: Tensor) -> Tensor:
        padded = pad(slices, [0] * 6 + [self.padding[0]] * 2) if self.padding[0] else slices
        taps = [padded[tap : tap + 1 - self.depth or None : self.stride[0]] for tap in range(self.depth)]
        if self.stride[0] == 1:
            taps[self.padding[0]] = slices  # which saves a copy
        total, *others = (
            conv2d(tap, kernel, None if number else self.bias, self.stride[1:], self.padding[1:])
            for number, (tap, kernel) in enumerate(
                zip([torch.cat(taps, 1)] if self.stacked else taps, self.kernels, strict=True)
            )
        )
        return sum(others, total)


class _Doubling(nn.Module):
    def __init__(self, conv: nn.ConvTranspose3d) -> None:
        super().__init__()
        assert conv.bias is not None and conv.kernel_size == conv.stride == (2, 2, 2)
        self.kernel = nn.Parameter(conv.weight.detach().transpose(1, 2).flatten(1, 2))
        self.bias = nn.Parameter(conv.bias.detach().repeat(2))

    def forward(self, slices: Tensor) -> Tensor:
        return conv_transpose2d(slices, self.kernel, self.bias, 2).unflatten(1, (2, -1)).flatten(0, 1)


class _AsSlices(nn.Module):
    def forward(self, volume: Tensor) -> Tensor:
        return volume[0].transpose(0, 1)


class _AsVolume(nn.Module):
    def forward(self, slices: Tensor) -> Tensor:
        return slices.transpose(0, 1)[None]


def _converted(layer: nn.Module, order: tuple[int, int, int] = (0, 1, 2)) -> nn.Module:
    """`order` gives the kernel's axis for each of the volume's."""
    match list(layer) if isinstance(layer, nn.Sequential) else layer:
        case [nn.Conv3d() as conv, nn.BatchNorm3d() as norm, activation]:
            return nn.Sequential(_Conv(fuse_conv_bn_eval(conv, norm), order), activation)
        case [*layers]:
            return nn.Sequential(*(_converted(each, order) for each in layers))
        case nn.Conv3d() as conv:
            return _Conv(conv, order)
        case nn.ConvTranspose3d() as conv:
            return _Doubling(conv)
    raise TypeError(f"cannot convert {layer}")


def slicewise(network: nn.Module) -> nn.Module:
    """A copy that takes batches of one. The network must be in evaluation mode."""
    network = deepcopy(network)
    if isinstance(network, VesselNet):
        for name, layers in network.named_children():
            setattr(network, name, _converted(layers))
        network.fine.insert(0, _AsSlices())
        network.fine_out.append(_AsVolume())
    elif isinstance(network, ProfileNet):
        network.across = nn.Sequential(_AsSlices(), _converted(network.across, (1, 2, 0)), _AsVolume())
    return network.eval()
