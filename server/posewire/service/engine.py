"""The tracking side of the server: frame messages in, serialised results out. It may live in another process."""

import logging
import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import cv2
import simplejpeg

from posewire.errors import InputError
from posewire.frames.decoding import VideoDecoder
from posewire.frames.frame import Frame
from posewire.frames.messages import field as message_field
from posewire.frames.messages import read_frame
from posewire.inference.runtime import Runtime
from posewire.objects.model import ObjectModel
from posewire.objects.yolo import choose_proposer
from posewire.service.config import Config
from posewire.tracking.messages import Detail, write_poses
from posewire.tracking.poses import Poses, State
from posewire.tracking.search_schedule import SearchWorker
from posewire.tracking.tracker import Tracker, TrackerSettings
from posewire.tracking.warm_up import warm_up
from posewire_client.frames import frame_time_ns
from posewire_client.v1 import frame_pb2, service_pb2

log = logging.getLogger(__name__)

PREVIEW_WIDTH_PX = 480


@dataclass(frozen=True)
class Job:
    frame: frame_pb2.Frame
    skipped_video: Sequence[frame_pb2.ColorImage]
    details: Collection[Detail]
    clock_offset_ns: int | None
    preview: bool


@dataclass(frozen=True)
class Outcome:
    results: dict[Detail, bytes]
    stage_ms: dict[str, float]
    tracks: list[tuple[str, int, State]]  # kind, id, state
    has_news: bool  # an event or a loss, which must reach even a client that skips this result
    crashed: bool
    preview: bytes | None


@dataclass
class _Session:
    options: service_pb2.FeedOptions
    tracker: Tracker
    video: VideoDecoder = field(default_factory=VideoDecoder)


def tracker_settings(options: service_pb2.FeedOptions) -> TrackerSettings:
    with message_field("options"):
        return TrackerSettings(
            options.max_hands if options.HasField("max_hands") else TrackerSettings.max_hands,
            options.hand_length_m if options.HasField("hand_length_m") else None,
            options.stills,
        )


class Engine:
    """Different sessions may be processed at once, each by one thread at a time."""

    def __init__(self, config: Config) -> None:
        cv2.setNumThreads(1)
        self._runtime = Runtime(config.models, config.provider)
        self._proposer = choose_proposer(self._runtime, config.detector, config.detector_class)
        self._worker = SearchWorker(config.search_cores)
        self._models: dict[int, ObjectModel] = {}
        self._sessions: dict[int, _Session] = {}

    def warm_up(self, box: ObjectModel) -> str:
        """Returns the provider in use."""
        warm_up(self._runtime, box, self._proposer)
        return str(self._runtime.provider)

    def set_objects(self, keys: Sequence[int], new: dict[int, ObjectModel]) -> None:
        """Only models that this engine does not have yet are sent, and the others keep their tracks."""
        self._models = {key: new[key] if key in new else self._models[key] for key in keys}

    def process(self, session_id: int, options: service_pb2.FeedOptions, job: Job) -> Outcome:
        started = time.perf_counter()
        if session_id not in self._sessions:
            self._sessions[session_id] = _Session(options, self._tracker(options))
        session = self._sessions[session_id]
        with message_field("color"):
            for image in job.skipped_video:
                session.video.decode(image, convert=False)
        frame = read_frame(job.frame, session.video)
        decoded = time.perf_counter()
        poses, crashed = self._track(session, job.frame, frame)
        tracked, results = time.perf_counter(), {}
        for detail in job.details:
            message = write_poses(poses, detail)
            if job.clock_offset_ns is not None:
                message.server_capture_time_ns = poses.capture_time_ns + job.clock_offset_ns
            results[detail] = message.SerializeToString()
        stage_ms = {
            "decode": 1000 * (decoded - started),
            **poses.stage_ms,
            "encode": 1000 * (time.perf_counter() - tracked),
        }
        tracks = [("hand", h.id, h.state) for h in poses.hands] + [("object", o.id, o.state) for o in poses.objects]
        has_news = bool(poses.events) or any(state is State.LOST for _, _, state in tracks)
        return Outcome(results, stage_ms, tracks, has_news, crashed, _preview(frame) if job.preview else None)

    def end_session(self, session_id: int) -> None:
        if session := self._sessions.pop(session_id, None):
            session.tracker.close()

    def close(self) -> None:
        self._worker.close()

    def _tracker(self, options: service_pb2.FeedOptions) -> Tracker:
        worker = None if options.every_frame else self._worker
        return Tracker((), tracker_settings(options), self._runtime, self._proposer, worker)

    def _track(self, session: _Session, message: frame_pb2.Frame, frame: Frame | None) -> tuple[Poses, bool]:
        options, models = session.options, list(self._models.values())
        header = (
            message.sequence,
            frame_time_ns(message),
            message.color.capture.HasField("world_from_camera"),
            message.world_epoch,
        )
        if frame is None:
            return Poses(*header, [], [], [], 0.0, notices=["Waiting for an H.264 key frame; send one"]), False
        chosen = set(options.objects)
        session.tracker.objects = [m for m in models if not options.no_objects and (not chosen or m.name in chosen)]
        try:
            poses = session.tracker.update(frame)
        except InputError:
            raise
        except Exception:
            log.exception("The tracker of the feed %r failed and was reset", options.feed)
            session.tracker.close()
            session.tracker = self._tracker(options)
            return Poses(
                *header, [], [], [], 0.0, notices=["The tracker failed and was reset; see the server's log"]
            ), True
        if absent := sorted(chosen - {model.name for model in models}):
            poses.notices.append(f"The library has no object named {absent[0]!r}; add it with `posewire objects add`")
        return poses, False


def _preview(frame: Frame | None) -> bytes | None:
    if frame is None or frame.color is None:
        return None
    height, width = frame.color.pixels.shape[:2]
    scale = min(1.0, PREVIEW_WIDTH_PX / max(width, height))
    return simplejpeg.encode_jpeg(
        cv2.resize(frame.color.pixels, (math.ceil(width * scale), math.ceil(height * scale))), 75
    )
