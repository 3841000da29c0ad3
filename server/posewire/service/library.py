"""The objects that a server looks for: those given at start, and those in its folder, which replicas may share."""

import logging
import threading
from collections.abc import Iterable
from pathlib import Path

from grpc import StatusCode

from posewire.errors import InputError, LimitError, PosewireError
from posewire.objects import store
from posewire.objects.cache import named
from posewire.objects.model import ObjectModel
from posewire.objects.source import ObjectSource, find_meshes, read_object
from posewire.service.preparer import Preparer
from posewire.service.refusal import Refusal

log = logging.getLogger(__name__)

Stamp = tuple[int, int, int]


class Library:
    """Methods block, and may be called from any thread. `models` is replaced whole, never changed in place."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.models: tuple[ObjectModel, ...] = ()
        self._folder, self._limit = folder, limit
        self._given: dict[str, ObjectModel] = {}
        self._stored: dict[Path, tuple[Stamp, ObjectModel | None]] = {}
        self.preparer, self._lock = Preparer(), threading.Lock()

    def load(self, paths: Iterable[Path], units: str | None) -> None:
        for path in find_meshes(paths):
            source = read_object(path, units)
            try:
                self._given[source.name] = self._prepare(source)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
        self.refresh()

    def refresh(self) -> None:
        """Take up whatever has changed in the folder. A file that cannot be read is left as it is."""
        with self._lock:
            stamps = {path: stamp for path in self._folder.glob(f"*{store.SUFFIX}") if (stamp := _stamp(path))}
            self._stored = {path: entry for path, entry in self._stored.items() if stamps.get(path) == entry[0]}
            for path in stamps.keys() - self._stored.keys():
                try:
                    self._stored[path] = stamps[path], self._prepare(store.read_stored_object(path))
                except (PosewireError, OSError) as error:
                    self._stored[path] = stamps[path], None
                    log.error("Skipping %s: %s", path, error)
            self._publish()

    def add(self, source: ObjectSource) -> ObjectModel:
        self._check_room(source.name)
        model = self._prepare(source)
        with self._lock:
            self._check_room(source.name)
            try:
                path = store.write_object(self._folder, source)
            except OSError as error:
                raise PosewireError(
                    f"the library cannot be written ({error.strerror}); check the server's --library"
                ) from error
            self._given.pop(source.name, None)
            self._stored[path] = _stamp(path) or (0, 0, 0), model
            self._publish()
        return model

    def remove(self, name: str) -> None:
        with self._lock:
            path = store.object_path(self._folder, name)
            if self._given.pop(name, None) is None and not path.exists():
                raise Refusal(
                    StatusCode.NOT_FOUND, f"there is no object named {name[:100]!r}; see `posewire objects list`"
                )
            path.unlink(missing_ok=True)
            self._stored.pop(path, None)
            self._publish()

    def close(self) -> None:
        self.preparer.close()

    def _check_room(self, name: str) -> None:
        if len(self.models) >= self._limit and all(model.name != name for model in self.models):
            raise LimitError(f"the library holds {self._limit} objects; remove one or raise --max-objects")

    def _prepare(self, source: ObjectSource) -> ObjectModel:
        return named(self.preparer.prepare(source.files), source)

    def _publish(self) -> None:
        by_name = {model.name: model for _, model in self._stored.values() if model} | self._given
        if (models := tuple(by_name[name] for name in sorted(by_name))) != self.models:
            self.models = models


def _stamp(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
