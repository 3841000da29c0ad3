import json
import os
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path

import cv2
import pytest

from posewire.inference.runtime import Runtime
from posewire.objects.cache import load_mesh
from posewire.synthetic import desk
from posewire.synthetic.export import ply_bytes
from posewire.wire.frames import write_frame
from posewire_client import Client
from support import SHARED, http_get, run_cli

cv2.setNumThreads(1)
collect_ignore = [] if any("image" in Path(argument).parts for argument in sys.argv) else ["image"]
# These never look at a clock. Under `make test` they run beside the others, and yield the processor to them.
UNTIMED = {"baselines", "cues", "decoding", "estimation", "hands", "headsets", "mesh_files", "outputs", "packaging"}
UNTIMED |= {"color_hands", "objects", "public_api", "real_data", "stored_formats", "training", "uncertainty"}
UNTIMED |= {"search", "verifier"}
TIMED_WORDS = ("background", "buffers", "server")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        is_timed = item.path.stem.removeprefix("test_") not in UNTIMED or any(word in item.name for word in TIMED_WORDS)
        item.add_marker(pytest.mark.xdist_group("timed" if is_timed else "untimed"))


def pytest_runtest_setup(item):
    if item.nodeid.endswith("@untimed") and hasattr(os, "setpriority"):
        os.setpriority(os.PRIO_PROCESS, 0, 19)


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep the tests out of the user's own library and cache."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def runtime():
    return Runtime(provider="cpu")


@pytest.fixture(scope="session")
def data():
    if not (SHARED / "data").is_dir():
        pytest.skip("the real captures are not beside the checkout")
    return SHARED / "data"


@pytest.fixture(scope="session")
def meshes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meshes")
    for name, solid in desk.things().items():
        (folder / f"{name}.ply").write_bytes(ply_bytes(solid.mesh))
    return folder


@pytest.fixture(scope="session")
def model(meshes):
    return cache(lambda name: load_mesh(meshes / f"{name}.ply", "m"))


@pytest.fixture(scope="session")
def shots():
    return list(desk.film(30))


@pytest.fixture(scope="session")
def messages(shots):
    return [write_frame(shot.frame) for shot in shots]


class ServerProcess:
    def __init__(self, library, *options, port=0, http_port=0, env=None):
        self.options, self.library, self.log = options, library, []
        command = [
            "serve",
            "--port",
            port,
            "--http-port",
            http_port,
            "--library",
            library,
            "--log-format",
            "json",
            *options,
        ]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "posewire", *map(str, command)], stderr=subprocess.PIPE, text=True, env=env
        )
        for line in self.process.stderr:
            self.log.append(line)
            if '"Ready"' in line:
                break
        else:
            raise AssertionError("".join(self.log))
        self.ready_at, ready = time.monotonic(), json.loads(line)
        self.address, self.url = ready["grpc"], ready["http"].rstrip("/")
        self.port, self.http_port = (int(text.rpartition(":")[2]) for text in (self.address, self.url))
        threading.Thread(target=lambda: self.log.extend(self.process.stderr), daemon=True).start()

    def client(self, **options):
        return Client(self.address, **options)

    def metric(self, name):
        lines = http_get(self.url + "/metrics")[1].splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith((name + " ", name + "{")))

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def server(tmp_path_factory, meshes):
    """Shared by the tests that leave it as they found it."""
    running = ServerProcess(tmp_path_factory.mktemp("library"), "--objects", meshes, "--units", "m")
    yield running
    running.kill()
    assert [json.loads(line).get("exception") for line in running.log if "Traceback" in line] == []


@pytest.fixture
def start_server(tmp_path):
    started = []

    def start(*options, like=None, **more):
        if like:
            started.append(ServerProcess(like.library, *like.options, port=like.port, http_port=like.http_port))
        else:
            started.append(ServerProcess(tmp_path / "library", *options, **more))
        return started[-1]

    yield start
    for running in started:
        running.kill()


@pytest.fixture(scope="session")
def credentials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("credentials")
    run_cli("credentials", "--out", folder)
    run_cli(
        "credentials",
        "--out",
        folder,
        "--add-token",
        "lab",
        "--scope",
        "publish",
        "--scope",
        "preview",
        "--feed",
        "lab-*",
    )
    return folder


@pytest.fixture(scope="session")
def locked_server(tmp_path_factory, credentials):
    running = ServerProcess(tmp_path_factory.mktemp("library"), "--config", credentials / "posewire.toml")
    yield running
    running.kill()
