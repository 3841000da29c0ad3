"""All the objects of a feed: following those in view, and searching for the rest."""

import itertools
import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

import numpy as np

from posewire.compiled import Array
from posewire.estimation.association import GATE, assign
from posewire.fair_pool import Account
from posewire.frames.views import Views, camera_motion
from posewire.inference.runtime import Runtime
from posewire.objects.detect.polish import Detection, Polisher
from posewire.objects.detect.proposals import Proposer
from posewire.objects.detect.rivalry import claim, collide
from posewire.objects.detect.search import Findings, Search, usual_priors
from posewire.objects.model import ObjectModel
from posewire.objects.verifier.network import ACCEPT
from posewire.tracking.backdrop import Backdrop
from posewire.tracking.doubts import Doubts
from posewire.tracking.hints import Hints
from posewire.tracking.lifecycle import Lifecycle
from posewire.tracking.object_track import ObjectTrack
from posewire.tracking.poses import LossReason, ObjectPose, SearchStatus, State
from posewire.tracking.search_log import SearchLog
from posewire.tracking.search_schedule import SearchSchedule, SearchWorker

MAX_TRACKS = 64
COPY_ODDS = -2.0
WORTH_A_LOOK, ACCEPT_COPY = 0.3, 0.75
BACKGROUND_BATCH = 4  # objects a search, so that its frame is still recent when it ends
CATCH_UP_FRAMES = 5
SAME_OBJECT = 0.35  # in diameters; tracks nearer than this are checked for having slid onto one object
DEPTH_GONE_S = 2.0
MAX_STEP_M = 0.1  # from a prediction to a find; the gate alone allows for a swing of the camera, and so for a jump
FINGER_RADIUS_M, FLESH_M = 0.0125, 0.008
_SAME_FRAME = np.eye(4)

Seen = tuple[Views, Array]  # with the hands' capsules


