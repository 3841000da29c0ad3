"""The manifest of a model folder: each file's source, licence and checksum."""

import hashlib
import json
from importlib.resources import files
from pathlib import Path

from posewire.errors import InputError

SHIPPED_MODELS = Path(str(files("posewire_models")))
MANIFEST = "manifest.json"
MANIFEST_VERSION = 1


def read_model(folder: Path, name: str) -> bytes:
    """The file's bytes, checked against the folder's manifest if that lists it."""
    path = folder / name
    if not path.is_file():
        raise InputError(f"{path} is missing; point --models at a folder that has it, or leave the option out")
    data = path.read_bytes()
    entry = _entries(folder).get(name)
    if entry is not None and entry.get("sha256") != hashlib.sha256(data).hexdigest():
        raise InputError(f"{path} does not match the sha256 in {MANIFEST}; restore the file or update the manifest")
    return data


def record_model(path: Path, source: str, licence: str, recipe: str) -> None:
    entries = _entries(path.parent)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    entries[path.name] = {"source": source, "licence": licence, "recipe": recipe, "sha256": digest}
    manifest = {"format_version": MANIFEST_VERSION, "models": dict(sorted(entries.items()))}
    (path.parent / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


def _entries(folder: Path) -> dict[str, dict[str, str]]:
    path = folder / MANIFEST
    try:
        return dict(json.loads(path.read_bytes())["models"]) if path.exists() else {}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a model manifest; restore it or delete it") from error
