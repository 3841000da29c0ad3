"""The verifier's network in PyTorch, and fitting it to examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor, nn
from torch.nn import functional

from posewire.compiled import Array
from posewire.objects.verifier.evidence import Check
from posewire.objects.verifier.network import Odds, Weights
from posewire.objects.verifier.outline import OUTLINE_READINGS
from posewire.objects.verifier.surface import SURFACE_READINGS

HIDDEN, POOLED, HEAD = 32, 16, (64, 32)
BATCH = 256
CHECKED = len(Check._fields)


@dataclass(frozen=True)
class Examples:
    """Readings are padded to one length."""

    surface: Tensor
    outline: Tensor
    counts: Tensor
    checks: Tensor
    labels: Tensor
    weights: Tensor

    @classmethod
    def of(cls, examples: Sequence[Any]) -> Examples:
        counts = np.array([(len(surface), len(outline)) for surface, outline, _ in examples])
        padded = [np.zeros((len(examples), most, size), np.float16) for most, size in zip(counts.max(0), _READINGS)]
        for index, example in enumerate(examples):
            for table, readings in zip(padded, example):
                table[index, : len(readings)] = readings
        rows = np.split(np.array([row for _, _, row in examples]), [CHECKED, -1], axis=1)
        return cls(*(torch.from_numpy(part) for part in (*padded, counts, *rows)))


_READINGS = SURFACE_READINGS, OUTLINE_READINGS


class VerifierNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = [(SURFACE_READINGS, HIDDEN), (HIDDEN, POOLED), (OUTLINE_READINGS, HIDDEN), (HIDDEN, POOLED)]
        sizes += [(2 * POOLED + CHECKED, HEAD[0]), HEAD, (HEAD[1], len(Odds._fields))]
        self.layers = nn.ModuleList(nn.Linear(*size) for size in sizes)
        self.scaling = nn.BatchNorm1d(2 * POOLED + CHECKED, eps=1e-3, affine=False)

    def forward(self, examples: Examples, chosen: Tensor, most: Sequence[int] = (999, 999)) -> Tensor:
        """Reads no more than the first `most` samples and lines."""
        parts, checks = [], examples.checks[chosen]
        for side, table in enumerate((examples.surface, examples.outline)):
            counts = examples.counts[chosen, side, None].clamp(max=most[side])
            readings = table[chosen, : int(counts.max())].float()
            shares = (torch.arange(readings.shape[1]) < counts) / counts.clamp(min=1)
            each = self.layers[2 * side + 1](self.layers[2 * side](readings).relu_()).relu_()
            parts.append((shares[:, None] @ each)[:, 0])
        summary = self.scaling(torch.cat([*parts, _as_if_scanned(checks) if self.training else checks], dim=1))
        summary = functional.dropout(summary, 0.03, self.training)
        return self.layers[6](self.layers[5](self.layers[4](summary).relu()).relu())

    def weights(self) -> Weights:
        """With the scaling folded into the head."""
        layers = [torch.cat([layer.weight.T, layer.bias[None]]).detach().clone() for layer in self.layers]
        layers[4][:-1] /= (self.scaling.running_var + self.scaling.eps).sqrt()[:, None]
        layers[4][-1] -= self.scaling.running_mean @ layers[4][:-1]
        return Weights(*(layer.contiguous().numpy() for layer in layers))


def _as_if_scanned(checks: Tensor) -> Tensor:
    """A scan has speckle and highlights that the real thing lacks, and its print matches less well than a render's."""
    checks, (dice, weakening, patches, luck) = checks.clone(), torch.rand(4, len(checks))
    columns: Any = Check(*checks.T)
    speckled = (columns.colored > 0) & (columns.variety < 0.3) & (dice < 0.35)
    columns.texture[:] = torch.where(speckled, 0.06 * luck, columns.texture * (0.25 + 1.5 * weakening).clamp(max=1))
    columns.patches[:] = torch.where(speckled, columns.patches.maximum(0.5 + 0.38 * patches), columns.patches)
    return checks


def averaged(members: Sequence[Weights]) -> Weights:
    """One wider network that gives the mean of their odds. Alone, each is too sure of what no render has shown it."""
    surface_1, surface_2, outline_1, outline_2, head_1, head_2, head_3 = zip(*members)

    def side_by_side(layers: Sequence[Array], *parts: slice, shared: slice) -> Array:
        own = [block_diag(*(layer[part] for layer in layers)) for part in parts]
        return np.vstack([*own, np.hstack([layer[shared] for layer in layers])])

    inner = (side_by_side(layers, np.s_[:-1], shared=np.s_[-1:]) for layers in (surface_2, outline_2, head_2))
    joined = side_by_side(head_1, np.s_[:POOLED], np.s_[POOLED : 2 * POOLED], shared=np.s_[2 * POOLED :])
    last = np.vstack([*(layer[:-1] for layer in head_3), sum(layer[-1] for layer in head_3)]) / len(members)
    return Weights(np.hstack(surface_1), next(inner), np.hstack(outline_1), next(inner), joined, next(inner), last)


def fit(network: VerifierNetwork, examples: Examples, steps: int) -> float:
    """Returns the final loss."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule, recent = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, steps, pct_start=0.1), 0.0
    network.train()
    for step in range(steps):
        chosen = torch.randint(len(examples.labels), (BATCH,))
        odds = network(examples, chosen, (64, 48))
        loss = functional.binary_cross_entropy_with_logits(odds, examples.labels[chosen], examples.weights[chosen])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        recent += (loss.item() - recent) / min(step + 1, 200)
    network.eval()
    return recent
