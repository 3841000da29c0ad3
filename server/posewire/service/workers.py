"""Engines and the threads that drive them: in this process, or in several where its interpreter lock is the limit."""

import contextlib
import logging
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.managers import BaseManager
from typing import Any

from posewire.objects.model import ObjectModel
from posewire.service.config import Config
from posewire.service.engine import Engine, Job, Outcome
from posewire.service.logs import configure_logging
from posewire.service.processes import live_with_parent
from posewire_client.v1 import service_pb2

log = logging.getLogger(__name__)

GPU_THREADS_PER_CORE = 3  # they mostly wait for the GPU, and more of them make fuller batches


class _Manager(BaseManager):
    pass


_Manager.register("Engine", Engine)


def _start_process(config: Config) -> None:
    live_with_parent()
    configure_logging(config.log_format)


class Worker:
    """Its threads take feeds in turn, one frame each, which shares the CPU fairly and keeps every queue short."""

    def __init__(self, config: Config, box: ObjectModel) -> None:
        self.feeds = 0
        self._config, self._box = config, box
        self._manager: Any = None
        self._lock = threading.RLock()
        self._models: tuple[ObjectModel, ...] = ()
        self._start()
        threads = -(-config.thread_count // config.worker_count) * (
            GPU_THREADS_PER_CORE if self.provider == "cuda" else 1
        )
        self.live_threads = ThreadPoolExecutor(threads, "posewire-track")
        # Feeds that search in line take long over a frame, so they queue apart from live ones.
        self.offline_threads = ThreadPoolExecutor(max(1, threads // 2), "posewire-offline")

    def process(
        self, session_id: int, options: service_pb2.FeedOptions, job: Job, models: tuple[ObjectModel, ...]
    ) -> Outcome:
        engine = self._engine
        try:
            if models is not self._models:
                self._send_objects(models)
            return engine.process(session_id, options, job)
        except (EOFError, ConnectionError):
            with self._lock:
                if engine is self._engine:
                    log.error("A worker process died; restarting it, which resets its feeds")
                    self._start()
                self._send_objects(models)
            return self._engine.process(session_id, options, job)

    def end_session(self, session_id: int) -> None:
        with contextlib.suppress(RuntimeError):  # the server is stopping, which ends every session
            self.live_threads.submit(self._engine.end_session, session_id)

    def close(self) -> None:
        self.live_threads.shutdown()
        self.offline_threads.shutdown()
        (self._manager.shutdown if self._manager else self._engine.close)()

    def _start(self) -> None:
        if self._config.worker_count > 1:
            self._manager = _Manager(ctx=multiprocessing.get_context("spawn"))
            self._manager.start(_start_process, (self._config,))
        engine = self._manager.Engine(self._config) if self._manager else Engine(self._config)
        self.provider: str = engine.warm_up(self._box)
        self._engine, self._models = engine, ()

    def _send_objects(self, models: tuple[ObjectModel, ...]) -> None:
        with self._lock:
            new = {id(model): model for model in models if model not in self._models}
            self._engine.set_objects([id(model) for model in models], new)
            self._models = models
