"""One publisher's call: frames arrive, the newest is tracked, and its result goes to the feed."""

import asyncio
import contextlib
import copy
import hmac
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from grpc import StatusCode

from posewire.errors import InputError, LimitError, PosewireError
from posewire.frames.frame import Frame
from posewire.objects.library.source import MAX_NAME_CHARACTERS
from posewire.service.alarm import Alarm
from posewire.service.engine import Job, Outcome
from posewire.service.feeds import Feed, Mailbox
from posewire.service.library import Library
from posewire.service.memory import MemoryBudget, feed_bytes
from posewire.service.metrics import Metrics
from posewire.service.plan import Plan, plan_for, tracker_settings
from posewire.service.refusal import Ending, Refusal
from posewire.service.workers import Session, Worker
from posewire.wire.frames import MAX_TIME_NS, check_description
from posewire.wire.poses import Detail, read_detail
from posewire_client.frames import frame_time_ns
from posewire_client.v1 import service_pb2

log = logging.getLogger(__name__)

MAX_FRAMES_PER_SECOND = 1000
MAX_SKIPPED_VIDEO = 8
CHANGEABLE = ("objects", "no_objects", "max_hands", "hand_length_m")
SILENCE_S = 10.0  # after which a publisher is taken for dead: a proxy answers the pings that would show it
MAX_AGE_NS = (-(10**9), 60 * 10**9)  # of a frame on arrival; beyond it, its clock is not the one that was measured

Send = Callable[[bytes], Awaitable[None]]


class Request(NamedTuple):
    message: service_pb2.TrackRequest
    size: int = 0  # in bytes
    decoded: Frame | None = None  # from a source in this server; the message then only describes it


@dataclass(frozen=True)
class Shared:
    """What all of a server's publications use."""

    library: Library
    metrics: Metrics
    memory: MemoryBudget


def check_options(options: service_pb2.FeedOptions, max_objects: int) -> None:
    for field, names in (("objects", options.objects), ("copies", [each.name for each in options.copies])):
        if len(names) > max_objects:
            raise InputError(f"options.{field} names more than {max_objects} objects")
        if any(len(name) > MAX_NAME_CHARACTERS for name in names):
            raise InputError(f"options.{field} has a name of more than {MAX_NAME_CHARACTERS} characters")
    tracker_settings(options)


