"""Finding objects in BOP scenes, each beside a `models` folder two levels up.

python benchmarks/search.py library SCENE
python benchmarks/search.py recovery SCENE...
python benchmarks/search.py reliability PLOT.png SCENE...
"""

import itertools
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import typer
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from posewire import Runtime, State, Tracker, TrackerSettings, load_mesh
from posewire.evaluation.objects import RECALL_DIAMETERS, label_pose
from posewire.frames.frame import Frame
from posewire.frames.views import Views
from posewire.geometry.capsules import NO_CAPSULES
from posewire.geometry.rigid import transform
from posewire.objects.detect.polish import Detection
from posewire.objects.detect.proposals import InstanceProposer
from posewire.objects.detect.search import Search, usual_priors
from posewire.objects.model import ObjectModel
from posewire.objects.prepare.mesh import prepare_object
from posewire.sources.bop import FRAME_INTERVAL_NS, read_by_id, read_scene
from posewire.synthetic.prints import random_print
from posewire.synthetic.props import random_part, random_prop
from posewire.tracking.search_schedule import SearchWorker

cv2.setNumThreads(1)
app, runtime, ALONE = typer.Typer(), Runtime(provider="cpu"), TrackerSettings(max_hands=0)
BANDS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1.0)


def meshes_of(scene: Path) -> dict[int, ObjectModel]:
    return {int(path.stem[4:]): load_mesh(path) for path in sorted(scene.parents[1].glob("models/obj_*.ply"))}


def present_in(scene: Path) -> list[ObjectModel]:
    models, labels = meshes_of(scene), next(iter(read_by_id(scene / "scene_gt.json").values()))
    return [models[label["obj_id"]] for label in labels]


def at_step(frame: Frame, step: int) -> Frame:
    return frame.shifted(step * FRAME_INTERVAL_NS - frame.main.time_ns)


def made_up(count: int) -> list[ObjectModel]:
    rng = np.random.default_rng(100)
    prints = [random_print(rng) for _ in range(20)]
    meshes = (random_prop(rng, prints) if number % 2 else random_part(rng) for number in range(count))
    return [prepare_object(str(i), mesh.scaled(rng.uniform(0.07, 0.25))) for i, mesh in enumerate(meshes)]


@app.command()
def library(scene: Path, size: int = 100, runs: int = 3) -> None:
    """How soon a live feed has the scene's objects, among the data set's meshes and procedural ones."""
    frames, wanted, models = list(read_scene(scene)), {m.name for m in present_in(scene)}, [*meshes_of(scene).values()]
    Tracker(models[:1], ALONE, runtime).update(frames[0])
    models += made_up(size - len(models))
    for run in range(runs):
        shuffled, worker = [models[i] for i in np.random.default_rng(run).permutation(len(models))], SearchWorker()
        tracker, started, seen = Tracker(shuffled, ALONE, runtime, worker=worker), time.monotonic(), dict[str, float]()
        for step, frame in zip(range(900), itertools.cycle(frames + frames[-2:0:-1])):
            time.sleep(max(0.0, started + step / 30 - time.monotonic()))
            for found in tracker.update(at_step(frame, step)).objects:
                seen.setdefault(found.name, round(time.monotonic() - started, 1))
            if wanted <= seen.keys():
                break
        worker.close()
        print(f"seconds until found: {seen}; missed {sorted(wanted - seen.keys())}")


@app.command()
def recovery(scenes: list[Path]) -> None:
    """The cost of finding an object again after eight blank frames, in which the picture has moved by 60 pixels."""
    costs_ms = []
    for scene in scenes:
        frames = list(itertools.islice(read_scene(scene), 6))
        blank = replace(frames[0], images=tuple(replace(i, pixels=i.pixels * 0) for i in frames[0].images))
        moved = [
            replace(f, images=tuple(replace(i, pixels=np.roll(i.pixels, 60, 1)) for i in f.images)) for f in frames
        ]
        for model in present_in(scene):
            tracker, clip = Tracker([model], ALONE, runtime), frames + [blank] * 8 + moved
            results = [tracker.update(at_step(frame, step)) for step, frame in enumerate(clip)][-len(moved) :]
            back = [any(found.state is State.TRACKED for found in poses.objects) for poses in results]
            costs_ms.append(sum(p.processing_ms for p in results[: back.index(True) + 1]) if any(back) else np.inf)
    print(f"median {np.median(costs_ms):.0f} ms; each {np.round(costs_ms).tolist()}")


def is_right(found: Detection, frame: Frame, label: dict[str, list[float]]) -> bool:
    """By ADD-S, or for a label that is one pixel, by the object's middle."""
    model, camera = found.model, frame.main.camera
    if "pixel" in label:
        off_m = np.linalg.norm(camera.project(found.pose[:3, 3]) - label["pixel"]) * found.pose[2, 3] / camera.fx
        return bool(off_m < 0.4 * model.diameter)
    points = model.templates.surface.points.astype(float)
    gaps = KDTree(transform(found.pose, points)).query(transform(label_pose(label), points[:500] + model.centre))[0]
    return bool(gaps.mean() < RECALL_DIAMETERS * model.diameter)


@app.command()
def reliability(plot: Path, scenes: list[Path], frames: int = 8) -> None:
    """How often the best pose of a place is right, by its stated probability. All the set's meshes are sought."""
    outcomes: dict[str, list[tuple[float, bool]]] = {"RGB-D": [], "Depth alone": []}
    for scene in scenes:
        models, stills = meshes_of(scene), list(read_scene(scene))
        labels = read_by_id(
            next(path for path in (scene / "scene_gt.json", scene / "scene_points.json") if path.exists())
        )
        for frame, kind in itertools.product(stills[:: -(-len(stills) // frames)], outcomes):
            views, sought = Views(frame.without(color=kind != "RGB-D")), list(models.values())
            search = Search(views, NO_CAPSULES, sought, sought, proposer=InstanceProposer(runtime))
            for found in replace(search, least_confidence=BANDS[0], priors=usual_priors(sought)).run().found:
                own = (label for label in labels[frame.sequence] if models[label["obj_id"]] is found.model)
                outcomes[kind].append((found.confidence, any(is_right(found, frame, label) for label in own)))
    axes = (figure := Figure((5, 4.5), layout="constrained")).subplots()
    axes.plot((0, 1), (0, 1), ":", color="grey")
    for kind, pairs in outcomes.items():
        table = np.array(pairs)
        bands = [table[(low < table[:, 0]) & (table[:, 0] <= high)] for low, high in itertools.pairwise(BANDS)]
        points = np.array([(*band.mean(axis=0), len(band)) for band in bands if len(band)])
        axes.plot(*points.T[:2], "o-", label=f"{kind}, {len(table)} poses")
        print(kind, "(stated, right, poses):", points.round(2).tolist())
    axes.set(xlabel="Stated probability", ylabel="Share that are right")
    axes.legend()
    figure.savefig(plot, dpi=100)


if __name__ == "__main__":
    app()
