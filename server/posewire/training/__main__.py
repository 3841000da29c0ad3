"""Rebuild a shipped network: python -m posewire.training NAME."""

import importlib
from pathlib import Path
from typing import Annotated

import torch
import typer

from posewire.inference.manifest import record_model
from posewire.training.coordinate_base import CoordinateBase
from posewire.training.export import export, quantise
from posewire.training.hand_samples import HandTask
from posewire.training.stock import PortraitTask
from posewire.training.trainer import Task, train

NAMES = (
    "object_proposals",
    "object_alignment",
    "coordinate_base",
    "depth_hand_detector",
    "depth_hand_joints",
    "hand_detector",
    "hand_tracker",
)


def task_named(name: str, rigs: list[Path], skins: list[Path], albums: list[Path]) -> Task:
    kind = getattr(importlib.import_module(f"posewire.training.{name}"), name.title().replace("_", ""))
    if issubclass(kind, PortraitTask):
        return kind(rigs, skins, albums)
    return kind(rigs) if issubclass(kind, HandTask) else kind()


def write_files(name: str, task: Task, network: torch.nn.Module, out: Path) -> None:
    files = task.files(network) if isinstance(task, CoordinateBase) else {f"{name}.onnx": export(task, network)}
    if task.quantised:
        files[f"{name}.int8.onnx"] = quantise(task, network)
    for filename, data in files.items():
        (out / filename).write_bytes(data)
        source = "Trained by Posewire on rendered data" + task.credit
        record_model(out / filename, source, "Apache-2.0", f"python -m posewire.training {name}")


def main(
    name: Annotated[str, typer.Argument(help=", ".join(NAMES))],
    out: Annotated[Path, typer.Option(help="The model folder to write to.", exists=True)] = Path("models"),
    runs: Annotated[Path, typer.Option(help="Where samples and checkpoints are kept.")] = Path("runs"),
    rig: Annotated[list[Path] | None, typer.Option(help="A further skinned right hand; may be repeated.")] = None,
    skin: Annotated[list[Path] | None, typer.Option(help="A texture for those hands; may be repeated.")] = None,
    albums: Annotated[Path | None, typer.Option(help="A folder of real pictures, packed by `album`.")] = None,
    seed: int = 0,
    threads: int | None = None,
) -> None:
    if name not in NAMES:
        raise typer.BadParameter(f"give one of {', '.join(NAMES)}")
    if threads:
        torch.set_num_threads(threads)
    task = task_named(name, rig or [], skin or [], sorted(albums.glob("*.npz")) if albums else [])
    write_files(name, task, train(task, runs / name, seed), out)


if __name__ == "__main__":
    typer.run(main)
