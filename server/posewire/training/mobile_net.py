"""A backbone that starts from ImageNet, for networks that must know a hand after an hour on one core."""

from collections.abc import Sequence

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from posewire.training.networks import convolution

BACKBONE = "timm/tf_mobilenetv3_small_minimal_100.in1k"  # without the parts of MobileNetV3 that a CPU runs slowly
# For each block, by its name in those weights: its inner width, its output's width and its stride.
BLOCKS = {
    "0.0": (16, 16, 2),
    "1.0": (72, 24, 2),
    "1.1": (88, 24, 1),
    "2.0": (96, 40, 2),
    "2.1": (240, 40, 1),
    "2.2": (240, 40, 1),
    "3.0": (120, 48, 1),
    "3.1": (144, 48, 1),
    "4.0": (288, 96, 2),
    "4.1": (576, 96, 1),
    "4.2": (576, 96, 1),
}
STEM_WIDTH = 16
LEVEL_WIDTHS = (96, 48, 24, 16)  # of the last block at each stride, from 32 down


def _layer(inputs: int, outputs: int, side: int = 1, stride: int = 1, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, side, stride, side // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs, eps=1e-3),
        nn.ReLU(),
    )


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, inner: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.stride, self.adds = stride, stride == 1 and inputs == outputs
        widen = [_layer(inputs, inner)] * (inner > inputs)
        self.body = nn.Sequential(*widen, _layer(inner, inner, 3, stride, inner), _layer(inner, outputs)[:2])

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features) if self.adds else self.body(features)


class MobileUNet(nn.Module):
    """Goes down to a stride of 32, and climbs back one level for each of `widths`. Images run from 0 to 1."""

    def __init__(self, outputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.stem = _layer(3, STEM_WIDTH, 3, 2)
        inputs = [STEM_WIDTH, *(width for _, width, _ in BLOCKS.values())]
        self.blocks = nn.ModuleList(InvertedResidual(width, *block) for width, block in zip(inputs, BLOCKS.values()))
        self.narrow = nn.ModuleList(_layer(a, b)[:2] for a, b in zip([LEVEL_WIDTHS[0], *widths], widths))
        self.across = nn.ModuleList(_layer(a, b)[:2] for a, b in zip(LEVEL_WIDTHS[1:], widths))
        self.up = nn.ModuleList(convolution(width, width) for width in widths)
        self.head = nn.Conv2d(widths[-1], outputs, 1)

    def start_from_imagenet(self) -> None:
        weights, layers = load_file(hf_hub_download(BACKBONE, "model.safetensors")), [(self.stem, "conv_stem", "bn1")]
        for name, block in zip(BLOCKS, self.blocks):
            kinds = ("pw", "dw", "pwl") if len(block.body) == 3 else ("dw", "pw")
            for number, (layer, kind) in enumerate(zip(block.body, kinds), 1):
                layers.append((layer, f"blocks.{name}.conv_{kind}", f"blocks.{name}.bn{number}"))
        for layer, *names in layers:
            for part, name in zip(layer, names):
                part.load_state_dict({key: weights[f"{name}.{key}"] for key in part.state_dict()})

    def forward(self, image: Tensor) -> Tensor:
        features, skips = self.stem(2 * image - 1), []
        for block in self.blocks:
            skips += [features] * (block.stride > 1)
            features = block(features)
        for narrow, across, up, skip in zip(self.narrow, self.across, self.up, skips[::-1]):
            features = up(functional.interpolate(narrow(features), scale_factor=2.0) + across(skip))
        return self.head(features)
