"""A network that measures a straightened vessel, cross-section by cross-section."""

import torch
from torch import Tensor, nn

_WIDTH = 96


class _VesselLast(nn.Conv3d):
    """Takes (batch, channels, row, column, point). A CPU is half as fast again when the longest axis comes last."""

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight.movedim(2, 4).contiguous(memory_format=torch.channels_last_3d)
        return nn.functional.conv3d(input, weight, None, (*self.stride[1:], self.stride[0]), 1)


def _conv(inputs: int, outputs: int, kernel: tuple[int, int, int], stride: tuple[int, int, int]) -> nn.Sequential:
    conv = _VesselLast(inputs, outputs, kernel, stride, 1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU())


def _along(dilation: int) -> nn.Sequential:
    conv = nn.Conv1d(_WIDTH, _WIDTH, 3, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm1d(_WIDTH), nn.ReLU())


class ProfileNet(nn.Module):
    """(batch, 1, even number of points, 28, 28) -> (batch, 7, points).

    The rows are lumen diameter and healthy diameter in mm, stenosis as a share of the diameter, logits for
    non-calcified plaque and calcium, the error to expect in the stenosis, and a logit for an unreadable image. It
    learns to correct for blur and calcium blooming from the simulator's truth, and sees 22 mm each way.
    """

    CHANNELS = 1
    TYPICAL_AND_SCALE: tuple[tuple[float, float], ...] = (
        *((2.5, 0.2), (2.5, 0.2), (0, 0.05)),
        *((-1, 1), (-2, 1), (0, 0.02), (-2, 1)),
    )

    def __init__(self) -> None:
        super().__init__()
        self.across = nn.Sequential(
            _conv(self.CHANNELS, 16, (4, 4, 4), (2, 2, 2)),
            _conv(16, 32, (3, 4, 4), (1, 2, 2)),
            _conv(32, 32, (3, 3, 3), (1, 1, 1)),
            _conv(32, 48, (3, 3, 3), (1, 2, 2)),
        )
        self.gather = nn.Sequential(nn.Conv1d(48 * 16, _WIDTH, 1, bias=False), nn.BatchNorm1d(_WIDTH), nn.ReLU())
        self.nearby = nn.Sequential(_along(1), _along(2))
        self.context = nn.ModuleList(_along(dilation) for dilation in (4, 8, 12, 2, 1))
        self.head = nn.ConvTranspose1d(_WIDTH, len(self.TYPICAL_AND_SCALE) - 1, 4, 2, 1)
        self.quality = nn.ConvTranspose1d(_WIDTH, 1, 4, 2, 1)  # the last row, in which nothing further along may count

    def forward(self, sections: Tensor) -> Tensor:
        features = self.gather(self.across(sections.movedim(2, 4).contiguous()).flatten(1, 3))
        nearby = features = features + self.nearby(features)
        for layer in self.context:
            features = features + layer(features)
        with torch.autocast(features.device.type, enabled=False):
            typical, scale = torch.tensor(self.TYPICAL_AND_SCALE, dtype=torch.float32, device=features.device).T
            rows = torch.cat([self.head(features.float()), self.quality(nearby.float())], dim=1)
            return rows * scale[:, None] + typical[:, None]
