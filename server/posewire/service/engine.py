"""The tracking side of the server: frames in, results out. It may live in another process."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import cv2
import simplejpeg

from posewire.errors import InputError, LimitError
from posewire.frames.frame import Frame
from posewire.inference.runtime import Runtime
from posewire.objects.detect.yolo import choose_proposer
from posewire.objects.model import ObjectModel
from posewire.service.config import Config
from posewire.service.plan import Plan, plan_for
from posewire.tracking.poses import Poses
from posewire.tracking.search_schedule import SearchWorker
from posewire.tracking.tracker import Tracker
from posewire.warm_up import warm_up
from posewire.wire.decoding import VideoDecoder
from posewire.wire.frames import field as message_field
from posewire.wire.frames import read_frame
from posewire.wire.poses import Detail, write_poses
from posewire_client.frames import frame_time_ns, inherit_depth
from posewire_client.v1 import frame_pb2, poses_pb2, service_pb2

log = logging.getLogger(__name__)

PREVIEW_WIDTH_PX = 480


@dataclass
class Job:
    frame: frame_pb2.Frame
    options: service_pb2.FeedOptions
    details: Collection[Detail]
    skipped_video: Sequence[frame_pb2.ColorImage] = ()
    arrival_ns: int | None = None  # on any steady clock; None for the frames of a file
    server_capture_time_ns: int | None = None
    first_id: int = 1  # for a tracker that has to be made
    reduce_jpeg: bool = False
    preview: bool = False
    decoded: Frame | None = None  # from a source in this server; `frame` then only describes it

    def inherit(self, dropped: Job) -> None:
        """Take over what must outlive a frame that is dropped: its depth, and its place in a video."""
        inherit_depth(dropped.frame, self.frame)
        depth = dropped.decoded and dropped.decoded.depth
        if depth and self.decoded and self.decoded.depth is None and self.frame.HasField("depth"):
            self.decoded = self.decoded.with_image(depth)
        is_video = dropped.frame.color.encoding == frame_pb2.COLOR_ENCODING_H264
        self.skipped_video = [*dropped.skipped_video, *[dropped.frame.color] * is_video]


@dataclass
class Outcome:
    results: dict[Detail, poses_pb2.Poses]
    stage_ms: dict[str, float] = field(default_factory=dict)
    reset: bool = False
    preview: bytes | None = None
    cpu_s: float = 0.0
    search_cpu_s: float = 0.0  # of the feed's background searches that have ended since its last outcome


@dataclass
class _Session:
    tracker: Tracker | None = None
    video: VideoDecoder = field(default_factory=VideoDecoder)
    reported_search_s: float = 0.0
    plan: Plan | None = None


def untracked(job: Job, notice: str, reset: bool = False) -> Outcome:
    """The answer to a frame that could not be looked at."""
    frame = job.frame
    in_world = (frame.color if frame.HasField("color") else frame.depth).capture.HasField("world_from_camera")
    poses = Poses(frame.sequence, frame_time_ns(frame), in_world, frame.world_epoch, [], [], [], 0.0, notices=[notice])
    return Outcome(_messages(job, poses), reset=reset)


class Engine:
    """Different sessions may be processed at once, each by one thread at a time."""

    def __init__(self, config: Config) -> None:
        cv2.setNumThreads(1)
        self._runtime = Runtime(config.models, config.provider)
        self._proposer = choose_proposer(self._runtime, config.detector, config.detector_class)
        self._worker = SearchWorker(config.search_cores)
        self._hand_worker = ThreadPoolExecutor(config.thread_count, "posewire-hands")
        self._by_key: dict[int, ObjectModel] = {}
        self._models: tuple[ObjectModel, ...] = ()
        self._sessions = defaultdict[int, _Session](_Session)

    def warm_up(self, box: ObjectModel) -> str:
        """Returns the provider in use."""
        warm_up(self._runtime, box, self._proposer)
        return str(self._runtime.provider)

    def set_objects(self, keys: Sequence[int], new: dict[int, ObjectModel]) -> None:
        """Only models that this engine does not have yet are sent, and the others keep their tracks."""
        self._by_key = {key: new[key] if key in new else self._by_key[key] for key in keys}
        self._models = tuple(self._by_key.values())

    def process(self, session_id: int, job: Job) -> Outcome:
        started_s, session = time.thread_time(), self._sessions[session_id]
        try:
            outcome = self._track(session, job)
        except InputError:
            raise
        except MemoryError as error:
            raise LimitError("the server ran out of memory on this frame; send smaller images") from error
        except Exception:
            log.exception("The tracker of the feed %r failed and was reset", job.options.feed)
            self.end_session(session_id)
            self._sessions[session_id] = _Session(video=session.video)
            outcome = untracked(job, "The tracker failed and was reset; see the server's log", reset=True)
        outcome.cpu_s = time.thread_time() - started_s
        return outcome

    def end_session(self, session_id: int) -> None:
        if (session := self._sessions.pop(session_id, None)) and session.tracker:
            session.tracker.close()

    def close(self) -> None:
        self._worker.close()
        self._hand_worker.shutdown()

    def _track(self, session: _Session, job: Job) -> Outcome:
        started = time.perf_counter()
        for image in job.skipped_video:
            with message_field("color"):
                session.video.decode(image, convert=False)
        if (frame := job.decoded or read_frame(job.frame, session.video, job.reduce_jpeg)) is None:
            return untracked(job, "Waiting for an H.264 key frame; send one")
        decoded = time.perf_counter()
        session.plan = plan = plan_for(job.options, self._models, session.plan)
        if session.tracker is None:
            worker, hand_worker = (None, None) if job.options.every_frame else (self._worker, self._hand_worker)
            session.tracker = Tracker(
                (), plan.settings, self._runtime, self._proposer, worker, job.first_id, hand_worker
            )
        tracker = session.tracker
        tracker.objects, tracker.settings = plan.sought, plan.settings
        poses = tracker.update(frame, job.arrival_ns)
        poses.notices.extend(plan.notices)
        tracked, results = time.perf_counter(), _messages(job, poses)
        own_ms = {"decode": 1000 * (decoded - started), "encode": 1000 * (time.perf_counter() - tracked)}
        outcome = Outcome(results, poses.stage_ms | own_ms, preview=_preview(frame) if job.preview else None)
        outcome.search_cpu_s = tracker.search_account.spent_s - session.reported_search_s
        session.reported_search_s += outcome.search_cpu_s
        return outcome


def _messages(job: Job, poses: Poses) -> dict[Detail, poses_pb2.Poses]:
    results = {}
    for detail in job.details:
        results[detail] = message = write_poses(poses, detail)
        if job.server_capture_time_ns is not None:
            message.server_capture_time_ns = job.server_capture_time_ns
    return results


def _preview(frame: Frame) -> bytes | None:
    if frame.color is None:
        return None
    height, width = frame.color.pixels.shape[:2]
    scale = min(1.0, PREVIEW_WIDTH_PX / max(width, height))
    return simplejpeg.encode_jpeg(
        cv2.resize(frame.color.pixels, (math.ceil(width * scale), math.ceil(height * scale))), 75
    )
