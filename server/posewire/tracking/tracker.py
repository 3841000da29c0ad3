"""Frames in, poses out."""

import itertools
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

from posewire.checks.feed import FeedChecks
from posewire.errors import InputError
from posewire.fair_pool import Account
from posewire.frames.frame import Frame
from posewire.frames.views import Place, Views, camera_motion
from posewire.geometry.capsules import NO_CAPSULES
from posewire.geometry.lens_tables import LensTables
from posewire.hands.detect.sighting import Sighting
from posewire.hands.model.skeleton import HAND_LENGTH_RANGE_M
from posewire.inference.runtime import Runtime
from posewire.objects.detect.proposals import InstanceProposer, Proposer
from posewire.objects.model import ObjectModel
from posewire.tracking.hand_tracks import HandTracks
from posewire.tracking.hints import Hints
from posewire.tracking.interaction import Interactions
from posewire.tracking.object_tracks import ObjectTracks
from posewire.tracking.poses import Poses
from posewire.tracking.search_schedule import SearchWorker

MAX_HANDS = 8


@dataclass(frozen=True)
class TrackerSettings:
    max_hands: int = 2
    hand_length_m: float | None = None
    stills: bool = False  # treat each frame as unrelated to the last
    search_threads: int = 1  # for searching in line; the result does not depend on it
    hints: Hints = field(default_factory=Hints)

    def __post_init__(self) -> None:
        low, high = HAND_LENGTH_RANGE_M
        if not 0 <= self.max_hands <= MAX_HANDS:
            raise InputError(f"max_hands is {self.max_hands}; give 0 to {MAX_HANDS}")
        if self.hand_length_m is not None and not low <= self.hand_length_m <= high:
            raise InputError(f"hand_length_m is {self.hand_length_m:g}; give metres, from {low} to {high}")


class Tracker:
    """The state of one feed; use it from one thread at a time.

    Objects are searched for in line, which is repeatable, unless a `worker` is given to do so in the background.
    A `hand_worker` likewise takes the large landmark network and the search for new hands off the frame path.
    `objects`, and the hands' part and the hints of `settings`, may be reassigned between frames.
    Ids count up from `first_id`.
    """

    def __init__(
        self,
        objects: Sequence[ObjectModel] = (),
        settings: TrackerSettings | None = None,
        runtime: Runtime | None = None,
        proposer: Proposer | None = None,
        worker: SearchWorker | None = None,
        first_id: int = 1,
        hand_worker: Executor | None = None,
    ) -> None:
        self.objects, self.settings = objects, settings or TrackerSettings()
        self._runtime = runtime or Runtime()
        self._proposer = proposer or InstanceProposer(self._runtime)
        self._worker = None if self.settings.stills else worker
        self._hand_worker = hand_worker
        self._ids, self._lenses = itertools.count(first_id), LensTables()
        self._checks = FeedChecks(self.settings.stills)
        self._forget()

    @property
    def search_account(self) -> Account:
        return self._objects.account

    def update(self, frame: Frame, arrival_ns: int | None = None) -> Poses:
        """For a live feed, `arrival_ns` is when the frame came, on any steady clock. It checks the capture times."""
        clock = [time.perf_counter()]
        if self.settings.stills:
            self._forget()
        given = Views(self._checks.screened(frame, arrival_ns), self._lenses)
        hands, objects = self._hands, self._objects
        self._follow_camera(given.place)
        objects.models, objects.hints = self.objects, self.settings.hints
        hands.configure(self.settings.max_hands, self.settings.hand_length_m)
        views = self._checks.trusted(given)
        sightings = hands.sight(views.for_hands)
        self._checks.compare(given, sightings, objects.measured_in_depth)
        if views.depth and not self._checks.trusted(given).depth:  # these hands have just shown it to be wrong
            views, sightings = (
                given.without_depth,
                [Sighting(each.landmarks, each.keyframe) for each in sightings if each.in_color],
            )
            hands.predict(views)
        objects.predict(views)
        hands.update(views.for_hands, sightings, objects.claim)
        clock.append(time.perf_counter())
        self._interactions.carry()
        arms = hands.with_arms(views.for_hands.pixels) if self.objects else NO_CAPSULES
        objects.follow(views, arms)
        clock.append(time.perf_counter())
        objects.search(views, arms)
        clock.append(time.perf_counter())
        events = self._interactions.update(hands.alive, objects.alive, views.time_ns)
        world_from_camera = frame.main.world_from_camera
        hand_poses, object_poses = hands.report(views.time_ns, world_from_camera), objects.report(world_from_camera)
        stage_ms = {name: 1000 * (b - a) for name, a, b in zip(("hands", "objects", "search"), clock, clock[1:])}
        notices = self._checks.notices + self._unfindable(views) + objects.log.notices()
        in_world, total_ms = world_from_camera is not None, 1000 * (time.perf_counter() - clock[0])
        header = frame.sequence, frame.main.time_ns, in_world, frame.world_epoch
        return Poses(
            *header, hand_poses, object_poses, events, total_ms, stage_ms, notices, searches=objects.statuses()
        )

    def close(self) -> None:
        self._objects.cancel_search()

    def _forget(self) -> None:
        max_hands, length_m = self.settings.max_hands, self.settings.hand_length_m
        self._hands = HandTracks(self._runtime, self._ids, max_hands, length_m, self._hand_worker)
        self._objects = ObjectTracks(
            self._runtime, self._ids, self._proposer, self._worker, self.settings.search_threads, self.settings.stills
        )
        self._interactions = Interactions()
        self._place: Place = 0, None

    def _follow_camera(self, place: Place) -> None:
        """Tracks are kept in the camera's frame. Where its motion is known, they stay put in the world."""
        before, self._place = self._place, place
        if (motion := camera_motion(before, place)) is not None:
            self._objects.rebase(motion)
            for track in self._hands.tracks:
                track.rebase(motion)

    def _unfindable(self, views: Views) -> list[str]:
        if not self._objects.expects_depth and (
            untrained := [model for model in self.objects if not model.found_in_color]
        ):
            remedy = "run `posewire objects train MESH`, or send depth"
            return [f"{_listed(untrained)} cannot be found without depth until trained; {remedy}"]
        if views.color is None and (flat := [model for model in self.objects if model.flat]):
            return [f"{_listed(flat)} cannot be found without colour; send colour too"]
        return []


def _listed(models: Sequence[ObjectModel]) -> str:
    return ", ".join(repr(model.name) for model in models[:3]) + f" and {len(models) - 3} more" * (len(models) > 3)
