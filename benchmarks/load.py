"""Load a local server with feeds of 640×480 RGB-D at 30 fps, each with a hand and three objects.

python benchmarks/load.py --feeds 1 --feeds 3 --feeds 12 [--subscribers 100] [-- SERVE OPTIONS]
"""

import asyncio
import json
import time
import urllib.request
from typing import Annotated

import grpc
import typer
from harness import LoadedFeed, Target, desk_frames, local_server

from posewire_client import Client
from posewire_client.v1.service_pb2 import SubscribeRequest

SETTLE_S = 8
WINDOW_S = 2  # the span of the server's own percentiles


async def measure(target: Target, feeds: list[LoadedFeed], subscribers: int, seconds: float) -> None:
    counts = [0] * subscribers

    async def listen(index: int) -> None:
        """Each has a connection of its own, and the first never reads."""
        async with grpc.aio.insecure_channel(target.address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
            call = channel.unary_stream("/posewire.v1.Posewire/Subscribe")(
                SubscribeRequest(feed="load0").SerializeToString()
            )
            if not index:
                await asyncio.Future()
            async for _ in call:
                counts[index] += 1

    listeners = [asyncio.create_task(listen(index)) for index in range(subscribers)]
    await asyncio.sleep(SETTLE_S + len(feeds))
    for feed in feeds:
        feed.take(1)
    counts[:], worst_ms, memory = [0] * subscribers, [], [target.memory_mb()]
    started, cpu = time.monotonic(), sum(target.process.cpu_times()[:2])
    while time.monotonic() - started < seconds:
        await asyncio.sleep(WINDOW_S)
        with await asyncio.to_thread(urllib.request.urlopen, target.url + "api/status") as response:
            worst_ms.append(max(feed["latency_ms"][-1] for feed in json.load(response)["feeds"]))
        memory.append(target.memory_mb())
    elapsed = time.monotonic() - started
    cores = (sum(target.process.cpu_times()[:2]) - cpu) / elapsed
    print(f"{len(feeds)} feeds: {cores:.2f} cores; {memory[0]:.0f} to {memory[-1]:.0f} MB, at most {max(memory):.0f}")
    windows = f"{sorted(worst_ms)[len(worst_ms) // 2]:.1f} ms in the median window, {max(worst_ms):.1f} ms in the worst"
    print(f"  the worst feed's p99 from arrival to send: {windows}")
    print(*(f"  {feed.take(elapsed)}" for feed in feeds), sep="\n")
    if subscribers:
        slowest = min(counts[1:]) / elapsed
        print(f"  {subscribers} subscribers, one never reading: the slowest of the others got {slowest:.1f}/s")
    for listener in listeners:
        listener.cancel()


def main(
    serve_options: Annotated[list[str] | None, typer.Argument()] = None,
    feeds: list[int] | None = None,
    subscribers: int = 0,
    seconds: float = 20,
    headset: Annotated[str | None, typer.Option(help="Encode as this device would, such as 'Quest 3'.")] = None,
) -> None:
    frames = desk_frames(headset)
    for count in feeds or [3]:
        with local_server(*serve_options or []) as target:
            print(f"ready after {target.start_s:.1f} s")
            clients = [Client(target.address) for _ in range(count)]
            running = [
                LoadedFeed(client, f"load{index}", frames, index / count) for index, client in enumerate(clients)
            ]
            asyncio.run(measure(target, running, subscribers, seconds))
            for feed, client in zip(running, clients):
                feed.stop()
                client.close()


if __name__ == "__main__":
    typer.run(main)
