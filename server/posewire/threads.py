"""Background work that never keeps the program from exiting."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import TypeVar

Item = TypeVar("Item")


def in_daemon_thread(function: Callable[[], Item]) -> Future[Item]:
    result: Future[Item] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(function())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


def read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """Produce the next item on another thread while this one is being used."""
    ready: queue.Queue[list[Item]] = queue.Queue(1)

    def produce() -> None:
        try:
            for item in items:
                ready.put([item])
        finally:
            ready.put([])

    producer = in_daemon_thread(produce)
    while batch := ready.get():
        yield batch[0]
    producer.result()
