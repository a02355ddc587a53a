"""The ConvMixer of Penso et al. 2023, which classifies a segment from four longitudinal cuts."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

CLASSES = 6  # CAD-RADS 0 to 5
FIRST_OBSTRUCTIVE_CLASS = 3


def _activated(conv: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(conv, nn.GELU(), nn.BatchNorm2d(conv.out_channels))


class _Depthwise(torch.autograd.Function):
    """A depthwise convolution whose weight gradient is itself one. On a CPU that is four times faster than torch's."""

    @staticmethod
    def forward(ctx: Any, tokens: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(tokens, weight)
        return conv2d(tokens, weight, padding=weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        (tokens, weight), gradient = ctx.saved_tensors, gradients[0]
        padding, maps = weight.shape[-1] // 2, len(tokens) * len(weight)
        side_by_side = tokens.permute(2, 3, 0, 1).flatten(2)[None].permute(0, 3, 1, 2)
        by_sample = conv2d(side_by_side, gradient.flatten(0, 1)[:, None], padding=padding, groups=maps)
        to_tokens = conv2d(gradient, weight.flip(2, 3), padding=padding - 1, groups=len(weight))
        return to_tokens, by_sample.reshape(-1, *weight.shape).sum(0)


class _Block(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(width, width, kernel, padding=kernel // 2, groups=width)
        self.after = nn.Sequential(nn.GELU(), nn.BatchNorm2d(width))
        self.pointwise = _activated(nn.Conv2d(width, width, 1))

    def forward(self, tokens: Tensor) -> Tensor:
        weight, bias = self.depthwise.weight, self.depthwise.bias
        if tokens.requires_grad and tokens.is_cpu and bias is not None and not torch.compiler.is_exporting():
            mixed = (
                _Depthwise.apply(tokens, weight.to(tokens.dtype))[:, :, 1:, 1:] + bias.to(tokens.dtype)[:, None, None]
            )
        else:
            mixed = self.depthwise(tokens)[:, :, 1:, 1:]  # an even kernel pads one more on one side
        return self.pointwise(tokens + self.after(mixed))


class ConvMixer(nn.Module):
    """(batch, 4, 32, length) -> class logits, and the Grad-CAM of obstruction on its patches of 3 x 3."""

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
