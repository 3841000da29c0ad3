"""Seeded, resumable training on rendered samples, and export to ONNX."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import track

from posewire.compiled import Array
from posewire.errors import PosewireError
from posewire.inference.runtime import Network
from posewire.synthetic.hand_rig import load_rig

SHARD_SAMPLES = 1000
CHECKPOINT_STEPS = 250
EXPORT_TOLERANCE = 2e-3

Sample = dict[str, Array]
console = Console(stderr=True)


class Task(ABC):
    """What one network learns from."""

    samples: int
    steps: int
    batch = 32
    learning_rate = 4e-3
    any_size = True  # whether the exported network takes images of any size

    def __init__(self, rigs: Sequence[Path] = ()) -> None:
        self.rigs = [load_rig(), *map(load_rig, rigs)]

    @abstractmethod
    def network(self) -> torch.nn.Module: ...

    @abstractmethod
    def render(self, rng: np.random.Generator) -> Iterator[Sample]:
        """An endless run of samples, in a compact form to store."""

    @abstractmethod
    def example(self, sample: Sample, rng: np.random.Generator) -> tuple[Array, ...]:
        """The network's input and then its targets, freshly augmented."""

    @abstractmethod
    def loss(self, output: torch.Tensor, *targets: torch.Tensor) -> torch.Tensor: ...


def train(task: Task, run: Path, seed: int = 0) -> torch.nn.Module:
    """Render and train in the folder `run`, carrying on from whatever is already there."""
    shards = [_shard(task, run, seed, index) for index in _progress(-(-task.samples // SHARD_SAMPLES), "Rendering")]
    torch.manual_seed(seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = task.network().to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    first, checkpoint = 0, run / "checkpoint.pt"
    if checkpoint.exists():
        first, weights, moments = torch.load(checkpoint, map_location=device)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    half_precision = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    losses = []
    for step in _progress(task.steps, "Training", first):
        inputs, *targets = (
            tensor.to(device) for tensor in _batch(task, shards, np.random.default_rng([seed, 1, step]))
        )
        with torch.autocast(device.type, torch.bfloat16, enabled=half_precision):
            output = network(inputs.contiguous(memory_format=torch.channels_last))
        loss = task.loss(output.float(), *targets)
        optimiser.param_groups[0]["lr"] = task.learning_rate * _schedule(step / task.steps)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == task.steps:
            torch.save((step + 1, network.state_dict(), optimiser.state_dict()), run / "checkpoint.tmp")
            (run / "checkpoint.tmp").replace(checkpoint)
            console.print(f"step {step + 1}: loss {np.mean(losses[-CHECKPOINT_STEPS:]):.4f}")
    return network.cpu().eval()


def export(task: Task, network: torch.nn.Module, path: Path) -> None:
    """Write the ONNX file, having checked that ONNX Runtime gives what PyTorch gives."""
    rng = np.random.default_rng(0)
    image = torch.from_numpy(task.example(next(task.render(rng)), rng)[0][None])
    free = {0: "batch", 2: "height", 3: "width"} if task.any_size else {0: "batch"}
    draft = path.with_suffix(".tmp")
    with warnings.catch_warnings(action="ignore"):  # the tracing exporter is deprecated, but needs no more packages
        torch.onnx.export(
            network,
            (image,),
            draft,
            input_names=["image"],
            dynamic_axes={"image": free},
            opset_version=17,
            dynamo=False,
        )
    with torch.no_grad():
        difference = np.abs(Network(draft.read_bytes()).run(image.numpy())[0] - network(image).numpy()).max()
    if not difference < EXPORT_TOLERANCE:
        raise PosewireError(f"the exported network differs from PyTorch's by {difference:g}; try another PyTorch")
    draft.replace(path)


def _schedule(done: float) -> float:
    return min(done / 0.03 + 0.01, 0.5 + 0.5 * math.cos(math.pi * done))


def _progress(count: int, description: str, first: int = 0) -> Iterator[int]:
    yield from track(range(first, count), description, console=console, disable=not console.is_terminal)


def _shard(task: Task, run: Path, seed: int, index: int) -> Array:
    path = run / f"samples-{seed}-{index:04d}.npy"
    if not path.exists():
        samples = [s for _, s in zip(range(SHARD_SAMPLES), task.render(np.random.default_rng([seed, 0, index])))]
        layout = np.dtype([(name, value.dtype, value.shape) for name, value in samples[0].items()])
        run.mkdir(parents=True, exist_ok=True)
        np.save(run / "samples.tmp.npy", np.array([tuple(sample.values()) for sample in samples], layout))
        (run / "samples.tmp.npy").replace(path)
    return np.asarray(np.load(path, mmap_mode="r"))


def _batch(task: Task, shards: list[Array], rng: np.random.Generator) -> list[torch.Tensor]:
    records = [shards[rng.integers(len(shards))][rng.integers(SHARD_SAMPLES)] for _ in range(task.batch)]
    examples = [task.example({name: np.array(r[name]) for name in r.dtype.names}, rng) for r in records]
    return [torch.from_numpy(np.stack(column).astype(np.float32, copy=False)) for column in zip(*examples)]
