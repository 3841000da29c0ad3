"""Which objects to search for next and where, and the thread that does so beside the frame path."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from posewire.compiled import Array
from posewire.fair_pool import FairPool
from posewire.frames.views import Views
from posewire.geometry.rigid import invert
from posewire.objects.model import ObjectModel
from posewire.tracking.backdrop import Backdrop

# A search draws its tries at random, so the whole frame is searched again, after waits that grow by a factor.
FIRST_WAIT_S, WAIT_GROWTH = 0.02, 2.0  # for a missing object
FIRST_COPY_WAIT_S, COPY_WAIT_GROWTH = 0.15, 8.0  # for further copies of a tracked one
LONGEST_WAIT_S = 30.0
GLANCE_S = 0.13  # between looks for anything new
NEWS_WAIT_S, COPY_NEWS_WAIT_S, COLOR_COPY_WAIT_S = 0.13, 0.39, 2.0  # at least, between searches of what is new
MAX_ANCHORS = 2


@dataclass(frozen=True)
class _Turn:
    whole_s: float = -math.inf  # when the whole frame was last searched
    wait_s: float = FIRST_WAIT_S / WAIT_GROWTH
    searched_s: float = -math.inf  # likewise any of it


class SearchSchedule:
    def __init__(self) -> None:
        self._turns: dict[ObjectModel, _Turn] = {}
        self._backdrop: Backdrop | None = None
        self._anchors: Mapping[int, Array] = {}
        self._glanced_s, self._known_motion = -math.inf, np.eye(4)

    def rebase(self, new_from_old: Array) -> None:
        self._known_motion = new_from_old @ self._known_motion

    def glance(self, views: Views, look: Callable[[], tuple[Backdrop, Mapping[int, Array]]]) -> bool:
        """Take in the scene, if it is time to. `look` also gives the poses of the tracked objects, by id.

        A camera that does not say how it moves has either stood still, or moved against one of them.
        """
        if views.time_ns * 1e-9 - self._glanced_s < GLANCE_S:
            return False
        backdrop, anchors = look()
        if self._backdrop:
            shared = [key for key in anchors if key in self._anchors][:MAX_ANCHORS]
            motions = [self._known_motion, *(anchors[key] @ invert(self._anchors[key]) for key in shared)]
            backdrop = backdrop.after(self._backdrop, views, motions)
        self._backdrop, self._anchors, self._known_motion = backdrop, anchors, np.eye(4)
        self._glanced_s = views.time_ns * 1e-9
        return True

    def due(self, now_s: float, models: Sequence[ObjectModel]) -> list[ObjectModel]:
        """For a search of the whole frame. The most overdue come first: one just lost before many absent ones."""
        if self._turns.keys() != set(models):
            self._turns = {model: self._turns.get(model, _Turn()) for model in models}
        late = [(model, turn) for model, turn in self._turns.items() if now_s - turn.whole_s >= turn.wait_s]
        return [
            model for model, turn in sorted(late, key=lambda t: ((t[1].whole_s - now_s) / t[1].wait_s, t[1].wait_s))
        ]

    def with_news(self, now_s: float, tracked: Collection[ObjectModel]) -> list[ObjectModel]:
        """Those that may be in a part of the scene that has changed since they were sought, the longest ago first."""
        assert self._backdrop is not None
        news_s = self._backdrop.news_s.max()
        waits = {
            model: (now_s - turn.searched_s) / _news_wait_s(model, model in tracked)
            for model, turn in sorted(self._turns.items(), key=lambda pair: pair[1].searched_s)
            if turn.searched_s < news_s
        }
        # Much of a search's cost is shared, so those that are nearly due join in.
        return [model for model, wait in waits.items() if wait > 0.3] if max(waits.values(), default=0) >= 1 else []

    def new_cells(self, models: Sequence[ObjectModel]) -> Array:
        assert self._backdrop is not None
        return self._backdrop.news_s > min(self._turns[model].searched_s for model in models)

    def searched(self, now_s: float, model: ObjectModel, whole: bool, is_tracked: bool) -> None:
        if (turn := self._turns.get(model)) is None:
            return
        least, growth = (FIRST_COPY_WAIT_S, COPY_WAIT_GROWTH) if is_tracked else (FIRST_WAIT_S, WAIT_GROWTH)
        wait_s = min(LONGEST_WAIT_S, max(least, growth * turn.wait_s))
        self._turns[model] = _Turn(now_s, wait_s, now_s) if whole else _Turn(turn.whole_s, turn.wait_s, now_s)

    def hurry(self, model: ObjectModel) -> None:
        self._turns[model] = _Turn(wait_s=FIRST_WAIT_S / WAIT_GROWTH**2)


def _news_wait_s(model: ObjectModel, is_tracked: bool) -> float:
    """A search in colour cannot be confined to what is new, and so costs as much as any other."""
    return NEWS_WAIT_S if not is_tracked else COLOR_COPY_WAIT_S if model.found_in_color else COPY_NEWS_WAIT_S


class SearchWorker(FairPool):
    """Shares a budget of `cores` between the searches of all feeds."""

    def __init__(self, cores: float = 0.5) -> None:
        threads = math.ceil(cores)
        super().__init__("posewire-search", threads, rest=threads / cores - 1)
