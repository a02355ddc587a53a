"""A small 3D U-Net that marks the centerlines of coronary arteries and of cardiac veins."""

from torch import Tensor, nn


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv3d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU())


class VesselNet(nn.Module):
    """(batch, 1, z, y, x) of relative brightness, sides multiples of 8 -> logits for artery and vein.

    No layer works at full resolution: the first halves it and the last restores it, which saves most of the cost.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_conv(1, 32, 4, 2), _conv(32, 32))
        self.middle = nn.Sequential(_conv(32, 48, 2, 2), _conv(48, 48))
        self.coarse = nn.Sequential(_conv(48, 64, 2, 2), _conv(64, 64), _conv(64, 64), nn.ConvTranspose3d(64, 48, 2, 2))
        self.middle_out = nn.Sequential(_conv(48, 48), nn.ConvTranspose3d(48, 32, 2, 2))
        self.fine_out = nn.Sequential(_conv(32, 32), nn.ConvTranspose3d(32, 2, 2, 2))

    def forward(self, image: Tensor) -> Tensor:
        fine = self.fine(image)
        middle = self.middle(fine)
        return self.fine_out(fine + self.middle_out(middle + self.coarse(middle))) - 4.0  # vessels are rare
