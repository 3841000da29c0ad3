"""Rebuild a shipped network: python -m posewire.training NAME."""

import importlib
from pathlib import Path
from typing import Annotated

import torch
import typer

from posewire.inference.manifest import record_model
from posewire.training.trainer import export, train


def main(
    name: Annotated[str, typer.Argument(help="object_proposals, depth_hand_detector or depth_hand_joints")],
    out: Annotated[Path, typer.Option(help="The model folder to write to.")] = Path("models"),
    runs: Annotated[Path, typer.Option(help="Where samples and checkpoints are kept.")] = Path("runs"),
    rig: Annotated[list[Path] | None, typer.Option(help="A further skinned right hand; may be repeated.")] = None,
    seed: int = 0,
    threads: int | None = None,
) -> None:
    if threads:
        torch.set_num_threads(threads)
    task = getattr(importlib.import_module(f"posewire.training.{name}"), name.title().replace("_", ""))(rig or [])
    path = out / f"{name}.onnx"
    export(task, train(task, runs / name, seed), path)
    record_model(path, "Trained by Posewire on rendered data", "Apache-2.0", f"python -m posewire.training {name}")


if __name__ == "__main__":
    typer.run(main)
