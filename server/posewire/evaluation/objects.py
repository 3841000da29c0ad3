"""ADD, ADD-S and BOP's symmetry-aware MSSD against a scene's scene_gt.json. A missed object fails every threshold."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from posewire.compiled import Array
from posewire.errors import InputError
from posewire.evaluation.results import Row
from posewire.geometry.mesh import Mesh
from posewire.geometry.mesh_parsing import parse_mesh
from posewire.geometry.rigid import from_quaternion, rigid, sphere_directions, transform
from posewire.objects.library.source import read_object
from posewire.objects.prepare.symmetry import Symmetries
from posewire.sources.bop import read_by_id

SAMPLES = 2000
AUC_LIMIT_M = 0.1
RECALL_DIAMETERS = 0.1
GHOST_DIAMETERS = 0.5
COAST_FRAMES = 5
MSSD_DIAMETERS = np.linspace(0.05, 0.5, 10)


class Reference:
    """What errors are measured on."""

    def __init__(self, mesh: Mesh, symmetries: Symmetries) -> None:
        self.points, self.symmetric = mesh.sample(SAMPLES)[0], bool(symmetries)
        reach = mesh.vertices @ sphere_directions(200).T
        self.diameter = float(np.ptp(reach, axis=0).max())
        self._extremes = mesh.vertices[np.unique(reach.argmax(axis=0))]
        self._turns = symmetries.all_turns

    def errors(self, truth: Array, pose: Array) -> tuple[float, float, float]:
        """ADD, ADD-S and MSSD in metres."""
        expected, actual = transform(truth, self.points), transform(pose, self.points)
        differences = truth @ self._turns - pose
        surface = np.linalg.norm(self._extremes @ differences[:, :3, :3].mT + differences[:, None, :3, 3], axis=2)
        add = np.linalg.norm(expected - actual, axis=1).mean()
        return float(add), float(KDTree(actual).query(expected)[0].mean()), float(surface.max(axis=1).min())


@dataclass(frozen=True)
class ObjectErrors:
    """A row for each scored instance."""

    names: Array
    errors_m: Array  # ADD, ADD-S, MSSD; infinite for a miss
    symmetric: Array
    diameters: Array
    reported: int
    ghosts: int

    def summary(self) -> dict[str, Any]:
        by_object = {str(name): self._scores(self.names == name) for name in np.unique(self.names)}
        overall = self._scores(np.ones(len(self.names), bool)) if len(self.names) else {"instances": 0}
        return overall | {"reported": self.reported, "ghosts": self.ghosts, "by_object": by_object}

    def _scores(self, rows: Array) -> dict[str, Any]:
        (add, adds, mssd), diameters = self.errors_m[rows].T, self.diameters[rows]
        fitting, found = np.where(self.symmetric[rows], adds, add), np.isfinite(add)
        shares = {"found_pct": found, "recall_pct": fitting < RECALL_DIAMETERS * diameters}
        shares |= {"recall_adds_pct": adds < RECALL_DIAMETERS * diameters}
        shares |= {"auc_add": (1 - fitting / AUC_LIMIT_M).clip(0), "auc_adds": (1 - adds / AUC_LIMIT_M).clip(0)}
        shares |= {"mssd_recall_pct": mssd[:, None] < diameters[:, None] * MSSD_DIAMETERS}
        means = {"add_mm": add, "adds_mm": adds, "mssd_mm": mssd}
        scores = {"instances": len(add)} | {key: round(100 * float(value.mean()), 2) for key, value in shares.items()}
        return scores | {
            key: round(1000 * float(v[found].mean()), 2) if found.any() else None for key, v in means.items()
        }


def label_pose(label: Row) -> Array:
    pose = rigid(np.ravel(label["cam_t_m2c"]) / 1000)
    pose[:3, :3] = np.reshape(label["cam_R_m2c"], (3, 3))
    return pose


def object_errors(scene: Path, results: dict[int, Row], models: Path) -> ObjectErrors:
    @cache
    def reference(name: str) -> Reference:
        source = read_object(models / f"{name}.ply", "mm")
        return Reference(parse_mesh(source.files), source.symmetries)

    rows, reported, explained = [], 0, 0
    for frame, labels in read_by_id(scene / "scene_gt.json").items():
        tracks = results.get(frame, {}).get("objects", [])
        reported += len(tracks)
        for number in {label["obj_id"] for label in labels}:
            name, copies = f"obj_{number:06d}", [label for label in labels if label["obj_id"] == number]
            poses = [from_quaternion(t["position"], t["rotation"]) for t in tracks if t["name"] == name]
            known = reference(name)
            errors = np.array([[known.errors(label_pose(c), pose) for pose in poses] for c in copies]).reshape(
                len(copies), -1, 3
            )
            matches = dict(zip(*linear_sum_assignment(errors[..., 1])))
            for index, label in enumerate(copies):
                error = errors[index, matches[index]] if index in matches else np.full(3, np.inf)
                explained += error[1] < GHOST_DIAMETERS * known.diameter and label.get("hidden_for", 0) <= COAST_FRAMES
                if not label.get("unscored"):
                    rows.append((name, error, known.symmetric, known.diameter))
    names, errors, symmetric, diameters = (np.array([row[i] for row in rows]) for i in range(4))
    return ObjectErrors(names, errors, symmetric, diameters, reported, reported - int(explained))


def write_bop_csv(path: Path, scene: Path, results: dict[int, Row]) -> None:
    scene_id = scene.resolve().name
    lines = []
    for frame, row in results.items():
        for track in row["objects"]:
            number = track["name"].removeprefix("obj_")
            if not (number.isdecimal() and scene_id.isdecimal()):
                raise InputError("BOP's CSV needs a numbered scene folder and objects named obj_NNNNNN")
            pose = from_quaternion(track["position"], track["rotation"])
            rotation, position = (
                " ".join(f"{v:.8g}" for v in part.ravel()) for part in (pose[:3, :3], 1000 * pose[:3, 3])
            )
            lines.append(
                [
                    int(scene_id),
                    frame,
                    int(number),
                    track.get("confidence", 1),
                    rotation,
                    position,
                    row.get("processing_ms", -1000) / 1000,
                ]
            )
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [["scene_id", "im_id", "obj_id", "score", "R", "t", "time"], *lines]
        )
