"""A small 3D U-Net that marks the centerlines of coronary arteries and of cardiac veins."""

import torch
from torch import Tensor, nn


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv3d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU())


class VesselNet(nn.Module):
    """(batch, 1, z, y, x) of relative brightness, sides multiples of 8 -> artery logit, vein logit, radius in mm.

    No layer works at full resolution: the first halves it and the last restores it, which saves most of the cost.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_conv(1, 32, 4, 2), _conv(32, 32))
        self.middle = nn.Sequential(_conv(32, 48, 2, 2), _conv(48, 48))
        self.coarse = nn.Sequential(_conv(48, 80, 2, 2), _conv(80, 80), _conv(80, 80), nn.ConvTranspose3d(80, 48, 2, 2))
        self.middle_out = nn.Sequential(_conv(48, 48), _conv(48, 48), nn.ConvTranspose3d(48, 32, 2, 2))
        self.fine_out = nn.Sequential(_conv(32, 32), head := nn.Conv3d(32, 17, 1))
        assert head.bias is not None
        head.bias.data = torch.tensor([-5.0] * 16 + [1.0])  # vessels are rare

    def cells(self, image: Tensor) -> Tensor:
        """For each cell of 2 x 2 x 2 voxels: 8 artery logits, 8 vein logits, and the artery's healthy radius."""
        fine = self.fine(image)
        middle = self.middle(fine)
        return self.fine_out(fine + self.middle_out(middle + self.coarse(middle)))

    def forward(self, image: Tensor) -> Tensor:
        cells = self.cells(image)
        count, _, z, y, x = cells.shape
        voxels = cells[:, [*range(16), *[16] * 8]].reshape(count, 3, 2, 2, 2, z, y, x)
        return voxels.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(count, 3, 2 * z, 2 * y, 2 * x)
