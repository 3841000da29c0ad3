"""posewire publish, posewire subscribe and posewire feeds"""

import itertools
import logging
from collections.abc import Iterable
from typing import Annotated

import typer

from posewire.cli.options import (
    Bench,
    Capture,
    Extras,
    Feed,
    Hands,
    InputName,
    Remote,
    check_rate,
    progress,
    with_groups,
)
from posewire.logs import printable
from posewire_client.results import json_line

log = logging.getLogger(__name__)


@with_groups
def publish(
    name: InputName,
    remote: Remote,
    capture: Capture,
    hands: Hands,
    bench: Bench,
    feed: Feed = "default",
    fps: Annotated[float | None, typer.Option(help="By default, the input's own rate.")] = None,
    loop: Annotated[bool, typer.Option("--loop", help="Start a file again when it ends.")] = False,
    only: Annotated[
        list[str] | None, typer.Option("--object", help="Look for this object only; may be repeated.")
    ] = None,
    jpeg_quality: Annotated[int, typer.Option(min=1, max=100)] = 90,
) -> None:
    """Send a camera or a file to a server, as a live feed."""
    from posewire.sources.pacing import play
    from posewire.wire.frames import write_frame

    check_rate(fps)
    source, notices, sent = capture.open(name), set[str](), 0
    with remote.connect() as client:
        client.list_objects()  # returns once the server is warm, so that a short file is not over before then
        publisher = client.publish(
            feed, objects=only or None, max_hands=hands.count, hand_length_m=hands.hand_length, **bench.hints
        )
        for frame in progress(play(source, fps, loop), "Publishing", None if loop else source.count):
            publisher.send(write_frame(frame, jpeg_quality))
            sent += 1
            while poses := publisher.receive(0):
                log_new_notices(poses.notices, notices)
        publisher.flush()
        while poses := publisher.receive(0):
            log_new_notices(poses.notices, notices)
        log.info("Sent %d frames; %d more were dropped to keep up", sent - publisher.dropped, publisher.dropped)


@with_groups
def subscribe(
    remote: Remote,
    extras: Extras,
    feed: Feed = "default",
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many results.")] = None,
) -> None:
    """Print a feed's poses as JSON Lines."""
    with remote.connect() as client:
        live = [info.name for info in client.list_feeds() if info.has_publisher]
        subscription, notices = client.subscribe(feed, **extras.wanted), set[str]()
        if feed not in live:
            others = f"the live feeds are {', '.join(live)}" if live else "no feed is live"
            log.warning("Waiting for a publisher of the feed %r; %s", feed, others)
        for poses in itertools.islice(subscription, count):
            print(json_line(poses.message), flush=True)
            log_new_notices(poses.notices, notices)


@with_groups
def feeds(remote: Remote) -> None:
    """List a server's feeds, with their state and notices."""
    with remote.connect() as client:
        infos = client.list_feeds()
    for info in infos:
        state = "no publisher" if not info.has_publisher else "stalled" if info.stalled else "live"
        dropped = info.frames_dropped / max(1, info.frames_received + info.frames_unsent)
        figures = f"{info.results_per_second:.0f} results a second", f"{dropped:.0%} dropped"
        print(info.name, state, *figures, f"{info.subscribers} subscribers", *map(printable, info.notices), sep="\t")
    if not infos:
        log.info("The server has no feed; start one with `posewire publish INPUT`")


def log_new_notices(notices: Iterable[str], seen: set[str]) -> None:
    for notice in notices:
        if notice not in seen:
            seen.add(notice)
            log.warning("%s", notice)
