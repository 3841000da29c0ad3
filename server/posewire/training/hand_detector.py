"""Teaching a network where to crop for each hand in a colour or grey picture."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from posewire.hands.detect.detector import STRIDE_PX, UNIT_SIDE_PX
from posewire.training.album import PORTRAIT_MARGIN
from posewire.training.effects import (
    Dice,
    filled_in,
    lattice,
    linear_map,
    mapped,
    mirrors,
    over,
    photographed,
    unmapped,
)
from posewire.training.mobile_net import BACKBONE, MobileUNet
from posewire.training.stock import PortraitTask, Stock

WINDOW_PX = 160
CELLS = WINDOW_PX // STRIDE_PX
# For each hand that may be pasted in: the least and the most side of its crop, and how often it is there.
PASTED = ((55.0, 200.0, 0.3), (30.0, 64.0, 0.45), (20.0, 40.0, 0.2))


class HandDetector(PortraitTask):
    """A cell gives the log odds of a crop's middle, the way to it, the log of its side, and which way is up."""

    steps = 8_000
    batch = 24
    learning_rate = 2e-3
    credit = f"{PortraitTask.credit}, starting from {BACKBONE}"

    def network(self) -> nn.Module:
        network = MobileUNet(6, (56, 32))
        network.start_from_imagenet()
        nn.init.constant_(network.head.bias[:1], -4.0)
        return network

    def drawn(self, stock: Stock, count: int) -> list[Tensor]:
        dice, corners = Dice(count, stock.device), lattice(2, WINDOW_PX, stock.device)
        scenes = stock.any_scenes(count)
        flip = mirrors(dice.chance(0.5))
        angle = torch.where(dice.chance(0.25), dice.uniform(0, 6.3), dice.normal(0.15))
        half = dice.log_uniform(50, 140, 1) * (stock.crops[scenes, :, 2].amax(dim=1, keepdim=True) / 130).clamp(min=1)
        matrices = linear_map(half * dice.normal(0.07, 2).exp() * flip, angle)
        middle = stock.places_in(scenes, dice) + dice.normal(15, 2)
        middle = torch.lerp(middle, stock.sizes[scenes] / 2, dice.uniform(0, 0.7, 1))[:, None]
        images = stock.windows(scenes, mapped(matrices, corners) + middle, WINDOW_PX)
        x, y, side, turn = stock.crops[scenes].unbind(dim=-1)
        ups = unmapped(matrices, torch.stack([turn.sin(), -turn.cos()], dim=-1) * side[..., None] / 2)
        hands = [torch.cat([unmapped(matrices, torch.stack([x, y], dim=-1) - middle), ups], dim=-1)]
        images = _with_scraps(images, hands[0][..., 2:].abs().amax(dim=(1, 2)) == 0, dice)
        for least_px, most_px, share in PASTED:
            rows = torch.randperm(count, device=stock.device)[: math.ceil(share * count)]
            layers, pasted = _pasted(stock, Dice(len(rows), stock.device), corners, least_px, most_px)
            images[rows] = over(layers, images[rows])
            hands.append(images.new_zeros(count, 4).index_copy(0, rows, pasted)[:, None])
        images = photographed(images, dice)
        trust = torch.where(stock.complete[scenes], 1.0, 0.4)
        return [images.contiguous(memory_format=torch.channels_last), _maps(torch.cat(hands, dim=1)), trust]

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        truth, trust = targets
        peaks, chance = truth[:, 0], output[:, 0].sigmoid()
        wrong = functional.binary_cross_entropy_with_logits(output[:, 0], peaks, reduction="none")
        wrong = (
            wrong * ((chance - peaks).abs() + 0.02) * torch.lerp(trust.view(-1, 1, 1), torch.ones_like(peaks), peaks)
        )
        misfit = (output[:, 1:] - truth[:, 1:]).abs().sum(dim=1) * peaks / (peaks.sum() + 1)
        return wrong.sum() / len(peaks) * 0.5 + misfit.sum()


def _with_scraps(images: Tensor, is_empty: Tensor, dice: Dice) -> Tensor:
    """Each gets shapes cut from the picture before it, if that has no hand, so that being pasted in is no clue."""
    noise = dice.normal(1, 1, 7, 7) - 9.0 * ~is_empty.roll(1).view(-1, 1, 1, 1)
    level = functional.interpolate(
        functional.interpolate(noise, 40, mode="bicubic") + dice.normal(0.08, 1, 40, 40), WINDOW_PX, mode="bilinear"
    )
    return torch.lerp(images, images.roll(1, 0), ((level - 1.0) * dice.log_uniform(2, 30, 1, 1, 1)).clamp(0, 1))


def _pasted(stock: Stock, dice: Dice, corners: Tensor, least_px: float, most_px: float) -> tuple[Tensor, Tensor]:
    """A layer, and its hand's middle and the way from there to the top of its crop."""
    half, middle = dice.log_uniform(least_px, most_px, 1) / WINDOW_PX, dice.uniform(-1.03, 1.03, 1, 2)
    matrices = linear_map(half * mirrors(dice.chance(0.5)), dice.uniform(0, 6.3))
    chosen, places = stock.any_portraits(dice.count), unmapped(matrices, corners - middle)
    layers = stock.layers(chosen, places, WINDOW_PX, dice, 0.6, round(70 / most_px + 0.7))
    fading = (4 - 4 * filled_in(places, WINDOW_PX).square().sum(dim=1, keepdim=True).sqrt() / PORTRAIT_MARGIN).clamp(
        0, 1
    )
    return layers * fading, torch.cat([middle[:, 0], -matrices[..., 1] * stock.is_hand[chosen, None]], dim=1)


def _maps(hands: Tensor) -> Tensor:
    """What each cell should say. `hands` is pictures × hands × 4, in places across the window."""
    middles, ups = hands[:, :, None, :2], hands[:, :, None, 2:]
    half, cells = ups.norm(dim=-1) + 1e-6, lattice(CELLS, CELLS, hands.device)
    inside = middles.clamp(-1 + 1 / CELLS, 1 - 1 / CELLS)
    in_view = (half > 1e-3) & ((middles - inside).norm(dim=-1) < 0.3 * half + 1 / CELLS)
    closeness = -(cells - inside).square().sum(dim=-1) / (2 * (0.13 * half).clamp(min=1.1 / CELLS) ** 2)
    peaks = (closeness - closeness.amax(dim=-1, keepdim=True)).exp() * in_view
    values = [
        peaks[..., None],
        (middles - cells) / half[..., None],
        (half * WINDOW_PX / UNIT_SIDE_PX).log()[..., None],
        ups / half[..., None],
    ]
    every = torch.cat([value.expand(*peaks.shape, -1) for value in values], dim=-1)
    nearest = every.take_along_dim(peaks.argmax(dim=1)[:, None, :, None], dim=1)[:, 0]
    return (nearest * (nearest[..., :1] > 0.01)).mT.reshape(-1, 6, CELLS, CELLS)
