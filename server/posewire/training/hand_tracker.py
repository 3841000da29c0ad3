"""Teaching a network how far to believe optical flow, and what a hand does where the flow fails."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from posewire.hands.detect.flow import FEATURE_PARTS, flow_features
from posewire.hands.model.skeleton import JOINTS
from posewire.training.hand_pairs import drawn_pairs
from posewire.training.stock import PortraitTask, Stock
from posewire.training.trainer import Shards

REACHES = (0.12, 0.4)  # over which neighbours' flows are first averaged; all lengths are in halves of a patch's side
HEADS = 2 * len(REACHES)
GUESSES = HEADS + 2
TOKEN, HIDDEN, CONTEXT = 8, 128, 8
PAIRS_AT_ONCE = 32


def _perceptron(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU())))[:-1]


def _squashed(lengths: Tensor) -> Tensor:
    """Small errors of flow matter, and gross ones must not swamp them."""
    return 3 * lengths / (lengths.abs() + 0.15)


class Follower(nn.Module):
    """Each landmark blends several guesses: the prediction, its own flow, and the flows of trusted neighbours."""

    def __init__(self) -> None:
        super().__init__()
        self.kinds = nn.Parameter(0.3 * torch.randn(JOINTS, CONTEXT))
        self.first = _perceptron(sum(FEATURE_PARTS) + CONTEXT, 48, HEADS + TOKEN)
        self.kinship = nn.Parameter(torch.zeros(HEADS, JOINTS, JOINTS))
        self.log_nearness = nn.Parameter(-(2 * torch.tensor(REACHES).repeat(2).view(-1, 1, 1) ** 2).log())
        local = sum(FEATURE_PARTS) + CONTEXT + TOKEN + 2 * GUESSES
        self.token = _perceptron(local, 48, TOKEN)
        self.whole = _perceptron(JOINTS * TOKEN, HIDDEN, HIDDEN, JOINTS * CONTEXT + 1)
        self.last = _perceptron(local + 2 * CONTEXT, 64, 48, GUESSES + 4)

    def forward(self, features: Tensor) -> Tensor:
        """The landmarks, the logs of their mean errors, and the log odds that the hand is still there."""
        marked, expected, flowed, trust = features.split(FEATURE_PARTS, dim=-1)
        before, surprise = marked[..., :2], flowed - expected
        moves = torch.cat([surprise, flowed - before], dim=-1)
        own = torch.cat([marked, _squashed(moves), trust, self.kinds.expand(features.shape[0], -1, -1)], dim=-1)
        weights, token = self.first(own).split([HEADS, TOKEN], dim=-1)
        apart = (before[:, None, :, None] - before[:, None, None]).square().sum(dim=-1)
        shares = (self.kinship + 3 * weights.transpose(1, 2)[:, :, None] - self.log_nearness.exp() * apart).softmax(-1)
        means = (shares @ moves[:, None]).transpose(1, 2)
        from_expected, from_before = means[:, :, : HEADS // 2, :2], means[:, :, HEADS // 2 :, 2:]
        steps = torch.stack([0 * surprise, surprise], dim=2)
        steps = torch.cat([steps, from_expected, from_before + (before - expected)[:, :, None]], dim=2)
        local = torch.cat([own, token.relu(), _squashed(steps - steps[:, :, 2:3]).flatten(2)], dim=-1)
        tokens = self.token(local)
        context, presence = self.whole(tokens.flatten(1)).split([JOINTS * CONTEXT, 1], dim=1)
        pooled = tokens.mean(dim=1, keepdim=True).expand(-1, JOINTS, -1)
        last = self.last(torch.cat([local, context.view(-1, JOINTS, CONTEXT), pooled], dim=-1))
        gates, change, log_error = last.split([GUESSES, 3, 1], dim=-1)
        places = expected + (gates.softmax(dim=-1)[:, :, None] @ steps)[:, :, 0]
        # A hand that has not moved is left exactly where it was.
        change = change * moves.abs().mean(dim=(1, 2), keepdim=True)
        points = torch.cat([places, marked[..., 2:]], dim=-1) + change
        return torch.cat([points.flatten(1), log_error[..., 0] - 3, presence], dim=1)


class HandTracker(PortraitTask):
    pairs = 64_000
    steps = 3_000
    batch = 192
    learning_rate = 3e-3
    free_axes = (0,)

    def network(self) -> nn.Module:
        return Follower()

    def drawn(self, stock: Stock, count: int) -> list[Tensor]:
        before, marked, after, expected, *targets = (part.cpu() for part in drawn_pairs(stock, count))
        rows = map(
            flow_features, *(part.contiguous().numpy() for part in (before, marked, after, expected)), strict=True
        )
        return [torch.from_numpy(np.concatenate(list(rows))), *targets]

    def examples(self, stock: Stock, seed: int) -> list[Tensor]:
        """A pair costs far more to make than to learn from, so each is kept."""
        torch.manual_seed(seed)
        parts = [self.drawn(stock, PAIRS_AT_ONCE) for _ in range(0, self.pairs, PAIRS_AT_ONCE)]
        return [torch.cat(column) for column in zip(*parts)]

    def batches(self, shards: Shards, seed: int, steps: range, device: torch.device) -> Iterator[list[Tensor]]:
        columns = self.examples(self.stock(shards, device), seed)
        for step in steps:
            torch.manual_seed(seed << 32 | step)
            chosen = torch.randint(len(columns[0]), (self.batch,))
            features, truth, *rest = (column[chosen] for column in columns)
            if step % 2:  # in a mirror, which turns the sign of each x and of the texture's slant
                features[..., [0, 3, 5, 10]] *= -1
                truth[..., 0] *= -1
            yield [part.to(device) for part in (features, truth, *rest)]

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        truth, is_there, weights = targets
        points, log_error, odds = output.split([3 * JOINTS, JOINTS, 1], dim=1)
        points = points.view(-1, JOINTS, 3)
        missed = points - truth
        apart = (missed[..., :2].square().sum(dim=-1) + 1e-5).sqrt()
        # Gross errors count less, since the referee is called for those.
        costs = (apart + 0.1).log() + missed[..., 2].abs() + 0.2 * (apart.detach() * (-log_error).exp() + log_error)
        # Range is read from size, so an unsure hand must not shrink towards its middle.
        sizes = [
            each.var(dim=1).sum(dim=1, keepdim=True).log() / 2
            for each in (points, truth, points[..., :2], truth[..., :2])
        ]
        costs = costs + 1.5 * ((sizes[0] - sizes[1]).abs() + (sizes[2] - sizes[3]).abs())
        wrong = nn.functional.binary_cross_entropy_with_logits(odds[:, 0], is_there, weights)
        return (costs.mean(dim=1) * is_there * weights).mean() + 0.3 * wrong
