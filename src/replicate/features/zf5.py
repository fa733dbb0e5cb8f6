"""Zeiler and Fergus's "fast" network, in the form that He et al. call ZF-5 (Li and Zhou, "Pretraining")."""

from torch import nn

CHANNELS = 256


def zf5_convolutions() -> nn.Sequential:
    """Five convolutions, stride 16. Each layer is padded by half its size, so cell j is centred on pixel 16 j."""
    return nn.Sequential(
        nn.Conv2d(3, 96, 7, stride=2, padding=3),
        nn.ReLU(),
        nn.LocalResponseNorm(5),
        nn.MaxPool2d(3, stride=2, padding=1),
        nn.Conv2d(96, 256, 5, stride=2, padding=2),
        nn.ReLU(),
        nn.LocalResponseNorm(5),
        nn.MaxPool2d(3, stride=2, padding=1),
        nn.Conv2d(256, 384, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(384, 384, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(384, CHANNELS, 3, padding=1),
        nn.ReLU(),
    )
