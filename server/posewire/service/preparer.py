"""Meshes are parsed in another process, where a huge or broken one cannot stall the feeds or exhaust their memory."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from posewire.errors import InputError
from posewire.geometry.mesh_files import MeshFiles
from posewire.objects.cache import prepare_and_cache, read_cached
from posewire.objects.model import ObjectModel
from posewire.service.processes import live_with_parent

MEMORY_LIMIT_BYTES = 6 << 30  # of address space
TIME_LIMIT_S = 180.0
IDLE_S = 3.0


class Preparer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pool: ProcessPoolExecutor | None = None
        self._idle_timer: threading.Timer | None = None

    def prepare(self, files: MeshFiles) -> ObjectModel:
        if cached := read_cached(files):
            return cached
        with self._lock:
            if self._idle_timer:
                self._idle_timer.cancel()
            self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _confine)
            try:
                return self._pool.submit(prepare_and_cache, files).result(TIME_LIMIT_S)
            except (BrokenProcessPool, MemoryError, TimeoutError) as error:
                self.close()
                raise InputError("data needs too much memory or time to read; simplify the mesh") from error
            finally:
                self._idle_timer = threading.Timer(IDLE_S, self._close_if_idle)
                self._idle_timer.daemon = True
                self._idle_timer.start()

    def _close_if_idle(self) -> None:
        with self._lock:
            self.close()

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            for process in list((pool._processes or {}).values()):
                process.kill()
            pool.shutdown(cancel_futures=True)


def _confine() -> None:
    live_with_parent()
    if sys.platform == "linux":
        import resource

        os.nice(10)
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        limit = MEMORY_LIMIT_BYTES if hard == resource.RLIM_INFINITY else min(hard, MEMORY_LIMIT_BYTES)
        resource.setrlimit(resource.RLIMIT_AS, (limit, hard))
