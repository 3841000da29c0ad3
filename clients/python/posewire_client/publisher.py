"""Sending a feed's frames without ever building a backlog."""

import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import grpc

from posewire_client.connection import Connection, ServerError
from posewire_client.frames import frame_time_ns, inherit_depth
from posewire_client.results import Poses
from posewire_client.streams import ResultStream
from posewire_client.v1 import frame_pb2, poses_pb2, service_pb2

QUEUEING_ALLOWED_S = 0.025  # beyond the bare round trip, before frames are held back


class Publisher(ResultStream):
    """`send` frames, and iterate for their poses; or call `track` to wait for each.

    A result acknowledges its frame and all earlier ones. A frame is sent only while the oldest unacknowledged one is
    recent, so on a slow link frames wait here, where a newer one replaces them, and not in the network.
    """

    def __init__(self, connection: Connection, options: service_pb2.FeedOptions) -> None:
        self.dropped = 0
        self._options = options
        self._waiting: frame_pb2.Frame | None = None
        self._in_flight: deque[tuple[float, frame_pb2.Frame]] = deque()
        self._generation = 0
        self._lossless = options.every_frame or options.stills
        super().__init__(connection, options.feed)

    @property
    def ready(self) -> bool:
        """Whether a frame would go out at once. Ask before spending time on encoding one."""
        with self._changed:
            return self._call is not None and self._waiting is None and self._link_is_clear()

    def send(self, frame: frame_pb2.Frame) -> None:
        """Returns at once, except that it waits rather than replace an H.264 frame or one of an every_frame feed."""
        with self._changed:
            if self._lossless or frame.color.encoding == frame_pb2.COLOR_ENCODING_H264:
                self._wait_for(lambda: self._waiting is None)
            self._raise_error()
            if self._waiting is not None:
                inherit_depth(self._waiting, frame)
                self.dropped += 1
            self._waiting = frame
            self._changed.notify_all()

    def flush(self) -> None:
        """Wait until the last frame has its result."""
        with self._changed:
            self._wait_for(lambda: self._waiting is None and not self._in_flight)

    def track(self, frame: frame_pb2.Frame) -> Poses:
        """Send a frame and wait for its poses."""
        with self._changed:
            self.send(frame)
            self.flush()
            if not self._results:
                raise ServerError(grpc.StatusCode.CANCELLED, "the publisher is closed")
            poses = self._results.pop()
            self._results.clear()
            return poses

    def _wait_for(self, condition: Any) -> None:
        """However long the server works, but only `timeout_s` for a server that has gone."""
        while not (condition() or self._closed):
            if self._call is not None:
                self._changed.wait()
            elif not self._changed.wait_for(lambda: self._call or self._closed, self._connection.timeout_s):
                message = f"cannot reach {self._connection.server}; check that the server is running"
                raise ServerError(grpc.StatusCode.UNAVAILABLE, message)
        self._raise_error()

    def _link_is_clear(self) -> bool:
        allowed_s = self._clock.round_trip_s + QUEUEING_ALLOWED_S
        return not self._in_flight or (not self._lossless and time.monotonic() - self._in_flight[0][0] < allowed_s)

    def _open(self) -> Any:
        if self._in_flight and self._waiting is None:
            self._waiting = self._in_flight[-1][1]
        self._in_flight.clear()
        self._generation += 1
        method = self._connection.method("stream_stream", "Track", poses_pb2.Poses)
        return method(self._requests(self._generation), metadata=self._metadata)

    def _received(self, message: poses_pb2.Poses) -> None:
        while self._in_flight and (self._lossless or frame_time_ns(self._in_flight[0][1]) <= message.capture_time_ns):
            self._in_flight.popleft()

    def _requests(self, generation: int) -> Iterator[service_pb2.TrackRequest]:
        def ended() -> bool:
            return self._closed or self._generation != generation or self._call is None

        yield service_pb2.TrackRequest(options=self._options)
        while True:
            with self._changed:
                self._changed.wait_for(lambda: ended() or (self._waiting is not None and self._link_is_clear()))
                if ended() or self._waiting is None:
                    return
                frame, self._waiting = self._waiting, None
                self._in_flight.append((time.monotonic(), frame))
                self._changed.notify_all()
            # The times in a file say nothing about this machine's clock.
            yield service_pb2.TrackRequest(
                frame=frame, clock_offset_ns=None if self._lossless else self._clock.offset_ns
            )
