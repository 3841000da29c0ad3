"""Which objects to search for next, and the thread that does so beside the frame path."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import cv2

from posewire.compiled import Array
from posewire.fair_pool import FairPool
from posewire.frames.views import Views
from posewire.objects.model import ObjectModel
from posewire.tracking.backdrop import CHANGED_LEVEL, Backdrop

FIRST_WAIT_S, LONGEST_WAIT_S = 0.02, 1.0  # between fruitless searches, doubling
COPY_WAIT_S = (0.25, 2.0)  # the same, for further copies of an object that is already tracked
CHANGED_WAIT_S = 0.15
CHANGED_SHARE = 0.004  # of a thumbnail's bytes
GLANCE_S, STILL_WAIT_S = 0.5, 16.0  # in a still scene: between looks for anything new, and between searches anyway
NEW_AREA = 0.03  # in diameters², that may be a copy


@dataclass
class _Turn:
    searched_s: float = -math.inf
    wait_s: float = FIRST_WAIT_S
    thumbnail: Array | None = None
    backdrop: Backdrop | None = None
    glanced_s: float = -math.inf


class SearchSchedule:
    def __init__(self) -> None:
        self._turns: dict[ObjectModel, _Turn] = {}

    def due(self, views: Views, models: Sequence[ObjectModel], tracked: Collection[ObjectModel]) -> list[ObjectModel]:
        """The most overdue first, which puts an object that was just lost ahead of a long list of absent ones."""
        if self._turns.keys() != set(models):
            self._turns = {model: self._turns.get(model, _Turn()) for model in models}
        now_s, lateness, changed = views.time_ns * 1e-9, {}, dict[int, bool]()
        for model, turn in self._turns.items():
            waited_s, wait_s = now_s - turn.searched_s, turn.wait_s
            if model not in tracked and CHANGED_WAIT_S <= waited_s < wait_s:
                if id(turn.thumbnail) not in changed:
                    changed[id(turn.thumbnail)] = _differs(turn.thumbnail, views.main.thumbnail)
                wait_s = CHANGED_WAIT_S if changed[id(turn.thumbnail)] else wait_s
            if waited_s >= wait_s:
                lateness[model] = (waited_s / turn.wait_s, -turn.wait_s)
        return sorted(lateness, key=lateness.__getitem__, reverse=True)

    def has_news(self, views: Views, model: ObjectModel, backdrop: Callable[[], Backdrop]) -> bool:
        """Whether a tracked object that is due may have a copy that its last searches did not see."""
        turn, now_s = self._turns[model], views.time_ns * 1e-9
        if turn.backdrop is None or not views.depth or turn.wait_s < COPY_WAIT_S[1]:
            return True
        if now_s - turn.glanced_s >= GLANCE_S:
            if (
                now_s - turn.searched_s >= STILL_WAIT_S
                or backdrop().new_area(turn.backdrop) > NEW_AREA * model.diameter**2
            ):
                return True
            turn.glanced_s = now_s
        return False

    def searched(
        self, views: Views, models: Sequence[ObjectModel], tracked: Collection[ObjectModel], backdrop: Backdrop | None
    ) -> None:
        for model in self._turns.keys() & models:
            shortest, longest = COPY_WAIT_S if model in tracked else (FIRST_WAIT_S, LONGEST_WAIT_S)
            wait_s = min(longest, max(shortest, 2 * self._turns[model].wait_s))
            seen = backdrop.over(self._turns[model].backdrop) if backdrop and model in tracked else None
            self._turns[model] = _Turn(views.time_ns * 1e-9, wait_s, views.main.thumbnail, seen)

    def hurry(self, model: ObjectModel) -> None:
        self._turns[model] = _Turn(wait_s=FIRST_WAIT_S / 2)


def _differs(then: Array | None, now: Array) -> bool:
    return then is None or then.shape != now.shape or (cv2.absdiff(then, now) > CHANGED_LEVEL).mean() > CHANGED_SHARE


class SearchWorker(FairPool):
    """Shares a budget of `cores` between the searches of all feeds."""

    def __init__(self, cores: float = 0.5) -> None:
        threads = math.ceil(cores)
        super().__init__("posewire-search", threads, rest=threads / cores - 1)
