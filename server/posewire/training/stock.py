"""All the portraits and scenes that the colour networks learn from, rendered and real, kept on the device."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from posewire.compiled import Array
from posewire.errors import InputError
from posewire.training.album import PORTRAIT_MARGIN, PORTRAIT_PX, SCENE_PX, Album
from posewire.training.effects import Dice, filled_in, sampled
from posewire.training.hand_samples import HandTask
from posewire.training.portraits import GLOVES, render_portraits
from posewire.training.trainer import Sample, Shards, as_records

REAL_SHARE = 0.45
MAX_GAP = 4  # between two portraits of a pair, in an album's steps
SKIN_CELLS = 32


class Stock:
    def __init__(self, rendered: Sequence[Array], albums: Sequence[Album], device: torch.device) -> None:
        """`rendered` holds records of `render_portraits`."""
        self.device = device
        parts = [part["portraits"].reshape(-1, PORTRAIT_PX, PORTRAIT_PX, 4) for part in rendered]
        self.first_real = sum(map(len, parts))
        parts += [album.portraits for album in albums]
        self._portraits = torch.empty((sum(map(len, parts)), *parts[0].shape[1:]), dtype=torch.uint8, device=device)
        for place, part in zip(self._portraits.split([len(part) for part in parts]), parts):
            place.copy_(torch.from_numpy(np.array(part)))
        points = [part["points"].reshape(-1, 21, 3) for part in rendered]
        self.points = self._joined(points + [album.points for album in albums])
        real = [np.ones(len(album.points), bool) for album in albums]
        self.is_hand = self._joined([part["is_hand"].repeat(2) for part in rendered] + real)
        starts = self.first_real + np.cumsum([0] + [len(album.points) for album in albums])
        self._earlier = self._joined([np.arange(self.first_real) ^ 1, *(a.earlier + s for a, s in zip(albums, starts))])
        shares = _balanced([len(album.points) for album in albums]) * REAL_SHARE
        self._portrait_shares = self._joined([np.full(self.first_real, (1 - REAL_SHARE) / self.first_real), shares])
        self.scenes, self.sizes, self.crops, self.complete = (
            self._joined([getattr(album, name) for album in albums])
            for name in ("scenes", "sizes", "crops", "complete")
        )
        self._scene_shares = self._joined([_balanced([len(album.scenes) for album in albums], 0.8)])
        self._scene_shares *= (110 / self.crops[..., 2].amax(dim=1)).clamp(max=1) ** 2  # close-ups show little else
        self._skin = torch.cat([_skin_tones(part) for part in self.scenes.split(256)])
        self._gloves = torch.from_numpy(GLOVES / 255).float().to(device)
        self._portrait_shares, self._scene_shares = self._portrait_shares.cumsum(0), self._scene_shares.cumsum(0)

    def _joined(self, parts: Sequence[Array]) -> Tensor:
        return torch.from_numpy(np.concatenate(parts)).to(self.device)

    def any_portraits(self, count: int) -> Tensor:
        return self._drawn(self._portrait_shares, count)

    def any_scenes(self, count: int) -> Tensor:
        return self._drawn(self._scene_shares, count)

    def _drawn(self, totals: Tensor, count: int) -> Tensor:
        return torch.searchsorted(totals, torch.rand(count, device=self.device, dtype=totals.dtype) * totals[-1])

    def pairs(self, dice: Dice) -> Tensor:
        """Portraits, and then the same hands at another moment; a still stands for both."""
        first = self.any_portraits(dice.count)
        second = self._earlier[first]
        for _ in range(MAX_GAP - 1):
            second = torch.where((first >= self.first_real) & dice.chance(0.25), self._earlier[second], second)
        return torch.where(dice.chance(0.5).repeat(2), torch.cat([first, second]), torch.cat([second, first]))

    def layers(
        self, chosen: Tensor, places: Tensor, side_px: int, dice: Dice, cut_share: float, shrink: int = 1
    ) -> Tensor:
        """Warped from `places` in their crops, with colours multiplied by alpha. `shrink` guards against aliasing.

        Some real hands are dyed like gloves, and `cut_share` of them are cut out of their backgrounds.
        """
        pixels, is_real = (
            self._portraits[chosen].permute(0, 3, 1, 2).float(),
            (chosen >= self.first_real).view(-1, 1, 1, 1),
        )
        grid = filled_in(places, side_px)
        pixels = sampled(functional.avg_pool2d(pixels, shrink) if shrink > 1 else pixels, grid / PORTRAIT_MARGIN) / 255
        rgb, outline = pixels[:, :3], pixels[:, 3:]
        cuff = self.points[chosen, 0, 1].view(-1, 1, 1, 1) + dice.uniform(0, 0.45, 1, 1, 1)
        dyed = outline * ((grid[:, 1:] < cuff) & is_real & dice.chance(0.2, 1, 1, 1))
        grey = rgb.mean(dim=1, keepdim=True)
        level = (grey * outline).sum(dim=(2, 3), keepdim=True) / (outline.sum(dim=(2, 3), keepdim=True) + 1) + 0.02
        glove = self._gloves[dice.uniform(0, len(GLOVES) - 0.01).long()] * dice.normal(0.06, 3).exp()
        glove = torch.where(dice.chance(0.3, 1), dice.uniform(0.05, 0.9, 3), glove)[..., None, None]
        shading = (grey / level) ** dice.uniform(0.4, 1.1, 1, 1, 1) * (level * 1.6).clamp(0.4, 1)
        rgb = torch.lerp(rgb, glove * shading, dyed)
        alpha = torch.where(~is_real | dice.chance(cut_share, 1, 1, 1), outline, 1.0)
        return torch.cat([rgb * alpha, alpha], dim=1)

    def windows(self, chosen: Tensor, pixels: Tensor, side_px: int) -> Tensor:
        """Warped from `pixels` of the scenes, and black beyond them."""
        scenes = self.scenes[chosen].permute(0, 3, 1, 2).float()
        return sampled(scenes, filled_in(pixels * 2 / SCENE_PX - 1, side_px), "zeros") / 255

    def places_in(self, scenes: Tensor, dice: Dice) -> Tensor:
        """A pixel in each, as often as not on something of the colour of skin."""
        cells = torch.multinomial(self._skin[scenes], 1)
        on_skin = (torch.cat([cells % SKIN_CELLS, cells // SKIN_CELLS], dim=1) + 0.5) * (SCENE_PX / SKIN_CELLS)
        return torch.where(dice.chance(0.45, 1), on_skin, dice.uniform(0.15, 0.85, 2) * self.sizes[scenes])


def _balanced(counts: Sequence[int], power: float = 0.5) -> Array:
    """A share for each item, by which a large album of one person does not drown a small one."""
    shares = np.concatenate([np.full(count, max(count, 1) ** (power - 1)) for count in counts])
    return shares / shares.sum()


def _skin_tones(scenes: Tensor) -> Tensor:
    red, green, blue = functional.adaptive_avg_pool2d(scenes.permute(0, 3, 1, 2).float(), SKIN_CELLS).unbind(dim=1)
    return (((red > 1.15 * green) & (red < 1.8 * green) & (green > 0.9 * blue)) + 1e-3 * (red > 0) + 1e-9).flatten(1)


class PortraitTask(HandTask):
    """Both colour networks draw on the same samples, and augment them on the device."""

    samples = 12_000
    max_gradient = 2.0
    credit = " and on the photographs in NOTICE, labelled by Google's networks"

    def __init__(self, rigs: Sequence[Path], skins: Sequence[Path], albums: Sequence[Path]) -> None:
        if not albums:
            raise InputError(
                "this network needs real pictures; pack some with posewire.training.album, and give --albums"
            )
        super().__init__(rigs)
        self._skins = [
            cv2.resize(cv2.imread(str(skin), cv2.IMREAD_COLOR_RGB), (256, 256), None, 0, 0, cv2.INTER_AREA)
            for skin in skins
        ]
        self._albums = albums

    def render(self, rng: np.random.Generator) -> Iterator[Sample]:
        return render_portraits(rng, self.rigs, self._skins)

    @abstractmethod
    def drawn(self, stock: Stock, count: int) -> list[Tensor]:
        """A batch."""

    def stock(self, shards: Shards, device: torch.device) -> Stock:
        return Stock(shards.mapped, [Album.read(path) for path in self._albums], device)

    def batches(self, shards: Shards, seed: int, steps: range, device: torch.device) -> Iterator[list[Tensor]]:
        stock = self.stock(shards, device)
        for step in steps:
            torch.manual_seed(seed << 32 | step)
            yield self.drawn(stock, self.batch)

    def images(self) -> Iterator[Array]:
        samples = list(islice(self.render(np.random.default_rng(0)), 16))
        stock = Stock([as_records(samples)], [Album.read(self._albums[0])], torch.device("cpu"))
        while True:
            yield from self.drawn(stock, 8)[0][:, None].contiguous().numpy()
