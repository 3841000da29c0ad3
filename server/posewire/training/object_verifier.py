"""Teaching the verifier: python -m posewire.training.object_verifier.

Each round searches new frames with the last round's weights, so that its examples are the mistakes still being made.
"""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer

from posewire.compiled import Array
from posewire.evaluation.objects import label_pose
from posewire.frames.views import Views
from posewire.geometry.capsules import NO_CAPSULES
from posewire.geometry.mesh import Mesh
from posewire.geometry.rigid import rigid
from posewire.inference.manifest import record_model
from posewire.inference.runtime import Runtime
from posewire.objects.cache import load_mesh
from posewire.objects.detect.proposals import InstanceProposer
from posewire.objects.model import ObjectModel
from posewire.objects.prepare.mesh import prepare_object
from posewire.objects.verifier.network import FILE, Verifier, Weights
from posewire.sources.bop import read_by_id, read_scene
from posewire.training.pose_labels import Truth
from posewire.training.trainer import console
from posewire.training.verifier_examples import Truths, examples_from, truths_of
from posewire.training.verifier_network import Examples, VerifierNetwork, averaged, fit
from posewire.training.workplaces import Workplaces, random_mesh

MESHES = 260
ROUNDS = ((120, 700), (300, 1500), (400, 3000), (1000, 10_000))  # rendered frames, and training steps
MEMBERS = {"screen": 1, "find": 6, "follow": 1}  # the other two run too often for more
ABSENT = 5  # meshes sought in vain in each frame
REAL_FRAMES, REAL_ABSENT = 12, 12  # of each scene in each round, and in each of those frames
WITHOUT_COLOR = 0.15

Case = tuple[Views, Array, Truths, Sequence[ObjectModel]]  # with the hands' capsules, and the absent meshes


def rendered_cases(rng: np.random.Generator, stock: Sequence[tuple[Mesh, ObjectModel]]) -> Iterator[Case]:
    workplaces = Workplaces(rng)
    while True:
        order, count = rng.permutation(len(stock)), rng.integers(1, 6)
        shown = [stock[i] for i in (*order[:count], *[order[0]] * rng.choice([0, 0, 0, 1, 3]))]
        shot, absent = workplaces.shoot([mesh for mesh, _ in shown]), [stock[i][1] for i in order[count:][:ABSENT]]
        views = Views(shot.frame.without(color=rng.random() < WITHOUT_COLOR))
        yield views, shot.hands, truths_of(shot, [model for _, model in shown]), absent


def real_cases(rng: np.random.Generator, scene: Path, others: Sequence[ObjectModel]) -> Iterator[Case]:
    """From a scene of a BOP data set, whose labelled objects are taken to be in sight."""
    models = {int(path.stem[4:]): load_mesh(path) for path in scene.parents[1].glob("models/obj_*.ply")}
    labels, frames = read_by_id(scene / "scene_gt.json"), list(read_scene(scene))
    for index in rng.permutation(len(frames))[: 1 + len(frames) // 10][:REAL_FRAMES]:
        truths = defaultdict(list)
        for label in labels[frames[index].sequence]:
            model = models[label["obj_id"]]
            truths[model].append(Truth(label_pose(label) @ rigid(model.centre), 1.0, 1.0))
        # A set that leaves objects unlabelled has few meshes, so only a large one's are sure to be absent.
        absent = [model for model in models.values() if model not in truths and len(models) > REAL_ABSENT]
        absent += [others[i] for i in rng.permutation(len(others))[:REAL_ABSENT]]
        yield Views(frames[index].without(color=rng.random() < WITHOUT_COLOR)), NO_CAPSULES, truths, absent


def packed(verifier: Verifier) -> bytes:
    layers = {f"{kind}.{name}": a for kind, each in verifier._asdict().items() for name, a in each._asdict().items()}
    np.savez(file := io.BytesIO(), **layers)
    return file.getvalue()


def _fitted(kind: str, examples: Examples, steps: int) -> Weights:
    networks = [VerifierNetwork() for _ in range(MEMBERS[kind])]
    losses = [fit(network, examples, steps) for network in networks]
    console.print(f"{kind}: loss {np.mean(losses):.4f} on {len(examples.labels)} examples")
    return averaged([network.weights() for network in networks])


def train(scenes: Sequence[Path], seed: int) -> Verifier:
    rng, proposer = np.random.default_rng(seed), InstanceProposer(Runtime())
    torch.manual_seed(seed)
    prints = Workplaces(rng).prints
    stock = [(mesh := random_mesh(rng, prints), prepare_object("", mesh)) for _ in range(MESHES)]
    verifier, examples = Verifier(*[VerifierNetwork().weights()] * 3), defaultdict[str, list[Any]](list)
    for frames, steps in ROUNDS:
        real = (case for scene in scenes for case in real_cases(rng, scene, [model for _, model in stock]))
        for case in (each for cases in (islice(rendered_cases(rng, stock), frames), real) for each in cases):
            for kind, new in examples_from(*case, verifier, proposer, rng).items():
                examples[kind] += new
        verifier = Verifier(*(_fitted(kind, Examples.of(examples[kind]), steps) for kind in Verifier._fields))
    return verifier


def main(
    scene: Annotated[list[Path] | None, typer.Option(help="A labelled BOP scene; may be repeated.")] = None,
    out: Annotated[Path, typer.Option(help="The model folder to write to.", exists=True)] = Path("models"),
    seed: int = 0,
) -> None:
    (out / FILE).write_bytes(packed(train(scene or [], seed)))
    source = "Trained by Posewire on rendered data" + " and on the RGB-D frames in NOTICE" * bool(scene)
    record_model(out / FILE, source, "Apache-2.0", "python -m posewire.training.object_verifier")


if __name__ == "__main__":
    typer.run(main)
