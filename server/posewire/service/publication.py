"""One publisher's call: frames arrive, the newest is tracked, and its result goes to the feed."""

import asyncio
import contextlib
import hmac
import itertools
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from grpc import StatusCode

from posewire.errors import InputError, LimitError, PosewireError
from posewire.frames.messages import MAX_TIME_NS, check_description
from posewire.service.engine import Job, Outcome
from posewire.service.feeds import Feed, Mailbox
from posewire.service.library import Library
from posewire.service.metrics import Metrics
from posewire.service.refusal import Refusal
from posewire.service.workers import Worker
from posewire.tracking.messages import Detail
from posewire_client.frames import frame_time_ns, inherit_depth
from posewire_client.v1 import frame_pb2, service_pb2

log = logging.getLogger(__name__)

MAX_FRAMES_PER_SECOND = 1000
MAX_SKIPPED_VIDEO = 8

Send = Callable[[bytes], Awaitable[None]]
_session_ids = itertools.count()


class Publication:
    def __init__(
        self, feed: Feed, options: service_pb2.FeedOptions, worker: Worker, library: Library, metrics: Metrics
    ) -> None:
        self.mailbox = Mailbox((options.detail.openxr_joints, options.detail.hand_mesh), is_subscriber=False)
        self._feed, self._options, self._worker, self._library, self._metrics = feed, options, worker, library, metrics
        self._session_id = next(_session_ids)
        self._lossless = options.every_frame or options.stills
        # The frame that is waiting, with its arrival time and the H.264 units skipped before it. It is a list of at
        # most one, because a tracking thread takes it with an atomic pop at the last moment.
        self._waiting: list[tuple[frame_pb2.Frame, float, list[frame_pb2.ColorImage]]] = []
        self._arrived, self._taken, self._sent = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._ending = False
        self._clock_offset_ns: int | None = None
        self._latest_ns: int | None = None
        self._allowance, self._allowance_at = float(MAX_FRAMES_PER_SECOND), time.monotonic()

    def yields_to(self, key: str) -> bool:
        return bool(key) and hmac.compare_digest(key.encode(), self._options.publisher_key.encode())

    def stop(self, error: PosewireError) -> None:
        self._feed.mailboxes.discard(self.mailbox)
        self.mailbox.end(error)

    async def run(self, requests: AsyncIterator[service_pb2.TrackRequest], send: Send) -> None:
        tasks = [asyncio.create_task(self._guarded(work)) for work in (self._receive(requests), self._track())]
        try:
            async for result in self.mailbox:
                await send(result)
                self._sent.set()
        finally:
            self._ending = True
            self._waiting.clear()
            self._arrived.set()
            tasks[0].cancel()
            tasks[1].add_done_callback(lambda _: self._worker.end_session(self._session_id))
            self._sent.set()

    @property
    def _threads(self) -> ThreadPoolExecutor:
        return self._worker.offline_threads if self._lossless else self._worker.live_threads

    async def _guarded(self, work: Awaitable[None]) -> None:
        try:
            await work
        except PosewireError as error:
            self.mailbox.end(error)
        except Exception:
            log.exception("The feed %r failed", self._feed.name)
            self.mailbox.end(Refusal(StatusCode.INTERNAL, "the server failed on this feed; see its log"))

    async def _receive(self, requests: AsyncIterator[service_pb2.TrackRequest]) -> None:
        async for request in requests:
            self._check_rate()
            if request.HasField("clock_offset_ns"):
                if not abs(request.clock_offset_ns) < MAX_TIME_NS:
                    raise InputError("clock_offset_ns is out of range")
                self._clock_offset_ns = request.clock_offset_ns
            if request.HasField("frame"):
                await self._offer(request.frame, time.perf_counter())
        self._ending = True
        self._arrived.set()

    def _check_rate(self) -> None:
        now = time.monotonic()
        earned = (now - self._allowance_at) * MAX_FRAMES_PER_SECOND
        self._allowance, self._allowance_at = min(MAX_FRAMES_PER_SECOND, self._allowance + earned) - 1, now
        if self._allowance < 0:
            raise LimitError(f"more than {MAX_FRAMES_PER_SECOND} requests a second; send at the camera's rate")

    async def _offer(self, frame: frame_pb2.Frame, arrived: float) -> None:
        self._feed.received += 1
        self._metrics.received.inc()
        time_ns = frame_time_ns(frame)
        if self._latest_ns is not None and time_ns <= self._latest_ns and not self._options.stills:
            check_description(frame)
            name = "color" if frame.HasField("color") else "depth"
            raise InputError(
                f"{name}.capture.time_ns is {time_ns} after {self._latest_ns}; it must grow with every frame"
            )
        self._latest_ns = time_ns
        skipped_video: list[frame_pb2.ColorImage] = []
        while any(self._lossless or len(units) >= MAX_SKIPPED_VIDEO for _, _, units in self._waiting[:]):
            self._taken.clear()
            await self._taken.wait()
        with contextlib.suppress(IndexError):
            dropped, _, skipped_video = self._waiting.pop()
            check_description(dropped)
            inherit_depth(dropped, frame)
            if dropped.color.encoding == frame_pb2.COLOR_ENCODING_H264:
                skipped_video.append(dropped.color)
            self._feed.dropped += 1
            self._metrics.dropped.inc()
        self._waiting.append((frame, arrived, skipped_video))
        self._arrived.set()

    async def _track(self) -> None:
        loop, feed = asyncio.get_running_loop(), self._feed
        while self._waiting or not self._ending:
            if not self._waiting:
                self._arrived.clear()
                await self._arrived.wait()
                continue
            details = {mailbox.detail for mailbox in feed.mailboxes}
            done = await loop.run_in_executor(self._threads, self._process, details, feed.preview_request is not None)
            self._taken.set()
            if done is None or feed.publisher is not self:
                continue
            outcome, arrived = done
            if outcome.crashed:
                feed.lose_all_tracks()
            self._sent.clear()
            feed.deliver(outcome)
            await asyncio.sleep(0)  # lets the waiting writers send it
            latency_s = time.perf_counter() - arrived
            feed.note_sent(latency_s, outcome.stage_ms)
            self._metrics.latency.observe(latency_s)
            self._metrics.observe(feed, outcome)
            if self._lossless and self.mailbox in feed.mailboxes:
                await self._sent.wait()
        self.mailbox.end()

    def _process(self, details: set[Detail], preview: bool) -> tuple[Outcome, float] | None:
        try:
            frame, arrived, skipped_video = self._waiting.pop()
        except IndexError:
            return None
        queue_ms = 1000 * (time.perf_counter() - arrived)
        job = Job(frame, skipped_video, details, self._clock_offset_ns, preview)
        outcome = self._worker.process(self._session_id, self._options, job, self._library.models)
        outcome.stage_ms["queue"] = queue_ms
        return outcome, arrived
