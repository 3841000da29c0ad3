"""The one architecture behind all of Posewire's own networks."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = convolution(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class UNet(nn.Module):
    """Halves the image once per width, then climbs back `climbs` levels. Plain 3×3 convolutions suit a CPU."""

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], depths: Sequence[int], climbs: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(convolution(before, width, 2), *(Residual(width) for _ in range(depth)))
            for before, width, depth in zip([inputs, *widths], widths, depths)
        )
        levels = range(len(widths) - 2, len(widths) - 2 - climbs, -1)
        self.narrow = nn.ModuleList(nn.Conv2d(widths[level + 1], widths[level], 1) for level in levels)
        self.up = nn.ModuleList(convolution(widths[level], widths[level]) for level in levels)
        self.head = nn.Conv2d(widths[len(widths) - 1 - climbs], outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for level in self.down:
            skips.append(features := level(features))
        for narrow, up, skip in zip(self.narrow, self.up, skips[-2::-1]):
            features = up(functional.interpolate(narrow(features), scale_factor=2.0) + skip)
        return self.head(features)
