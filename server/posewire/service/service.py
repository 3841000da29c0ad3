"""The calls of the protocol and their rules, whichever door they come through."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from google.protobuf.message import DecodeError, Message
from grpc import StatusCode

from posewire.errors import InputError, LimitError, PosewireError
from posewire.service.access import Access, Grant, Scope
from posewire.service.config import Config
from posewire.service.engine import tracker_settings
from posewire.service.feeds import Feed, Mailbox
from posewire.service.library import Library
from posewire.service.metrics import Metrics
from posewire.service.object_messages import object_info, object_source
from posewire.service.publication import Publication, Send
from posewire.service.refusal import Refusal, status_of
from posewire.service.workers import Worker
from posewire_client.connection import FEED_NAME
from posewire_client.v1 import service_pb2 as pb

log = logging.getLogger(__name__)

MAX_FRAME_BYTES = 48 << 20
FIRST_REQUEST_S = 10.0
MAX_PENDING_UPLOADS = 4

Request = TypeVar("Request", bound=Message)
Requests = AsyncIterator[bytes]


def parse(kind: type[Request], data: bytes) -> Request:
    try:
        return kind.FromString(data)
    except DecodeError as error:
        raise InputError(f"the request is not a {kind.DESCRIPTOR.full_name} message") from error


async def first(kind: type[Request], requests: Requests, timeout_s: float | None = FIRST_REQUEST_S) -> Request:
    try:
        async with asyncio.timeout(timeout_s):
            data = await anext(requests)
    except (TimeoutError, StopAsyncIteration) as error:
        raise InputError(f"the call must start with a {kind.DESCRIPTOR.name}") from error
    return parse(kind, data)


class Service:
    """Each call gets the caller's grant before its request is read, so a stranger's bytes are never held."""

    def __init__(self, config: Config) -> None:
        self.config, self.access = config, Access(config.tokens, config.previews)
        self.library = Library(config.library_folder, config.max_objects)
        self.feeds: dict[str, Feed] = {}
        self.workers: list[Worker] = []
        self.warm, self.draining = asyncio.Event(), False
        self.metrics = Metrics(self.feeds.values)
        self.metrics.ready.set_function(lambda: self.ready)
        self.metrics.objects.set_function(lambda: len(self.library.models))
        self.metrics.feed_limit.set(config.feed_limit)
        self._uploads, self._pending_uploads = ThreadPoolExecutor(1, "posewire-upload"), 0

    @property
    def ready(self) -> bool:
        return self.warm.is_set() and not self.draining

    def refused(self, error: PosewireError) -> tuple[StatusCode, str]:
        code, message = status_of(error)
        self.metrics.refusals.labels(code.name).inc()
        return code, message

    def drain(self) -> None:
        """End every stream in a way that makes its client reconnect, to another replica if there is one."""
        self.draining = True
        for feed in self.feeds.values():
            for mailbox in feed.mailboxes:
                mailbox.end(Refusal(StatusCode.UNAVAILABLE, "the server is shutting down"))

    async def track(self, grant: Grant, requests: Requests, send: Send, routed_as: str | None = None) -> None:
        grant.require(Scope.PUBLISH)
        opening = await first(pb.TrackRequest, requests := _limited(requests))
        options = pb.FeedOptions.FromString(opening.options.SerializeToString())  # a copy that holds no frame
        await self._admit(grant, Scope.PUBLISH, options.feed, routed_as, "options.feed")
        tracker_settings(options)
        if len(options.objects) > self.config.max_objects:
            raise InputError(f"options.objects names more than {self.config.max_objects} objects")
        feed = self._claim(options)
        worker = min(self.workers, key=lambda worker: worker.feeds)
        feed.publisher = publication = Publication(feed, options, worker, self.library, self.metrics)
        feed.mailboxes.add(publication.mailbox)
        worker.feeds += 1
        log.info("Publisher joined", extra={"fields": {"feed": feed.name, "token": grant.name}})
        try:
            await publication.run(_track_requests(opening, requests), send)
        finally:
            worker.feeds -= 1
            if feed.publisher is publication:
                feed.publisher = None
                feed.lose_all_tracks()
                log.info("Publisher left", extra={"fields": {"feed": feed.name, "frames": feed.received}})
            self._leave(feed, publication.mailbox)

    async def subscribe(self, grant: Grant, requests: Requests, send: Send, routed_as: str | None = None) -> None:
        grant.require(Scope.SUBSCRIBE)
        request = await first(pb.SubscribeRequest, requests)
        await self._admit(grant, Scope.SUBSCRIBE, request.feed, routed_as, "feed")
        if sum(feed.subscribers for feed in self.feeds.values()) >= self.config.max_subscribers:
            raise LimitError(f"the server has {self.config.max_subscribers} subscribers; raise --max-subscribers")
        feed = self.feeds.setdefault(request.feed, Feed(request.feed))
        feed.mailboxes.add(
            mailbox := Mailbox((request.detail.openxr_joints, request.detail.hand_mesh), is_subscriber=True)
        )
        try:
            async for result in mailbox:
                await send(result)
        finally:
            self._leave(feed, mailbox)

    async def list_feeds(self, grant: Grant, requests: Requests) -> pb.ListFeedsResponse:
        await first(pb.ListFeedsRequest, requests)
        response = pb.ListFeedsResponse()
        for name, feed in sorted(self.feeds.items()):
            if grant.sees(name):
                counts = {
                    "subscribers": feed.subscribers,
                    "frames_received": feed.received,
                    "frames_dropped": feed.dropped,
                }
                response.feeds.add(name=name, has_publisher=feed.publisher is not None, **counts)
        return response

    async def add_object(self, grant: Grant, requests: Requests) -> pb.ObjectInfo:
        grant.require(Scope.ADMINISTER)
        if self._pending_uploads >= MAX_PENDING_UPLOADS:
            raise LimitError(f"{MAX_PENDING_UPLOADS} objects are already being added; wait for them")
        self._pending_uploads += 1
        try:
            request = await first(pb.AddObjectRequest, requests, timeout_s=None)
            await self.warm.wait()
            model = await asyncio.wrap_future(self._uploads.submit(lambda: self.library.add(object_source(request))))
        finally:
            self._pending_uploads -= 1
        log.info("Object added", extra={"fields": {"object": model.name, "token": grant.name}})
        return object_info(model)

    async def list_objects(self, grant: Grant, requests: Requests) -> pb.ListObjectsResponse:
        await first(pb.ListObjectsRequest, requests)
        await self.warm.wait()
        return pb.ListObjectsResponse(objects=map(object_info, self.library.models))

    async def remove_object(self, grant: Grant, requests: Requests) -> pb.RemoveObjectResponse:
        grant.require(Scope.ADMINISTER)
        request = await first(pb.RemoveObjectRequest, requests)
        await self.warm.wait()
        await asyncio.to_thread(self.library.remove, request.name)
        log.info("Object removed", extra={"fields": {"object": request.name, "token": grant.name}})
        return pb.RemoveObjectResponse()

    async def get_time(self, grant: Grant, requests: Requests) -> pb.GetTimeResponse:
        await first(pb.GetTimeRequest, requests)
        return pb.GetTimeResponse(server_time_ns=time.time_ns())

    async def _admit(self, grant: Grant, scope: Scope, name: str, routed_as: str | None, field: str) -> None:
        if not FEED_NAME.fullmatch(name):
            raise InputError(f"{field} must be 1 to 64 of A-Z a-z 0-9 . _ -")
        if routed_as not in (None, name):
            raise InputError(f"{field} differs from the metadata x-posewire-feed, which would split the feed")
        grant.require(scope, name)
        await self.warm.wait()
        if self.draining:
            raise Refusal(StatusCode.UNAVAILABLE, "the server is shutting down")

    def _claim(self, options: pb.FeedOptions) -> Feed:
        feed = self.feeds.get(options.feed)
        if feed is not None and feed.publisher is not None:
            if not feed.publisher.yields_to(options.publisher_key):
                raise Refusal(StatusCode.ALREADY_EXISTS, f"the feed {feed.name} has a publisher; choose another name")
            feed.publisher.stop(Refusal(StatusCode.ABORTED, "the feed's owner has connected again"))
            feed.lose_all_tracks()
        elif sum(other.publisher is not None for other in self.feeds.values()) >= self.config.feed_limit:
            raise LimitError(f"the server has {self.config.feed_limit} feeds; add a replica or raise --max-feeds")
        return self.feeds.setdefault(options.feed, feed or Feed(options.feed))

    def _leave(self, feed: Feed, mailbox: Mailbox) -> None:
        feed.mailboxes.discard(mailbox)
        if not feed.mailboxes and self.feeds.get(feed.name) is feed:
            del self.feeds[feed.name]


async def _limited(requests: Requests) -> Requests:
    async for data in requests:
        if len(data) > MAX_FRAME_BYTES:
            raise LimitError(f"the frame has more than {MAX_FRAME_BYTES >> 20} MiB; compress it or scale it down")
        yield data


async def _track_requests(opening: pb.TrackRequest, rest: Requests) -> AsyncIterator[pb.TrackRequest]:
    yield opening
    async for data in rest:
        yield parse(pb.TrackRequest, data)
