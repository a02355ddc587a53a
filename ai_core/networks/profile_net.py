"""A network that measures a straightened vessel, cross-section by cross-section."""

import torch
from torch import Tensor, nn

_WIDTH = 96


def _conv(inputs: int, outputs: int, kernel: tuple[int, int, int], stride: tuple[int, int, int]) -> nn.Sequential:
    conv = nn.Conv3d(inputs, outputs, kernel, stride, 1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU())


def _along(dilation: int) -> nn.Sequential:
    conv = nn.Conv1d(_WIDTH, _WIDTH, 3, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm1d(_WIDTH), nn.ReLU())


class ProfileNet(nn.Module):
    """(batch, 1, even number of points, 28, 28) -> (batch, 7, points).

    The rows are lumen diameter and healthy diameter in mm, stenosis as a share of the diameter, logits for
    non-calcified plaque, calcium and an unreadable image, and the error to expect in the stenosis. It learns the
    correction for blur and calcium blooming from the simulator's truth, and sees 22 mm each way for the reference.
    """

    def __init__(self) -> None:
        super().__init__()
        self.across = nn.Sequential(
            _conv(1, 16, (4, 4, 4), (2, 2, 2)),
            _conv(16, 32, (3, 4, 4), (1, 2, 2)),
            _conv(32, 32, (3, 3, 3), (1, 1, 1)),
            _conv(32, 48, (3, 3, 3), (1, 2, 2)),
        )
        self.gather = nn.Sequential(nn.Conv1d(48 * 16, _WIDTH, 1, bias=False), nn.BatchNorm1d(_WIDTH), nn.ReLU())
        self.context = nn.ModuleList(_along(dilation) for dilation in (1, 2, 4, 8, 12, 2, 1))
        self.head = nn.ConvTranspose1d(_WIDTH, 7, 4, 2, 1)

    def forward(self, sections: Tensor) -> Tensor:
        features = self.gather(self.across(sections).permute(0, 1, 3, 4, 2).flatten(1, 3))
        for layer in self.context:
            features = features + layer(features)
        with torch.autocast(features.device.type, enabled=False):
            typical, scale = features.new_tensor(
                [[2.5, 2.5, 0, -1, -2, -2, 0], [0.2, 0.2, 0.05, 1, 1, 1, 0.02]]
            ).float()
            return self.head(features.float()) * scale[:, None] + typical[:, None]
