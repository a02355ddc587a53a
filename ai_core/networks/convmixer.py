"""The ConvMixer of Penso et al. 2023, which classifies a segment from four longitudinal cuts."""

import torch
from torch import Tensor, nn

CLASSES = 6  # CAD-RADS 0 to 5
FIRST_OBSTRUCTIVE_CLASS = 3


def _activated(conv: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(conv, nn.GELU(), nn.BatchNorm2d(conv.out_channels))


class _Block(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(width, width, kernel, padding=kernel // 2, groups=width)
        self.after = nn.Sequential(nn.GELU(), nn.BatchNorm2d(width))
        self.pointwise = _activated(nn.Conv2d(width, width, 1))

    def forward(self, tokens: Tensor) -> Tensor:
        mixed = self.depthwise(tokens)[:, :, 1:, 1:]  # an even kernel pads one more on one side
        return self.pointwise(tokens + self.after(mixed))


class ConvMixer(nn.Module):
    """(batch, 4, 32, 304) -> class logits, and the Grad-CAM of obstruction on the 10 x 101 patches."""

    def __init__(self, width: int = 68, depth: int = 14, kernel: int = 8, patch: int = 3) -> None:
        super().__init__()
        blocks = (_Block(width, kernel) for _ in range(depth))
        self.features = nn.Sequential(_activated(nn.Conv2d(4, width, patch, patch)), *blocks)
        self.head = nn.Linear(width, CLASSES)

    @staticmethod
    def obstruction(logits: Tensor) -> Tensor:
        """The score that Grad-CAM explains: the mean logit of classes 3-5 less that of 0-2."""
        return logits[..., FIRST_OBSTRUCTIVE_CLASS:].mean(-1) - logits[..., :FIRST_OBSTRUCTIVE_CLASS].mean(-1)

    def classify(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, and the map before its ReLU.

        Average pooling and a linear head give every patch the same gradient, so Grad-CAM needs no backward pass.
        The map is Grad-CAM times the number of patches, which puts it in units of the score.
        """
        weights = self.obstruction(self.head.weight.T)
        return self.head(features.mean((2, 3))), torch.einsum("bchw,c->bhw", features, weights)

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        logits, evidence = self.classify(self.features(views))
        return logits, evidence.relu()