class ObjectTracks:
    def __init__(
        self,
        runtime: Runtime,
        ids: Iterator[int],
        proposer: Proposer,
        worker: SearchWorker | None,
        threads: int,
        stills: bool,
    ) -> None:
        self.models: Sequence[ObjectModel] = ()
        self.hints, self.log = Hints(), SearchLog()
        self.tracks: list[ObjectTrack] = []
        self.expects_depth = False  # true between slow depth images too
        self._runtime, self._ids, self._proposer, self._worker = runtime, ids, proposer, worker
        self._threads, self._stills = 1 if worker else threads, stills
        self._doubts, self._was_news = Doubts(), False
        self.account = Account()  # of its searches in the background
        self._schedule, self._seeds, self._depth_ns = SearchSchedule(), itertools.count(), -math.inf
        self._running: Future[tuple[Search, Findings]] | None = None
        self._latest: Search | None = None
        self._recent: deque[Seen] = deque(maxlen=CATCH_UP_FRAMES)

    @property
    def alive(self) -> list[ObjectTrack]:
        return [track for track in self.tracks if track.life.alive]

    @property
    def measured_in_depth(self) -> bool:
        """Whether a mesh that only depth could have found is in view, which shows that depth has the right unit."""
        return any(not track.model.found_in_color for track in self._seen())

    def predict(self, views: Views) -> None:
        self._depth_ns = views.time_ns if views.depth else self._depth_ns
        self.expects_depth = (views.time_ns - self._depth_ns) * 1e-9 <= DEPTH_GONE_S
        for track in self.alive:
            track.predict(views)

    def follow(self, views: Views, hands: Array) -> None:
        self.tracks = [track for track in self.tracks if track.model in self.models or not track.life.said_lost]
        for track in self.tracks:
            if track.model not in self.models:
                track.life.end()
            elif track.life.alive:
                was_tracked = track.life.state is State.TRACKED
                track.follow(views, hands)
                if was_tracked and track.life.state is not State.TRACKED:
                    self._schedule.hurry(track.model)
            elif (found := track.look_where_it_was(views, hands)) and not self._rivals(found):
                track.resume(views, found, hands)
        self._separate(views.time_ns)

    def search(self, views: Views, hands: Array) -> None:
        """In line without a worker. With one, collect its last search and keep it supplied with the newest frame."""
        if self._doubts and views.depth:
            polisher = Polisher(views.pixels, _with_flesh(hands), priors=self._priors())
            self._admit(views, self._doubts.confirmed(polisher, next(self._seeds)), hands)
        if self._running is not None and self._running.done():
            finished, since = self._running, [*self._recent, (views, hands)][-CATCH_UP_FRAMES:]
            self.cancel_search()
            self._adopt(*finished.result(), since)
        if self._running is not None:
            self._recent.append((views := views.copied(), hands))
            if not self._running.running() and (search := self._plan(views, hands)):
                self._latest = search
        elif search := self._plan(views, hands):
            if self._worker is None:
                self._adopt(search, search.run(), [])
            else:
                self._latest = replace(search, views=views.copied())
                self._running = self._worker.submit(self.account, self._run_latest)

    def rebase(self, new_from_old: Array) -> None:
        self._doubts.rebase(new_from_old)
        self._schedule.rebase(new_from_old)
        for track in self.tracks:
            track.rebase(new_from_old)

    def cancel_search(self) -> None:
        if self._running is not None:
            self._running.cancel()
        self._running = None
        self._recent.clear()

    def claim(self, points: Array, claimed: Array) -> None:
        """Set the flags of the points that lie on an object, where it is expected to be now."""
        for track in self._seen():
            claim(track.shape.proximity, track.pose, points, claimed)

    def report(self, world_from_camera: Array | None) -> list[ObjectPose]:
        frame_from_camera = _SAME_FRAME if world_from_camera is None else world_from_camera
        return [pose for track in self.tracks if (pose := track.report(frame_from_camera))]

    def statuses(self) -> Sequence[SearchStatus]:
        return self.log.statuses(self.models, {track.model: track.size_ratio for track in self._seen()})

    def _run_latest(self) -> tuple[Search, Findings]:
        search = self._latest
        assert search is not None
        return search, search.run()

    def _seen(self) -> list[ObjectTrack]:
        return [track for track in self.tracks if track.life.state is State.TRACKED]

    def _plan(self, views: Views, hands: Array) -> Search | None:
        if not self.models or views.is_blank:
            return None
        seen, now_s, schedule = self._seen(), views.time_ns * 1e-9, self._schedule
        present = Counter(track.model for track in seen)

        def look() -> tuple[Backdrop, dict[int, Array]]:
            poses = {track.life.id: track.pose for track in sorted(seen, key=lambda track: -track.model.diameter)}
            return Backdrop.of(views, _with_flesh(hands), [track.placed for track in seen]), poses

        def wanted(models: list[ObjectModel]) -> list[ObjectModel]:
            return [m for m in models if self._can_be_found(m, views) and self.hints.allow(m, present[m] + 1)]

        may_glance = not self._stills and (views.depth is not None or not self.expects_depth)
        glanced, new_cells = may_glance and schedule.glance(views, look), None
        due = wanted(schedule.due(now_s, self.models))
        # Live, a large library is always overdue, so news must get its turn.
        has_turn = glanced and (not due or (self._worker and not self._was_news))
        if has_turn and (news := wanted(schedule.with_news(now_s, present))):
            due, new_cells = news, schedule.new_cells(news)
        if self._worker and due:  # a search for copies must not make that for a missing object stale
            due = [model for model in due if (model in present) == (due[0] in present)]
        doubted = [t for t in seen if (t.has_better_turn and views.depth) or (new_cells is None and t.model in due)]
        if not due and not doubted:
            return None
        missing = sorted((track for track in self.tracks if track not in seen), key=lambda track: track.life.seen_ns)
        return Search(
            views,
            _with_flesh(hands),
            due,
            rivals=[model for model in self.models if not model.flat and self.hints.allow(model, present[model] + 1)],
            tracked=[track.placed for track in seen],
            memories={track.model: track.memory(views.time_ns) for track in missing},
            proposer=self._proposer,
            seed=next(self._seeds),
            threads=self._threads,
            runtime=self._runtime,
            doubted=[track.placed for track in doubted if len(track.model.lookalikes)],
            new_cells=new_cells,
            within=partial(self.hints.contain, views.place[1]),
            most=BACKGROUND_BATCH if self._worker else None,
            least_confidence=ACCEPT if self._stills else WORTH_A_LOOK,
            priors=self._priors(),
        )

    def _priors(self) -> dict[ObjectModel, float]:
        """Most objects are there once, so a further copy is less likely than the first."""
        expected = {track.model for track in self.tracks if track.life.state is not State.TRACKED}
        once = {track.model for track in self._seen() if track.model.name not in self.hints.copies} - expected
        return {model: odds + COPY_ODDS * (model in once) for model, odds in usual_priors(self.models).items()}

    def _can_be_found(self, model: ObjectModel, views: Views) -> bool:
        """Between slow depth images a mesh waits for the next, in which it is found sooner and more surely."""
        if model.flat:
            return views.lit is not None
        return views.depth is not None or (model.coordinates is not None and not self.expects_depth)

    def _adopt(self, search: Search, findings: Findings, since: list[Seen]) -> None:
        """Track each find forward through the frames that have come since, and give it an identity."""
        later = [(views, hands) for views, hands in since if views.time_ns > search.views.time_ns]
        views, hands = later[-1] if later else (search.views, search.hands)
        new, then_s = [], search.views.time_ns * 1e-9
        for found in findings.found:
            if found.model not in self.models or (now := self._brought_forward(search, found, later)) is None:
                continue
            if not (rivals := self._rivals(now)):
                new.append(now)
            elif rivals[0].model is found.model and any(
                shape.original is found.model and collide((shape, pose), found.placed) for shape, pose in search.doubted
            ):
                rivals[0].resume(views, now, hands)  # a look-alike turn fits better
        self._admit(views, new if self._stills else self._doubts.screened(new, findings.candidates), hands)
        present = {track.model for track in self._seen()}
        for model in findings.searched:
            self._schedule.searched(then_s, model, search.new_cells is None, model in present)
        self._was_news = search.new_cells is not None
        for track in self._seen():
            track.has_better_turn &= not any(shape is track.shape for shape, _ in search.doubted)
        self.log.note(search, findings)

    def _brought_forward(self, search: Search, found: Detection, later: list[Seen]) -> Detection | None:
        if not later:
            return found
        before = search.views
        scout = ObjectTrack(self._runtime, Lifecycle(0, before.time_ns), before, found, search.hands)
        for views, hands in later:
            if (motion := camera_motion(before.place, views.place)) is not None:
                scout.rebase(motion)
            scout.predict(before := views)
            scout.follow(views, hands)
        return scout.as_detection(found) if scout.life.state is State.TRACKED else None

    def _admit(self, views: Views, finds: list[Detection], hands: Array) -> None:
        """A track takes a find only within its gate, until its loss has been said. So an id never jumps."""
        missing = [track for track in self.tracks if track.life.state is not State.TRACKED]
        costs = [[_cost(track, found, views.time_ns) for track in missing] for found in finds]
        taken = assign(np.reshape(costs, (len(finds), len(missing))))
        for index, found in enumerate(finds):
            if self._rivals(found) or found.model not in self.models:
                continue
            if index in taken:
                missing[taken[index]].resume(views, found, hands)
                continue
            unseen = [
                track
                for column, track in enumerate(missing)
                if track.model is found.model and not track.life.said_lost and column not in taken.values()
            ]
            # It may be one of those, which will take it once it is lost. Beside one that is held, it is another copy.
            is_new = all(track.carried_to is not None for track in unseen)
            copies = sum(track.model is found.model for track in self.alive)
            # Most objects are there once, so a further copy must be surer than the first, unless it was announced.
            needed = ACCEPT_COPY if copies and found.model.name not in self.hints.copies else ACCEPT
            is_new &= found.confidence >= needed and self.hints.allow(found.model, copies + 1)
            if is_new and len(self.alive) < MAX_TRACKS:
                life = Lifecycle(next(self._ids), views.time_ns)
                self.tracks.append(ObjectTrack(self._runtime, life, views, found, hands))

    def _rivals(self, found: Detection) -> list[ObjectTrack]:
        return [track for track in self._seen() if collide(track.placed, found.placed)]

    def _separate(self, time_ns: int) -> None:
        """Of two tracks on one object, the one that jumped there has lost its own."""
        places = [(track, track.pose[:3, 3].tolist()) for track in self.alive]
        for (one, here), (other, there) in itertools.combinations(places, 2):
            reach = SAME_OBJECT * min(one.model.diameter, other.model.diameter)
            if math.dist(here, there) < reach and collide(one.placed, other.placed):
                loser = min(one, other, key=lambda track: track.life.confidence - track.speed)
                loser.life.missed(time_ns, LossReason.MISMATCH, patience_s=-1)
                self._schedule.hurry(loser.model)


def _with_flesh(capsules: Array) -> Array:
    """A palm reaches past its capsules, and could pass for an object there. Wider fingers would hide what they hold."""
    wider = capsules.copy()
    wider[capsules[:, 6] > FINGER_RADIUS_M, 6] += FLESH_M
    return wider


def _cost(track: ObjectTrack, found: Detection, time_ns: int) -> float:
    """A lost object may return anywhere, though nearby is likelier; a track that still has hope comes first."""
    if track.model is not found.model:
        return math.inf
    distance_m = math.dist(track.pose[:3, 3], found.pose[:3, 3])
    if not track.life.said_lost:
        return track.distance_squared(found, time_ns) if distance_m < MAX_STEP_M else math.inf
    return GATE * (1 - 0.1 / (1 + distance_m))
