"""The objects that a server looks for: those given at start, and those in its folder, which replicas may share."""

import logging
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

from grpc import StatusCode

from posewire.errors import InputError, LimitError, PosewireError
from posewire.objects import store
from posewire.objects.cache import named
from posewire.objects.coordinates import Coordinates
from posewire.objects.model import ObjectModel
from posewire.objects.source import ObjectSource, find_meshes, read_object
from posewire.objects.trained import read_trained, trained_path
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
        self._trainings = WeakKeyDictionary[ObjectModel, Path]()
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
        if source.coordinates is None:
            source = replace(source, coordinates=self._stored_training(source))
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

    def _stored_training(self, source: ObjectSource) -> Coordinates | None:
        """Adding the same mesh again, from a machine that lacks its training, must not lose that."""
        try:
            old = store.read_stored_object(store.object_path(self._folder, source.name))
        except (PosewireError, OSError):
            return None
        return old.coordinates if old.files.content_digest() == source.files.content_digest() else None

    def _check_room(self, name: str) -> None:
        if len(self.models) >= self._limit and all(model.name != name for model in self.models):
            raise LimitError(f"the library holds {self._limit} objects; remove one or raise --max-objects")

    def _prepare(self, source: ObjectSource) -> ObjectModel:
        model = named(self.preparer.prepare(source.files), source)
        self._trainings[model] = trained_path(source.files)
        return model

    def _with_training(self, model: ObjectModel) -> ObjectModel:
        """Take up what `posewire objects train` has written on this machine since the object was added."""
        if model.found_in_color or (path := self._trainings.get(model)) is None:
            return model
        try:
            coordinates = read_trained(path)
        except (InputError, OSError) as error:
            del self._trainings[model]
            log.error("Skipping a training: %s", error)
            return model
        return replace(model, coordinates=coordinates) if coordinates else model

    def _publish(self) -> None:
        self._given = {name: self._with_training(model) for name, model in self._given.items()}
        self._stored = {path: (at, model and self._with_training(model)) for path, (at, model) in self._stored.items()}
        by_name = {model.name: model for _, model in self._stored.values() if model} | self._given
        if (models := tuple(by_name[name] for name in sorted(by_name))) != self.models:
            self.models = models


def _stamp(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
