"""posewire track and posewire record"""

import contextlib
import dataclasses
import itertools
import secrets
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from posewire.cli.options import Bench, Capture, Extras, Hands, InputName, Remote, progress, with_groups
from posewire.cli.stream import log_new_notices
from posewire.errors import InputError
from posewire.inference.provider import Provider
from posewire.threads import cores, read_ahead
from posewire_client import Poses
from posewire_client.v1 import poses_pb2, service_pb2

if TYPE_CHECKING:
    from posewire.frames.frame import Frame
    from posewire.sources.inputs import Source

Track = Callable[["Frame"], poses_pb2.Poses]
Catalogue = dict[str, service_pb2.ObjectInfo]
Frames = Annotated[int | None, typer.Option(min=1, help="Stop after this many frames.")]


@dataclasses.dataclass(frozen=True)
class Tracking:
    objects: Annotated[list[Path], "A mesh, a folder of meshes, or poster.png@210mm; may be repeated."] = (
        dataclasses.field(default_factory=list)
    )
    units: Annotated[str | None, "Of those meshes: m, cm, mm or in."] = None
    stills: Annotated[bool, "Treat each frame as unrelated to the last."] = False
    threads: Annotated[int | None, "1 keeps all work on one core."] = None
    models: Annotated[Path | None, "Another folder of ONNX models."] = None
    provider: Annotated[Provider, "Where networks run."] = Provider.AUTO
    detector: Annotated[str | None, "Your own YOLO-style ONNX detector, or 'none'."] = None
    detector_class: Annotated[list[str], "CLASS=OBJECT, for that detector."] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise InputError("--threads must be at least 1")

    def frames(self, source: Source, limit: int | None, description: str) -> Iterator[Frame]:
        frames: Iterable[Frame] = itertools.islice(source, limit)
        return progress(
            frames if self.threads == 1 or source.live else read_ahead(frames), description, limit or source.count
        )


@with_groups
def track(
    name: InputName,
    out: Annotated[Path, typer.Option(help="The JSON Lines file to write, or - for standard output.")],
    tracking: Tracking,
    hands: Hands,
    bench: Bench,
    capture: Capture,
    extras: Extras,
    remote: Remote,
    overlay: Annotated[Path | None, typer.Option(help="Also draw the result into this MP4.")] = None,
    frames: Frames = None,
) -> None:
    """Track every frame of an input, here or on a --server."""
    from posewire.cli.outputs import overlay_file, results_file
    from posewire.evaluation.overlay import draw_overlay

    source, notices = capture.open(name), set[str]()
    if any(path and path.resolve() == Path(name).resolve() for path in (out, overlay)):
        raise InputError(f"{name} is the input, and would be overwritten; choose another name for the output")
    if overlay and overlay.resolve() == out.resolve():
        raise InputError("--out and --overlay name the same file; choose two names")
    with contextlib.ExitStack() as stack:
        write = stack.enter_context(results_file(out))
        video = stack.enter_context(overlay_file(overlay)) if overlay else None
        update, catalogue = stack.enter_context(_tracker(source, tracking, hands, bench, extras, remote))
        for frame in tracking.frames(source, frames, "Tracking"):
            write(poses := update(frame))
            log_new_notices(poses.notices, notices)
            if video:
                video.write(draw_overlay(frame, Poses(poses, 0, 0), catalogue))


