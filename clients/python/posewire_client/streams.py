"""A stream of results that outlives its connections."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from typing import Any, Self

import grpc

from posewire_client.connection import RETRY_S, TRANSIENT, ClockOffset, Connection, ServerError
from posewire_client.results import Poses
from posewire_client.v1 import poses_pb2, service_pb2

MAX_UNREAD = 32
MAX_CARRIED = 64


def carry_over(skipped: poses_pb2.Poses, newer: poses_pb2.Poses) -> None:
    """Move what is said only once, events and losses, from a result that nobody will see to the next."""
    events = [*skipped.events, *newer.events][-MAX_CARRIED:]
    del newer.events[:]
    newer.events.extend(events)
    for kind in ("hands", "objects"):
        present = {track.id for track in getattr(newer, kind)}
        lost = [t for t in getattr(skipped, kind) if t.state == poses_pb2.TRACK_STATE_LOST and t.id not in present]
        getattr(newer, kind).extend(lost[:MAX_CARRIED])


class ResultStream(ABC):
    """Iterate for results. A reader that falls about a second behind skips the oldest."""

    def __init__(self, connection: Connection, feed: str) -> None:
        self._connection, self._feed, self._metadata = connection, feed, connection.metadata(feed)
        self._changed = threading.Condition()
        self._results: deque[Poses] = deque()
        self._error: ServerError | None = None
        self._closed = False
        self._call: Any = None
        self._clock = ClockOffset(0, 0.0, 0.0)
        threading.Thread(target=self._run, name=f"posewire-{feed}", daemon=True).start()

    @abstractmethod
    def _open(self) -> Any:
        """Start the call. The lock is held."""

    def _received(self, message: poses_pb2.Poses) -> None:  # noqa: B027
        """The lock is held."""

    def __iter__(self) -> Iterator[Poses]:
        while (poses := self.receive()) is not None:
            yield poses

    @property
    def closed(self) -> bool:
        return self._closed

    def wait(self, timeout_s: float | None = None) -> None:
        """Until there is a result to receive, or the stream has closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._results or self._closed, timeout_s)

    def receive(self, timeout_s: float | None = None) -> Poses | None:
        """The next result; None once closed, or after `timeout_s`."""
        with self._changed:
            self.wait(timeout_s)
            if self._results:
                return self._results.popleft()
            self._raise_error()
            return None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            if self._call is not None:
                self._call.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _raise_error(self) -> None:
        if self._error is not None:
            raise self._error

    def _run(self) -> None:
        while not self._closed:
            try:
                self._read_one_call()
            except (grpc.RpcError, ServerError) as failure:
                error = failure if isinstance(failure, ServerError) else self._connection.explain(failure)
                if error.code not in (*TRANSIENT, grpc.StatusCode.DEADLINE_EXCEEDED):
                    self._error = error
                    self.close()
            except ValueError:  # the client has closed its channel
                self.close()
            with self._changed:
                self._call = None
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._closed, RETRY_S)

    def _read_one_call(self) -> None:
        self._clock = self._connection.measure_clock(self._feed)
        with self._changed:
            if self._closed:
                return
            self._call = call = self._open()
            self._changed.notify_all()
        for message in call:
            poses = Poses(message, self._connection.clock(), self._clock.offset_ns)
            with self._changed:
                self._results.append(poses)
                if len(self._results) > MAX_UNREAD:
                    carry_over(self._results.popleft().message, self._results[0].message)
                self._received(message)
                self._changed.notify_all()
            if self._clock.stale:
                self._clock = ClockOffset(self._clock.offset_ns, self._clock.round_trip_s, float("inf"))
                threading.Thread(target=self._remeasure_clock, daemon=True).start()

    def _remeasure_clock(self) -> None:
        with contextlib.suppress(ServerError, ValueError):  # the stream notices too, and measures on reconnecting
            fresh = self._connection.measure_clock(self._feed)
            # Behind a queue of frames the round trip is long and lopsided, so the old measurement is better.
            best = fresh if fresh.round_trip_s < 2 * self._clock.round_trip_s + 0.002 else self._clock
            self._clock = ClockOffset(best.offset_ns, best.round_trip_s, fresh.measured_s)


class Subscription(ResultStream):
    def __init__(self, connection: Connection, request: service_pb2.SubscribeRequest) -> None:
        self._request = request
        super().__init__(connection, request.feed)

    def _open(self) -> Any:
        return self._connection.method("unary_stream", "Subscribe", poses_pb2.Poses)(
            self._request, metadata=self._metadata
        )