class Publication:
    def __init__(self, feed: Feed, options: service_pb2.FeedOptions, worker: Worker, shared: Shared) -> None:
        self._detail = read_detail(options.detail)
        self.mailbox = Mailbox(self._detail, is_subscriber=False)
        self.lossless, self.stills = options.every_frame or options.stills, options.stills
        self._feed, self._options, self._shared = feed, options, shared
        self._session = Session(worker, self.lossless)
        # The frame that is waiting, with its arrival time. It is a list of at most one, because a tracking thread
        # takes it with an atomic pop at the last moment.
        self._waiting: list[tuple[Job, float]] = []
        self._arrived, self._taken, self._sent = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._ending = self.busy = False
        self._heard_s = time.monotonic()
        self._plan: Plan | None = None
        self._clock_offset_ns: int | None = None
        self._latest_ns: int | None = None
        self._allowance, self._allowance_at = float(MAX_FRAMES_PER_SECOND), time.monotonic()

    def yields_to(self, key: str) -> bool:
        """To its owner's new call, or to anyone's once it has gone silent."""
        if bool(key) and hmac.compare_digest(key.encode(), self._options.publisher_key.encode()):
            return True
        return not self.busy and min(time.monotonic() - self._heard_s, self._feed.silent_s) > SILENCE_S

    def stop(self, error: PosewireError) -> None:
        self._feed.mailboxes.discard(self.mailbox)
        self.mailbox.end(error)
        self._shared.memory.release(self)

    async def run(self, requests: AsyncIterator[Request], send: Send) -> None:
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
            tasks[1].add_done_callback(lambda _: self._session.end())
            self._shared.memory.release(self)
            self._sent.set()

    async def _guarded(self, work: Awaitable[None]) -> None:
        try:
            await work
        except PosewireError as error:
            self.mailbox.end(error)
        except Exception:
            log.exception("The feed %r failed", self._feed.name)
            self.mailbox.end(Refusal(StatusCode.INTERNAL, "the server failed on this feed; see its log"))

    async def _receive(self, requests: AsyncIterator[Request]) -> None:
        silent = Refusal(
            StatusCode.UNAVAILABLE, f"the publisher promised heartbeats, and sent none for {SILENCE_S:g} s"
        )
        async with Ending() as ending:
            silence = Alarm(partial(ending.end, silent))
            try:
                async for request in requests:
                    silence.set(math.inf)  # a frame may have to wait for its turn
                    await self._accept(request)
                    silence.set(SILENCE_S if self._options.heartbeats else math.inf)
            finally:
                silence.cancel()
        self._ending = True
        self._arrived.set()

    async def _accept(self, request: Request) -> None:
        message, self._heard_s = request.message, time.monotonic()
        self._check_rate()
        if message.HasField("options"):
            self._change_options(message.options)
        if message.HasField("clock_offset_ns"):
            if not abs(message.clock_offset_ns) < MAX_TIME_NS:
                raise InputError("clock_offset_ns is out of range")
            self._clock_offset_ns = message.clock_offset_ns
        if message.frames_unsent:
            self._count_unsent(message.frames_unsent)
        if message.HasField("frame"):
            await self._offer(request, time.perf_counter())

    def _change_options(self, given: service_pb2.FeedOptions) -> None:
        for name in ("feed", "every_frame", "stills", "copies", "workspace"):
            if getattr(given, name) and getattr(given, name) != getattr(self._options, name):
                raise InputError(f"options.{name} cannot change within a call; start another")
        check_options(given, self._shared.library.limit)
        options = copy.deepcopy(self._options)  # frames that are waiting keep theirs
        for name in CHANGEABLE:
            options.ClearField(name)
        changes = {field.name: value for field, value in given.ListFields()}
        options.MergeFrom(service_pb2.FeedOptions(**{name: changes.get(name) for name in CHANGEABLE}))
        self._options = options
        if given.HasField("detail"):
            self._detail = read_detail(given.detail)

    def _count_unsent(self, count: int) -> None:
        """Within the limit on frames, so that one publisher's false count cannot swamp the server's figures."""
        count = min(count, round(MAX_FRAMES_PER_SECOND * SILENCE_S))
        self._feed.unsent, self._feed.dropped = self._feed.unsent + count, self._feed.dropped + count
        self._shared.metrics.unsent.inc(count)
        self._shared.metrics.dropped.inc(count)

    def _check_rate(self) -> None:
        now = time.monotonic()
        earned = (now - self._allowance_at) * MAX_FRAMES_PER_SECOND
        self._allowance, self._allowance_at = min(MAX_FRAMES_PER_SECOND, self._allowance + earned) - 1, now
        if self._allowance < 0:
            raise LimitError(f"more than {MAX_FRAMES_PER_SECOND} requests a second; send at the camera's rate")

    async def _offer(self, request: Request, arrived: float) -> None:
        frame = request.message.frame
        self._feed.received += 1
        self._shared.metrics.received.inc()
        check_description(frame)
        time_ns = frame_time_ns(frame)
        if self._latest_ns is not None and time_ns <= self._latest_ns and not self.stills:
            name = "color" if frame.HasField("color") else "depth"
            raise InputError(
                f"{name}.capture.time_ns is {time_ns} after {self._latest_ns}; it must grow with every frame, and "
                "count nanoseconds"
            )
        self._latest_ns = time_ns
        job = self._admit(request, arrived)
        while any(self.lossless or len(job.skipped_video) >= MAX_SKIPPED_VIDEO for job, _ in self._waiting[:]):
            self._taken.clear()
            await self._taken.wait()
        with contextlib.suppress(IndexError):
            dropped, _ = self._waiting.pop()
            job.inherit(dropped)
            self._feed.dropped += 1
            self._shared.metrics.dropped.inc()
        self._waiting.append((job, arrived))
        self._arrived.set()

    def _admit(self, request: Request, arrived: float) -> Job:
        frame, captured_ns = request.message.frame, None
        self._plan = plan = plan_for(self._options, self._shared.library.models, self._plan)
        # A far marker needs every pixel, and a file's results must equal those of an offline run.
        reduce_jpeg = not self.lossless and not plan.seeks_flat_targets
        self._shared.memory.reserve(self, feed_bytes(frame, request.size, bool(plan.sought), reduce_jpeg))
        if self._clock_offset_ns is not None:
            captured_ns = frame_time_ns(frame) + self._clock_offset_ns
            if not MAX_AGE_NS[0] < time.time_ns() - captured_ns < MAX_AGE_NS[1]:
                captured_ns = None
        arrival_ns = None if self.lossless else round(arrived * 1e9)
        return Job(
            frame, self._options, (), (), arrival_ns, captured_ns, reduce_jpeg=reduce_jpeg, decoded=request.decoded
        )

    async def _track(self) -> None:
        feed = self._feed
        while self._waiting or not self._ending:
            if not self._waiting:
                self.busy = False
                self._arrived.clear()
                await self._arrived.wait()
                continue
            self.busy, self.mailbox.detail = True, self._detail
            details = {mailbox.detail for mailbox in feed.mailboxes} | {self._detail}
            done = await asyncio.wrap_future(
                self._session.submit(partial(self._process, details, feed.preview_request is not None))
            )
            self._taken.set()
            if done is None or feed.publisher is not self:
                continue
            outcome, arrived = done
            self._sent.clear()
            feed.deliver(outcome)
            await asyncio.sleep(0)  # lets the waiting writers send it
            latency_s = time.perf_counter() - arrived
            feed.note_sent(latency_s, outcome.stage_ms)
            self._shared.metrics.latency.observe(latency_s)
            self._shared.metrics.observe(outcome)
            if self.lossless and self.mailbox in feed.mailboxes:
                self.busy = False
                await self._sent.wait()
        self.mailbox.end()

    def _process(self, details: set[Detail], preview: bool) -> tuple[Outcome, float] | None:
        try:
            job, arrived = self._waiting.pop()
        except IndexError:
            return None
        queue_ms = 1000 * (time.perf_counter() - arrived)
        job.details, job.preview, job.first_id = details, preview, self._feed.highest_id + 1
        outcome = self._session.process(job, self._shared.library.models)
        outcome.stage_ms["queue"] = queue_ms
        return outcome, arrived