@with_groups
def record(
    name: InputName,
    out: Annotated[Path, typer.Option(help="The MCAP file to create.")],
    tracking: Tracking,
    hands: Hands,
    bench: Bench,
    capture: Capture,
    extras: Extras,
    remote: Remote,
    lossless: Annotated[bool, typer.Option("--lossless", help="Store colour raw, and not as JPEG.")] = False,
    frames: Frames = None,
) -> None:
    """Write an input's frames and their poses to MCAP, until it ends or Ctrl-C."""
    from posewire.sources.recording import Recorder
    from posewire.wire.frames import read_frame, write_frame

    source, notices = capture.open(name), set[str]()
    if out.suffix.lower() != ".mcap":
        raise InputError(f"{out} must end in .mcap, so that it can be given as an INPUT")
    tracker = _tracker(source, tracking, hands, bench, extras, remote)
    with tracker as (update, _), Recorder(out) as recorder, contextlib.suppress(KeyboardInterrupt):
        for frame in tracking.frames(source, frames, "Recording"):
            message = write_frame(frame, None if lossless else 95)
            stored = read_frame(message) or frame  # track what a replay will see
            recorder.write(message, stored, poses := update(stored))
            log_new_notices(poses.notices, notices)


def _tracker(
    source: Source, tracking: Tracking, hands: Hands, bench: Bench, extras: Extras, remote: Remote
) -> contextlib.AbstractContextManager[tuple[Track, Catalogue]]:
    return (
        _remote_tracker(source, tracking, hands, bench, extras, remote)
        if remote.server
        else _local_tracker(source, tracking, hands, bench, extras)
    )


@contextlib.contextmanager
def _remote_tracker(
    source: Source, tracking: Tracking, hands: Hands, bench: Bench, extras: Extras, remote: Remote
) -> Iterator[tuple[Track, Catalogue]]:
    from posewire.wire.frames import write_frame

    if tracking != Tracking(stills=tracking.stills, threads=tracking.threads):
        raise InputError("--server uses the server's objects and models; add objects with `posewire objects add`")
    with remote.connect() as client:
        publisher = client.publish(
            f"track-{secrets.token_hex(4)}",
            max_hands=hands.count,
            hand_length_m=hands.hand_length,
            every_frame=not source.live,
            stills=tracking.stills,
            **extras.wanted,
            **bench.hints,
        )
        catalogue = {info.name: info for info in client.list_objects()}
        yield lambda frame: publisher.track(write_frame(frame, None)).message, catalogue


@contextlib.contextmanager
def _local_tracker(
    source: Source, tracking: Tracking, hands: Hands, bench: Bench, extras: Extras
) -> Iterator[tuple[Track, Catalogue]]:
    import cv2

    from posewire.inference.runtime import Runtime
    from posewire.objects.cache import load_mesh, load_object
    from posewire.objects.detect.yolo import choose_proposer
    from posewire.objects.library.source import ObjectSource, find_meshes
    from posewire.tracking.hints import Hints
    from posewire.tracking.search_schedule import SearchWorker
    from posewire.tracking.tracker import Tracker, TrackerSettings
    from posewire.warm_up import WARM_UP_MESH, warm_up
    from posewire.wire.objects import object_info
    from posewire.wire.poses import Detail, write_poses

    cv2.setNumThreads(1)
    threads = tracking.threads or cores()
    settings = TrackerSettings(hands.count, hands.hand_length, tracking.stills, threads, Hints(**bench.hints))
    paths = find_meshes(tracking.objects)
    models = [load_mesh(path, tracking.units) for path in progress(paths, "Preparing objects")] if paths else []
    if unknown := settings.hints.copies.keys() - {model.name for model in models}:
        raise InputError(f"--copies names {min(unknown)!r}, which is not among the objects; use a mesh file's stem")
    runtime = Runtime(tracking.models, tracking.provider)
    proposer = choose_proposer(runtime, tracking.detector, tracking.detector_class)
    warm_up(runtime, load_object(ObjectSource("box", WARM_UP_MESH)) if models else None, proposer, hands.count > 0)
    worker, hand_worker = (SearchWorker(), ThreadPoolExecutor(1)) if source.live and threads > 1 else (None, None)
    tracker = Tracker(models, settings, runtime, proposer, worker, hand_worker=hand_worker)
    with contextlib.closing(tracker), hand_worker or contextlib.nullcontext():
        yield (
            lambda frame: write_poses(tracker.update(frame), Detail(**extras.wanted)),
            {m.name: object_info(m) for m in models},
        )
