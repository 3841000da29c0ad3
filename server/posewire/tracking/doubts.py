"""Finds that are not sure enough to report yet. Each is judged again in the next frames, and confirmed or dropped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from posewire.compiled import Array
from posewire.objects.detect.polish import LOOK, Detection, Polisher, ranked
from posewire.objects.detect.rivalry import claim_odds, collide, compete
from posewire.objects.refine import ROUGH

SURE_ODDS, DROPPED_ODDS = 2.5, -2.0
CLEAR_LEAD = 2.0  # over another object in the same place
CONFIRMING = (2, 3, 6), (SURE_ODDS, 1.0, 0.0)  # looks and the odds then needed: one lucky frame cannot carry many
# Frames of one scene share most of their errors, so that however many agree, they count as only a few.
SHARED_ERROR = 0.3
MAX_LOOKS, MAX_DOUBTS = 12, 6
BETTER_ODDS = 1.5


@dataclass(frozen=True, eq=False)
class _Doubt:
    found: Detection
    total_odds: float
    looks: int = 1

    @property
    def odds(self) -> float:
        return self.total_odds / (1 + (self.looks - 1) * SHARED_ERROR)

    @property
    def as_find(self) -> Detection:
        return replace(self.found, odds=self.found.odds._replace(alike=self.odds))

    @property
    def is_confirmed(self) -> bool:
        return self.odds >= float(np.interp(self.looks, *CONFIRMING))


def _are_rivals(one: Detection, other: Detection) -> bool:
    return one.model is not other.model and collide(one.placed, other.placed)


def _is_contested(doubt: _Doubt, doubts: Sequence[_Doubt]) -> bool:
    """Waiting often settles it: once one of the two is found elsewhere, it is less likely to be here too."""
    needed = claim_odds(doubt.as_find) - SURE_ODDS
    rivals = (other for other in doubts if _are_rivals(doubt.found, other.found))
    return doubt.looks < MAX_LOOKS and any(claim_odds(other.as_find) > needed for other in rivals)


class Doubts:
    def __init__(self) -> None:
        self._doubts: list[_Doubt] = []

    def __bool__(self) -> bool:
        return bool(self._doubts)

    def screened(self, finds: Sequence[Detection], others: Sequence[Detection] = ()) -> list[Detection]:
        """Those that are sure already. The rest are kept, each with any of the `others` that fits about as well."""
        sure = []
        for found in finds:
            close = (other for other in others if claim_odds(other) > claim_odds(found) - CLEAR_LEAD)
            rivals = sorted((other for other in close if _are_rivals(found, other)), key=claim_odds)[-1:]
            if found.verdict is not None or (found.odds.alike >= SURE_ODDS and not rivals):
                sure.append(found)
                continue
            for each in (found, *rivals):
                self._keep(each)
        self._doubts = sorted(self._doubts, key=lambda doubt: -doubt.odds)[:MAX_DOUBTS]
        return sure

    def confirmed(self, polisher: Polisher, seed: int) -> list[Detection]:
        """Look again. Of two that claim one place, the surer wins once it leads clearly, or when time is up."""
        doubts = []
        for doubt in self._doubts:
            model, pose, scale = doubt.found.model, doubt.found.pose, doubt.found.scale
            moved = polisher.screen(model, pose[None].copy(), ROUGH, LOOK)[0][0]
            found = ranked(polisher.polish(model, start, scale) for start in (pose, moved))[0]
            found = polisher.perturbed(found, seed)
            doubts.append(_Doubt(found, doubt.total_odds + found.odds.alike, doubt.looks + 1))
        sure = compete([d.as_find for d in doubts if d.is_confirmed and not _is_contested(d, doubts)], ())
        self._doubts = [
            d
            for d in doubts
            if d.odds > DROPPED_ODDS
            and d.looks < MAX_LOOKS
            and not any(collide(d.found.placed, s.placed) for s in sure)
        ]
        return sure

    def _keep(self, found: Detection) -> None:
        """A search may come on a better pose for one that is already in doubt. Its count then starts again."""
        same = [d for d in self._doubts if d.found.model is found.model and collide(d.found.placed, found.placed)]
        if all(found.odds.alike > d.total_odds / d.looks + BETTER_ODDS for d in same):
            self._doubts = [d for d in self._doubts if d not in same] + [_Doubt(found, found.odds.alike)]

    def rebase(self, new_from_old: Array) -> None:
        self._doubts = [replace(d, found=replace(d.found, pose=new_from_old @ d.found.pose)) for d in self._doubts]
