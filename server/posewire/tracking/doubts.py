"""Finds that are not sure enough to report yet. Each is judged again in the next frames, and confirmed or dropped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from posewire.compiled import Array
from posewire.objects.detect.polish import LOOK, Detection, Polisher, ranked
from posewire.objects.detect.rivalry import collide, compete
from posewire.objects.refine import ROUGH

SURE_ODDS, LIKELY_ODDS, DROPPED_ODDS = 2.5, 1.0, -2.0
ENOUGH_LOOKS = 3  # for a likely find; one lucky frame cannot carry so many
# Frames of one scene share most of their errors, so that however many agree, they count as only a few.
SHARED_ERROR = 0.3
MAX_LOOKS, MAX_DOUBTS = 12, 4
TRIES = 2  # at a better pose, in each frame


@dataclass(frozen=True)
class _Doubt:
    found: Detection
    total_odds: float
    looks: int = 1

    @property
    def odds(self) -> float:
        return self.total_odds / (1 + (self.looks - 1) * SHARED_ERROR)

    @property
    def is_confirmed(self) -> bool:
        return self.odds >= (SURE_ODDS if self.looks < ENOUGH_LOOKS else LIKELY_ODDS)


class Doubts:
    def __init__(self) -> None:
        self._doubts: list[_Doubt] = []

    def __bool__(self) -> bool:
        return bool(self._doubts)

    def screened(self, finds: Sequence[Detection]) -> list[Detection]:
        """Those that are sure already. The others are kept."""
        sure = []
        for found in finds:
            if found.verdict is not None or found.odds.alike >= SURE_ODDS:
                sure.append(found)
            elif not any(d.found.model is found.model and collide(d.found.placed, found.placed) for d in self._doubts):
                self._doubts.append(_Doubt(found, found.odds.alike))
        self._doubts = sorted(self._doubts, key=lambda doubt: -doubt.odds)[:MAX_DOUBTS]
        return sure

    def confirmed(self, polisher: Polisher, seed: int) -> list[Detection]:
        """Look again. Of two that claim one place, the surer wins."""
        doubts = []
        for doubt in self._doubts:
            model, pose, scale = doubt.found.model, doubt.found.pose, doubt.found.scale
            moved = polisher.screen(model, pose[None].copy(), ROUGH, LOOK)[0][0]
            found = ranked(polisher.polish(model, start, scale) for start in (pose, moved))[0]
            found = polisher.perturbed(found, seed, 1 + TRIES)
            doubts.append(_Doubt(found, doubt.total_odds + found.odds.alike, doubt.looks + 1))
        self._doubts = [d for d in doubts if not d.is_confirmed and d.odds > DROPPED_ODDS and d.looks < MAX_LOOKS]
        return compete(
            [replace(d.found, odds=d.found.odds._replace(alike=d.odds)) for d in doubts if d.is_confirmed], ()
        )

    def rebase(self, new_from_old: Array) -> None:
        self._doubts = [replace(d, found=replace(d.found, pose=new_from_old @ d.found.pose)) for d in self._doubts]
