"""Feeds, and the one-result mailboxes through which their clients read. All of it runs on the event loop."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from posewire.errors import PosewireError
from posewire.service.engine import Outcome
from posewire.tracking.messages import Detail
from posewire.tracking.poses import State
from posewire_client.streams import carry_over
from posewire_client.v1 import poses_pb2

RECENT_S = 2.0
PERCENTILES = (50, 95, 99)


class Mailbox:
    """Holds the newest result only, so a client that never reads costs one reference."""

    def __init__(self, detail: Detail, is_subscriber: bool) -> None:
        self.detail, self.is_subscriber = detail, is_subscriber
        self._result: bytes | None = None
        self._has_news = False
        self._skipped_news: poses_pb2.Poses | None = None
        self._end: PosewireError | StopAsyncIteration | None = None
        self._filled = asyncio.Event()

    def put(self, result: bytes, has_news: bool) -> None:
        if self._result is not None and self._has_news:
            self._skipped_news = self._with_skipped_news(self._result)
        self._result, self._has_news = result, has_news
        self._filled.set()

    def end(self, error: PosewireError | None = None) -> None:
        """The reader still gets what is waiting."""
        self._end = self._end or error or StopAsyncIteration()
        self._filled.set()

    def __aiter__(self) -> "Mailbox":
        return self

    async def __anext__(self) -> bytes:
        while self._result is None:
            if self._end is not None:
                raise self._end
            self._filled.clear()
            await self._filled.wait()
        result, self._result = self._result, None
        return result if self._skipped_news is None else self._with_skipped_news(result).SerializeToString()

    def _with_skipped_news(self, result: bytes) -> poses_pb2.Poses:
        message, skipped, self._skipped_news = poses_pb2.Poses.FromString(result), self._skipped_news, None
        if skipped is not None:
            carry_over(skipped, message)
        return message


class Publisher(Protocol):
    def yields_to(self, key: str) -> bool: ...

    def stop(self, error: PosewireError) -> None: ...


@dataclass(frozen=True)
class Recent:
    results_per_second: float
    latency_ms: list[float]  # at PERCENTILES
    stage_ms: dict[str, float]  # means


class Feed:
    def __init__(self, name: str) -> None:
        self.name = name
        self.publisher: Publisher | None = None
        self.mailboxes: set[Mailbox] = set()
        self.received = self.dropped = 0
        self.tracks: list[tuple[str, int, State]] = []
        self.lost_ids: deque[int] = deque(maxlen=64)
        self.preview_request: asyncio.Future[bytes | None] | None = None
        self._latest: bytes | None = None
        self._history: deque[tuple[float, float, dict[str, float]]] = deque(maxlen=512)

    @property
    def subscribers(self) -> int:
        return sum(mailbox.is_subscriber for mailbox in self.mailboxes)

    def deliver(self, outcome: Outcome) -> None:
        # The publisher's own result is written first: its client is the one that is waiting to draw.
        for mailbox in sorted(self.mailboxes, key=lambda mailbox: mailbox.is_subscriber):
            if mailbox.detail in outcome.results:
                mailbox.put(outcome.results[mailbox.detail], outcome.has_news)
        self.tracks, self._latest = outcome.tracks, next(iter(outcome.results.values()), None)
        if self.preview_request is not None and outcome.preview is not None:
            self.preview_request.set_result(outcome.preview)
            self.preview_request = None

    def note_sent(self, latency_s: float, stage_ms: dict[str, float]) -> None:
        self._history.append((time.monotonic(), latency_s, stage_ms))

    def lose_all_tracks(self) -> None:
        """Tell subscribers that nothing is tracked any more, in a result numbered after the last frame."""
        latest, self._latest, self.tracks = self._latest, None, []
        self.lost_ids.clear()
        last = poses_pb2.Poses.FromString(latest or b"")
        closing = poses_pb2.Poses(sequence=(last.sequence + 1) % 2**32, capture_time_ns=last.capture_time_ns)
        closing.reference_frame, closing.world_epoch = last.reference_frame, last.world_epoch
        for kind in ("hands", "objects"):
            for track in getattr(last, kind):
                if track.state != poses_pb2.TRACK_STATE_LOST:
                    track.state, track.loss_reason, track.confidence = (
                        poses_pb2.TRACK_STATE_LOST,
                        poses_pb2.LOSS_REASON_RESET,
                        0,
                    )
                    getattr(closing, kind).append(track)
        for mailbox in self.mailboxes if closing.hands or closing.objects else ():
            if mailbox.is_subscriber:
                mailbox.put(closing.SerializeToString(), has_news=True)

    def recent(self) -> Recent:
        entries = [entry for entry in self._history if entry[0] > time.monotonic() - RECENT_S]
        if not entries:
            return Recent(0.0, [0.0] * len(PERCENTILES), {})
        latencies = np.percentile([1000 * latency for _, latency, _ in entries], PERCENTILES).tolist()
        stages = {name: sum(ms.get(name, 0.0) for _, _, ms in entries) / len(entries) for name in entries[-1][2]}
        return Recent(len(entries) / RECENT_S, latencies, stages)
