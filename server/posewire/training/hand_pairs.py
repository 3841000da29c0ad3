"""Pairs of crops of one hand, as a tracker meets them: one that was marked, and a later one with a prediction."""

from typing import NamedTuple

import torch
from torch import Tensor

from posewire.hands.detect.flow import PATCH_PX
from posewire.hands.model.skeleton import JOINTS
from posewire.training.effects import (
    Dice,
    bend,
    blurred,
    lattice,
    linear_map,
    mapped,
    mirrors,
    over,
    photographed,
    unmapped,
)
from posewire.training.stock import Stock

LATTICE_CELLS = 20
GONE_SHARE, ASIDE_SHARE, AT_EDGE_SHARE = 0.06, 0.03, 0.13
LUMA = torch.tensor([0.25, 0.5, 0.25]).view(3, 1, 1)


class Pairs(NamedTuple):
    """Lengths are in halves of a patch's side."""

    before: Tensor
    marked: Tensor
    after: Tensor
    expected: Tensor
    points: Tensor
    is_there: Tensor
    weights: Tensor


def drawn_pairs(stock: Stock, count: int) -> Pairs:
    """Until the end, each array holds all the first crops and then all the second ones."""
    pair, both, each = Dice(count, stock.device), Dice(count, stock.device, 2), Dice(2 * count, stock.device)
    chosen, is_second = stock.pairs(pair), torch.arange(2 * count, device=stock.device) >= count
    is_real, is_gone, is_aside = (
        chosen >= stock.first_real,
        is_second & each.chance(GONE_SHARE),
        is_second & each.chance(ASIDE_SHARE),
    )

    # How far the crop is from where its hand would put it.
    error = torch.where(is_second, each.log_uniform(0.08, 2.0), 0.1)[:, None]
    scale = (each.normal(0.06, 1) * error + both.normal(0.06, 2) * is_real[:, None] + both.normal(0.04, 1)).exp()
    matrices = linear_map(scale, each.normal(0.12) * error[:, 0] + both.normal(0.05))
    shift = (each.normal(0.12, 2) * error).clamp(-0.65, 0.65)
    aside = torch.nn.functional.normalize(each.normal(1, 2)) * each.uniform(1.1, 1.6, 1)
    shift = torch.where(is_aside[:, None], aside, shift)[:, None]

    # A still's fingers are moved by bending the picture.
    source = stock.points[chosen]
    bending = (is_real & is_second) * each.log_uniform(0.003, 0.1)
    centres, shifts = source[:, 4::4, :2], each.normal(1, 5, 2) * bending.view(-1, 1, 1)
    bent = source[..., :2]
    for _ in range(5):
        bent = source[..., :2] - bend(bent, centres, shifts)
    points = torch.cat([unmapped(matrices, bent - shift), source[..., 2:] / scale.mean(dim=1).view(-1, 1, 1)], dim=-1)

    places = _within_image(lattice(LATTICE_CELLS, PATCH_PX, stock.device), both, each)
    in_portrait = mapped(matrices, places) + shift
    in_portrait = in_portrait + bend(in_portrait, centres, shifts)
    hands = stock.layers(chosen, in_portrait, PATCH_PX, both, 0.4) * ~is_gone.view(-1, 1, 1, 1)
    images = _composed(stock, hands, _backgrounds(stock, places, error, pair, both, each), places, error, both, each)
    before, after = (255 * (photographed(images, both) * LUMA.to(stock.device)).sum(dim=1)).round().byte().split(count)

    # A labeller's error lasts from frame to frame, and must be carried along; a tracker's own must be undone.
    lasting = _misplaced(pair, pair.log_uniform(0.004, 0.035))
    marked, points = (points + lasting.repeat(2, 1, 1)).split(count)
    progress = pair.uniform(0, 0.9, 1, 1) * (is_later := pair.chance(0.55, 1, 1))  # not just after the marked frame
    expected = torch.lerp(marked, torch.cat([bent, source[..., 2:]], dim=-1)[count:] + lasting, progress)
    expected = expected + _misplaced(
        pair, pair.log_uniform(0.02, 0.07) * error[count:, 0] ** 0.7 * (0.4 + 0.6 * is_later[:, 0, 0])
    )
    is_there = ~(is_gone | is_aside)[count:]
    return Pairs(before, marked, after, expected, points, is_there.float(), stock.is_hand[chosen[:count]].float())


def _misplaced(dice: Dice, spread: Tensor) -> Tensor:
    """Errors that add up along each finger."""
    along = dice.normal(0.6, 5, 4, 3).cumsum(dim=2).flatten(1, 2)
    return (torch.cat([dice.normal(1.2, 1, 3), along], dim=1) + dice.normal(0.4, JOINTS, 3)) * spread.view(-1, 1, 1)


def _within_image(places: Tensor, both: Dice, each: Dice) -> Tensor:
    """Some crops reach past the image's edge, whose pixels are then repeated."""
    out = torch.nn.functional.normalize(both.normal(1, 2) + torch.arange(2, device=places.device) / 2)[:, None]
    edge = torch.where(both.chance(AT_EDGE_SHARE), both.uniform(0.05, 0.9) + each.normal(0.04), 9.0).view(-1, 1, 1)
    return places - out * ((places * out).sum(dim=-1, keepdim=True) - edge).relu()


def _backgrounds(stock: Stock, places: Tensor, error: Tensor, pair: Dice, both: Dice, each: Dice) -> Tensor:
    scenes = stock.any_scenes(pair.count)
    middle, half = stock.places_in(scenes, pair).repeat(2, 1), both.log_uniform(12, 80, 1)
    middle, scenes = middle + each.normal(0.2, 2) * half * error, scenes.repeat(2)
    pixels = mapped(linear_map(half, both.uniform(0, 6.3) + each.normal(0.08) * error[:, 0]), places) + middle[:, None]
    last = stock.sizes[scenes][:, None] - 1
    pixels = last - (last - pixels.abs()).abs()  # reflected at the picture's edges
    return stock.windows(scenes, pixels + 0.5, PATCH_PX)


def _composed(
    stock: Stock, hands: Tensor, behind: Tensor, places: Tensor, error: Tensor, both: Dice, each: Dice
) -> Tensor:
    """With another hand beside or before some, and blurred most where the prediction is worst."""
    sigma = both.log_uniform(0.25, 1.1) * torch.where(both.chance(0.15), 2.0, 1.0)
    streak = (each.normal(3.0, 2) * error.roll(both.count, 0).maximum(error) * each.chance(0.45, 1)).clamp(-13, 13)
    images = over(blurred(hands, sigma, streak), behind)
    few = Dice(both.count // 8 + 1, stock.device, 2)
    rows = torch.arange(few.count, device=stock.device)
    rows = torch.cat([rows, rows + both.count])
    aside = torch.nn.functional.normalize(few.normal(1, 2)) * few.uniform(0.65, 1.2, 1) + each.normal(0.12, 2)[rows]
    matrices = linear_map(few.normal(0.12, 1).exp() * mirrors(few.chance(0.8)), few.uniform(0, 6.3))
    chosen = stock.any_portraits(few.count).repeat(2)
    others = stock.layers(chosen, mapped(matrices, places[rows] - aside[:, None]), PATCH_PX, few, 1.0)
    images[rows] = over(blurred(others, sigma[rows], 0 * streak[rows]), images[rows])
    return images
