"""A local server under churn or bad input, beside one healthy feed.

python benchmarks/endurance.py churn [--minutes 30 --connects 1000]
python benchmarks/endurance.py malformed [--count 10000]
"""

import collections
import importlib
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import psutil
import typer
from harness import LoadedFeed, Target, desk_frames, local_server

from posewire_client import Client, ServerError

app = typer.Typer()
MEMORY_CAP_BYTES = 6 << 30  # of address space, most of which threads and libraries reserve and never touch


def state(target: Target) -> str:
    with urllib.request.urlopen(target.url + "metrics") as response:
        series = sum(not line.startswith(b"#") for line in response)
    with Client(target.address) as client:
        feeds = len(client.list_feeds())
    return f"{target.memory_mb():.0f} MB, {target.process.num_threads()} threads, {feeds} feeds, {series} metric series"


@app.command()
def churn(minutes: float = 30, connects: int = 1000) -> None:
    """Clients that publish a few frames under new names, subscribe, and drop their connections mid-call."""
    frames = desk_frames()
    with local_server() as target, Client(target.address) as steady:
        healthy, started = LoadedFeed(steady, "healthy", frames), time.monotonic()
        for number in range(1, connects + 1):
            with Client(target.address) as client:
                client.subscribe(f"churn{number}")
                publisher = client.publish(f"churn{number}")
                for frame in frames[:3]:
                    publisher.track(frame)
                publisher.send(frames[3])
            time.sleep(max(0.0, started + 60 * minutes * number / connects - time.monotonic()))
            if number % (connects // 10) == 0:
                time.sleep(0.3)
                print(f"{number} connects: {state(target)}; healthy feed {healthy.take(6 * minutes)}", flush=True)
        healthy.stop()


@app.command()
def malformed(count: int = 10_000, seed: int = 0) -> None:
    """Each is a known fault from the tests with a few more bytes scrambled; one in five is a mesh."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    faults, rng, codes = importlib.import_module("malformed"), np.random.default_rng(seed), collections.Counter[str]()
    with local_server() as target, Client(target.address) as client:
        target.process.rlimit(psutil.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
        healthy, slowest = LoadedFeed(client, "healthy", desk_frames()), 0.0
        time.sleep(10)
        print(f"before: {state(target)}; healthy feed {healthy.take(10)}")
        started = time.monotonic()
        for number in range(count):
            sent = time.monotonic()
            try:
                if number % 5:
                    frame = faults.small_frame()
                    frame.depth.data = faults.scrambled(frame.depth.data, rng)
                    faults.FRAME_FAULTS[rng.integers(len(faults.FRAME_FAULTS))][1](frame)
                    client.publish(f"bad{number}").track(frame)
                else:
                    filename, data, _ = faults.MESH_FAULTS[rng.integers(len(faults.MESH_FAULTS))]
                    client.add_object("bad", filename, data and faults.scrambled(data, rng, rng.integers(3)), units="m")
                    client.remove_object("bad")
                codes["accepted"] += 1
            except ServerError as error:
                codes[error.code.name] += 1
            slowest = max(slowest, time.monotonic() - sent)
        print(f"{dict(codes)}; the slowest answer took {slowest:.1f} s")
        print(f"during: healthy feed {healthy.take(time.monotonic() - started)}\nafter: {state(target)}")
        healthy.stop()


if __name__ == "__main__":
    app()
