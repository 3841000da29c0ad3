"""Warps and camera faults for whole batches, on any device. Places run from −1 to 1 across an image."""

import math

import torch
from torch import Tensor
from torch.nn import functional

BEND_REACH = 0.3
GREY_SHARE = 0.2


class Dice:
    """A random value for each of `count` pictures; `repeats` runs of pictures get the same ones."""

    def __init__(self, count: int, device: torch.device, repeats: int = 1) -> None:
        self.count, self.device, self._repeats = count, device, repeats

    def normal(self, spread: float, *shape: int) -> Tensor:
        return self._repeated(torch.randn(self.count, *shape, device=self.device) * spread)

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self._repeated(torch.empty(self.count, *shape, device=self.device).uniform_(low, high))

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self.uniform(math.log(low), math.log(high), *shape).exp()

    def chance(self, share: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < share

    def _repeated(self, values: Tensor) -> Tensor:
        return values if self._repeats == 1 else torch.cat([values] * self._repeats)


def mirrors(is_mirrored: Tensor) -> Tensor:
    """Scales for x and y."""
    return functional.pad(1 - 2.0 * is_mirrored[:, None], (0, 1), value=1.0)


def linear_map(scale: Tensor, angle: Tensor) -> Tensor:
    """Matrices that scale each axis and then turn."""
    cosine, sine = angle.cos(), angle.sin()
    return torch.stack([cosine, -sine, sine, cosine], dim=1).view(-1, 2, 2) * scale.view(len(angle), 1, -1)


def mapped(matrices: Tensor, places: Tensor) -> Tensor:
    """`places` is pictures × any number × 2."""
    return places[..., :1] * matrices[:, None, :, 0] + places[..., 1:] * matrices[:, None, :, 1]


def unmapped(matrices: Tensor, places: Tensor) -> Tensor:
    a, b, c, d = matrices.flatten(1).T
    return mapped((torch.stack([d, -b, -c, a]) / (a * d - b * c)).T.reshape(-1, 2, 2), places)


def bend(places: Tensor, centres: Tensor, shifts: Tensor) -> Tensor:
    """A smooth field that is about each shift at its centre."""
    weights = torch.exp(-(places[:, :, None] - centres[:, None]).square().sum(dim=-1) / (2 * BEND_REACH**2))
    return weights @ shifts / weights.sum(dim=-1, keepdim=True).clamp(min=1)


def lattice(cells: int, side_px: int, device: torch.device) -> Tensor:
    """Places from the first pixel's centre to the last's, as 1 × cells² × 2."""
    steps = torch.linspace(-1 + 1 / side_px, 1 - 1 / side_px, cells, device=device)
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1).view(1, -1, 2)


def filled_in(places: Tensor, side_px: int) -> Tensor:
    """From a place for each point of a lattice to planes of x and y, with one for each pixel."""
    cells = math.isqrt(places.shape[1])
    planes = places.mT.reshape(-1, 2, cells, cells).contiguous()
    return functional.interpolate(planes, side_px, mode="bilinear", align_corners=True)


def sampled(images: Tensor, grid: Tensor, padding: str = "border") -> Tensor:
    return functional.grid_sample(images, grid.permute(0, 2, 3, 1), padding_mode=padding, align_corners=False)


def blurred(images: Tensor, sigma_px: Tensor, streak_px: Tensor) -> Tensor:
    """By a Gaussian and along a line, in the frequency domain so that each picture can have its own."""
    side, margin = images.shape[-1], 12
    padded = functional.pad(images, (0, margin + 4, 0, margin + 4), "replicate").roll((margin // 2,) * 2, (2, 3))
    padded[..., : margin // 2, :], size = padded[..., margin // 2, None, :], padded.shape[-1]
    padded[..., : margin // 2] = padded[..., margin // 2, None]
    y, x = torch.fft.fftfreq(size, device=images.device)[:, None], torch.fft.rfftfreq(size, device=images.device)
    response = torch.exp(-2 * (math.pi * sigma_px.view(-1, 1, 1)) ** 2 * (x * x + y * y))
    response = response * torch.sinc(x * streak_px[:, :1, None] + y * streak_px[:, 1:, None])
    whole = torch.fft.irfft2(torch.fft.rfft2(padded) * response[:, None])
    return whole[..., margin // 2 : margin // 2 + side, margin // 2 : margin // 2 + side]


def over(layer: Tensor, behind: Tensor) -> Tensor:
    """The layer's colours are already multiplied by its alpha."""
    return torch.addcmul(layer[:, :3], behind, 1 - layer[:, 3:])


def photographed(rgb: Tensor, dice: Dice) -> Tensor:
    """Under any light, through any camera, a grey one included."""
    eye, own = torch.eye(3, device=rgb.device), Dice(len(rgb), rgb.device)
    saturation = (dice.normal(0.3, 1, 1) - 0.05).exp()
    mixing = (saturation * eye + (1 - saturation) / 3 + dice.normal(0.03, 3, 3)) * dice.normal(0.09, 3, 1).exp()
    mixing = torch.where(dice.chance(0.04, 1, 1), mixing.flip(2), mixing)
    mixing = torch.where(dice.chance(GREY_SHARE, 1, 1), dice.normal(0.7, 1, 3).softmax(dim=2), mixing)
    gain = (
        dice.normal(0.3, 1, 1) + own.normal(0.015, 1, 1) - dice.chance(0.15, 1, 1) * dice.uniform(0, 1.3, 1, 1)
    ).exp()
    levels = (mixing * gain @ rgb.flatten(2)).clamp(1e-4, 1) ** dice.normal(0.22, 1, 1).exp()
    levels = levels.view(rgb.shape) + dice.normal(0.02, 1, 1, 1)
    shading = functional.interpolate(
        1 + dice.normal(0.06, 1, 4, 4) + own.normal(0.012, 1, 4, 4), rgb.shape[2:], mode="bilinear"
    )
    grain = torch.randn_like(rgb[:, :1]) * dice.log_uniform(0.002, 0.02, 1, 1, 1) * gain[..., None].sqrt()
    return torch.addcmul(grain, levels, shading).clamp(0, 1)
