"""Seeded, resumable training on rendered samples."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch.utils.data import DataLoader

from posewire.compiled import Array
from posewire.threads import cores

SHARD_SAMPLES = 500
CHECKPOINT_STEPS = 250

Sample = dict[str, Array]
console = Console(stderr=True)


class Task(ABC):
    """What one network learns from."""

    samples: int
    steps: int
    batch = 32
    learning_rate = 4e-3
    max_gradient = 0.0  # its norm, if that is limited
    credit = ""  # for any weights that it starts from, or real pictures
    quantised = False  # whether the CPU gets an int8 copy
    inputs = 1  # how many of an example's arrays the network takes
    free_axes: tuple[int, ...] = (0, 2, 3)  # of the exported network's image

    @abstractmethod
    def network(self) -> torch.nn.Module: ...

    @abstractmethod
    def render(self, rng: np.random.Generator) -> Iterator[Sample]:
        """An endless run of samples, in a compact form to store."""

    @abstractmethod
    def batches(self, shards: Shards, seed: int, steps: range, device: torch.device) -> Iterator[list[torch.Tensor]]:
        """For each step, the network's inputs and then its targets, freshly augmented."""

    @abstractmethod
    def images(self) -> Iterator[Array]:
        """An endless run of inputs for the exported network, in batches of one."""

    def predict(self, network: torch.nn.Module, *inputs: torch.Tensor) -> torch.Tensor:
        return network(*inputs)

    @abstractmethod
    def loss(self, output: torch.Tensor, *targets: torch.Tensor) -> torch.Tensor: ...


class ExampleTask(Task):
    """A task whose samples are augmented one at a time, on the CPU."""

    @abstractmethod
    def example(self, sample: Sample, rng: np.random.Generator) -> tuple[Array, ...]:
        """One row of a batch."""

    def combine(self, batch: list[torch.Tensor], rng: np.random.Generator) -> list[torch.Tensor]:
        """Any augmentation that is quicker for a whole batch, on the device."""
        return batch

    def batches(self, shards: Shards, seed: int, steps: range, device: torch.device) -> Iterator[list[torch.Tensor]]:
        next(self.images())  # compiles the kernels once, and not in every worker
        on_gpu = device.type == "cuda"
        made = _in_workers(partial(_batch, self, shards, seed), steps, (cores() - 1) * on_gpu, pin_memory=on_gpu)
        for step, batch in zip(steps, made):
            yield self.combine([t.to(device, non_blocking=True) for t in batch], np.random.default_rng([seed, 2, step]))

    def images(self) -> Iterator[Array]:
        rng = np.random.default_rng(0)
        for sample in self.render(rng):
            batch = [torch.from_numpy(np.array([array])) for array in self.example(sample, rng)]
            yield self.combine(batch, rng)[0].numpy()


@dataclass
class Shards:
    """Stored samples. Each worker maps the files for itself."""

    paths: list[Path]

    @cached_property
    def mapped(self) -> list[Array]:
        return [np.asarray(np.load(path, mmap_mode="r")) for path in self.paths]

    def random(self, rng: np.random.Generator) -> Sample:
        record = self.mapped[rng.integers(len(self.paths))][rng.integers(SHARD_SAMPLES)]
        return {name: np.array(record[name]) for name in record.dtype.names}


def train(task: Task, run: Path, seed: int = 0) -> torch.nn.Module:
    """Render and train in the folder `run`, carrying on from whatever is already there."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    shards = Shards(_render(task, run, seed))
    torch.manual_seed(seed)
    network = task.network().to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW([p for p in network.parameters() if p.requires_grad], weight_decay=0.02, fused=True)
    first, checkpoint = 0, run / "checkpoint.pt"
    if checkpoint.exists():
        first, weights, moments = torch.load(checkpoint, map_location=device)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    on_gpu, losses = device.type == "cuda", []
    steps = range(first, task.steps)
    for step, batch in zip(steps, _progress(task.batches(shards, seed, steps, device), "Training", len(steps))):
        with torch.autocast(device.type, torch.bfloat16, enabled=on_gpu or torch.cpu._is_avx512_bf16_supported()):
            output = task.predict(network, *batch[: task.inputs])
        loss = task.loss(output.float(), *(target.float() for target in batch[task.inputs :]))
        network.zero_grad()
        loss.backward()
        if task.max_gradient:
            torch.nn.utils.clip_grad_norm_(network.parameters(), task.max_gradient)
        optimiser.param_groups[0]["lr"] = task.learning_rate * _schedule(step / task.steps)
        optimiser.step()
        losses.append(loss.detach())
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == task.steps:
            torch.save((step + 1, network.state_dict(), optimiser.state_dict()), run / "checkpoint.tmp")
            (run / "checkpoint.tmp").replace(checkpoint)
            console.print(f"step {step + 1} of {task.steps}: loss {torch.stack(losses).mean():.4f}")
            losses.clear()
    return network.cpu().eval()


def _schedule(done: float) -> float:
    return min(done / 0.03 + 0.01, 0.5 + 0.5 * math.cos(math.pi * done))


def _progress(items: Iterable[Any], description: str, total: int) -> Iterable[Any]:
    return track(items, description, total, console=console, disable=not console.is_terminal)


def _in_workers(job: Callable[[int], Any], numbers: Sequence[int], workers: int, **options: bool) -> Iterable[Any]:
    """Results come in order and each job is seeded by its number, so they do not depend on the number of workers."""
    _use_one_thread(0)
    return DataLoader(
        numbers,
        batch_size=None,
        collate_fn=job,
        num_workers=workers * (workers > 1),
        worker_init_fn=_use_one_thread,
        **options,
    )


def _use_one_thread(_worker: int) -> None:
    cv2.setNumThreads(0)


def _render(task: Task, run: Path, seed: int) -> list[Path]:
    paths = [run / f"samples-{seed}-{index:04d}.npy" for index in range(-(-task.samples // SHARD_SAMPLES))]
    missing = [index for index, path in enumerate(paths) if not path.exists()]
    run.mkdir(parents=True, exist_ok=True)
    next(task.render(np.random.default_rng(0)))  # compiles the kernels once, and not in every worker
    shards = _in_workers(partial(_write_shard, task, paths, seed, SHARD_SAMPLES), missing, min(cores(), len(missing)))
    for _ in _progress(shards, "Rendering", len(missing)):
        pass
    return paths


def _write_shard(task: Task, paths: list[Path], seed: int, count: int, index: int) -> None:
    samples = list(islice(task.render(np.random.default_rng([seed, 0, index])), count))
    draft = paths[index].with_name(f"{os.getpid()}.tmp.npy")
    np.save(draft, as_records(samples))
    draft.replace(paths[index])


def as_records(samples: Sequence[Sample]) -> Array:
    layout = np.dtype([(name, value.dtype, value.shape) for name, value in samples[0].items()])
    return np.array([tuple(sample.values()) for sample in samples], layout)


def _batch(task: ExampleTask, shards: Shards, seed: int, step: int) -> list[torch.Tensor]:
    rng = np.random.default_rng([seed, 1, step])
    examples = [task.example(shards.random(rng), rng) for _ in range(task.batch)]
    return [torch.from_numpy(np.stack(column)) for column in zip(*examples)]
