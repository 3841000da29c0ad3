"""The blocking client."""

import secrets
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from posewire_client.connection import Connection
from posewire_client.publisher import Publisher, choose_objects
from posewire_client.streams import ResultStream, Subscription
from posewire_client.v1 import frame_pb2, poses_pb2, service_pb2

DEFAULT_SERVER = "127.0.0.1:50051"
PREPARATION_TIMEOUT_S = 600.0


class Client:
    """Streams reconnect by themselves; other calls give up after `timeout_s` without a server.

    `ca`, `cert` and `key` are PEM files and imply `tls`. `clock` is the one that frames are stamped with.
    """

    def __init__(
        self,
        server: str = DEFAULT_SERVER,
        *,
        token: str | None = None,
        tls: bool = False,
        ca: str | Path | None = None,
        cert: str | Path | None = None,
        key: str | Path | None = None,
        clock: Callable[[], int] = time.time_ns,
        timeout_s: float = 5.0,
    ) -> None:
        self._connection = Connection(server, token, tls, ca, cert, key, clock, timeout_s)
        self._streams: weakref.WeakSet[ResultStream] = weakref.WeakSet()

    def subscribe(self, feed: str, *, openxr: bool = False, mesh: bool = False, searches: bool = False) -> Subscription:
        detail = poses_pb2.Detail(openxr_joints=openxr, hand_mesh=mesh, searches=searches)
        self._streams.add(
            stream := Subscription(self._connection, service_pb2.SubscribeRequest(feed=feed, detail=detail))
        )
        return stream

    def publish(
        self,
        feed: str,
        *,
        objects: Sequence[str] | None = None,
        max_hands: int | None = None,
        hand_length_m: float | None = None,
        every_frame: bool = False,
        stills: bool = False,
        openxr: bool = False,
        mesh: bool = False,
        searches: bool = False,
        copies: Mapping[str, int] | None = None,
        workspace: Sequence[float] = (),
        key: str | None = None,
    ) -> Publisher:
        """`objects` names those to look for: None for the whole library. See FeedOptions for the rest."""
        options = service_pb2.FeedOptions(
            feed=feed,
            max_hands=max_hands,
            hand_length_m=hand_length_m,
            every_frame=every_frame,
            stills=stills,
            detail=poses_pb2.Detail(openxr_joints=openxr, hand_mesh=mesh, searches=searches),
            copies=[service_pb2.ObjectCount(name=name, count=count) for name, count in (copies or {}).items()],
            workspace=workspace,
            publisher_key=key or secrets.token_urlsafe(16),
        )
        choose_objects(options, objects)
        self._streams.add(stream := Publisher(self._connection, options))
        return stream

    def list_feeds(self) -> list[service_pb2.FeedInfo]:
        return list(
            self._connection.call("ListFeeds", service_pb2.ListFeedsRequest(), service_pb2.ListFeedsResponse).feeds
        )

    def add_object(
        self,
        name: str,
        filename: str,
        data: bytes,
        *,
        units: str | None = None,
        companions: Mapping[str, bytes] | None = None,
        symmetry_turns: Sequence[frame_pb2.Pose] = (),
        symmetry_axes: Sequence[service_pb2.SymmetryAxis] = (),
        printed_width_m: float | None = None,
        trained: bytes = b"",
    ) -> service_pb2.ObjectInfo:
        """`units` is m, cm, mm or in. `companions` are the materials and textures that the mesh refers to.

        A picture or a marker takes `printed_width_m`. `trained` is the file that `posewire objects train` wrote.
        """
        if (
            unit_name := f"UNITS_{(units or 'unspecified').upper()}"
        ) not in service_pb2.Units.DESCRIPTOR.values_by_name:
            raise ValueError(f"units is {units!r}; give m, cm, mm or in")
        request = service_pb2.AddObjectRequest(
            name=name,
            filename=filename,
            data=data,
            companions=companions,
            units=unit_name,
            symmetry_turns=symmetry_turns,
            symmetry_axes=symmetry_axes,
            printed_width_m=printed_width_m,
            trained=trained,
        )
        return self._connection.call("AddObject", request, service_pb2.ObjectInfo, PREPARATION_TIMEOUT_S)

    def list_objects(self) -> list[service_pb2.ObjectInfo]:
        request = service_pb2.ListObjectsRequest()
        return list(
            self._connection.call(
                "ListObjects", request, service_pb2.ListObjectsResponse, PREPARATION_TIMEOUT_S
            ).objects
        )

    def remove_object(self, name: str) -> None:
        request = service_pb2.RemoveObjectRequest(name=name)
        self._connection.call("RemoveObject", request, service_pb2.RemoveObjectResponse, PREPARATION_TIMEOUT_S)

    def round_trip_s(self) -> float:
        """Raises ServerError unless the server can be reached and accepts the credentials."""
        return self._connection.measure_clock().round_trip_s

    def close(self) -> None:
        for stream in list(self._streams):
            stream.close()
        self._connection.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
