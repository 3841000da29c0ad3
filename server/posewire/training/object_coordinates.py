"""Teaching a network which part of an object each cell of a photograph shows, and where that object's middle is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from posewire.compiled import Array
from posewire.geometry.camera import square_camera
from posewire.geometry.mesh import Mesh
from posewire.geometry.rigid import invert, sphere_directions, transform
from posewire.geometry.surfaces import Solid
from posewire.objects.detect import coordinates
from posewire.objects.detect.coordinates import CELL_PX, CROP_PX, DIAMETER_PX, PARTS
from posewire.objects.prepare.templates import depth_views
from posewire.synthetic import shapes
from posewire.synthetic.snapshot import snapshot
from posewire.synthetic.studio import Studio, random_pose
from posewire.training.trainer import ExampleTask, Sample

STORED_PX = 120
CELLS = CROP_PX // CELL_PX
ABSENT_SHARE, SEARCH_SHARE = 0.1, 0.25
SEARCHED_DIAMETERS_PX = (26.0, 120.0)
LABEL_WIDTH = 0.45  # of the distance between parts
MIN_VISIBLE_PX = 0.03  # of the diameter squared; less than this cannot be recognised
_CELL_PIXELS = (np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T + 0.5) * CELL_PX - 0.5


@dataclass(frozen=True)
class Subject:
    """Centred, with a diameter of 1."""

    solid: Solid
    parts: Array  # PARTS points, spread evenly over the surface that can be seen

    @classmethod
    def of(cls, mesh: Mesh) -> Subject:
        seen = []
        for pose, (focal, _, cx, cy, _), depth in depth_views(mesh, 1.0, sphere_directions(14)):
            y, x = 3 * np.argwhere(np.isfinite(depth[::3, ::3])).T
            rays = np.column_stack([(x - cx) / focal, (y - cy) / focal, np.ones(len(x))])
            seen.append(transform(invert(pose), rays * depth[y, x, None]))
        points = np.concatenate(seen).astype(np.float32)
        chosen, gaps = [], np.full(len(points), np.inf)
        for _ in range(PARTS):
            chosen.append(points[gaps.argmax()])
            gaps = np.minimum(gaps, np.square(points - chosen[-1]).sum(axis=1))
        return cls(Solid(mesh), np.array(chosen))

    @cached_property
    def spacing(self) -> float:
        return float(np.sort(np.linalg.norm(self.parts[:, None] - self.parts, axis=2))[:, 1].mean())


class ObjectCoordinates(ExampleTask):
    """For any number of subjects. `turns` are symmetries that they all have, in their own frame."""

    inputs = 2
    free_axes = (0, 1, 2)

    def __init__(self, studio: Studio, subjects: Sequence[Subject], turns: Array) -> None:
        self.studio, self.subjects, self._turns = studio, subjects, torch.from_numpy(turns).float()

    def render(self, rng: np.random.Generator) -> Iterator[Sample]:
        while True:
            index, pose, present = int(rng.integers(len(self.subjects))), random_pose(rng), rng.random() > ABSENT_SHARE
            diameter_px, stray_px = DIAMETER_PX, 0.0
            if rng.random() < SEARCH_SHARE:
                diameter_px, stray_px = np.exp(rng.uniform(*np.log(SEARCHED_DIAMETERS_PX))), 0.4 * CROP_PX
            camera, solid = square_camera(STORED_PX, diameter_px * pose[2, 3]), self.subjects[index].solid
            pose[:2, 3] = rng.uniform(-stray_px, stray_px, 2) / diameter_px
            picture = self.studio.photograph(rng, camera, solid if present else self._impostor(rng, solid), pose)
            own = (picture.labels[::2, ::2] == 0) & present
            if present and 4 * own.sum() < MIN_VISIBLE_PX * diameter_px**2 and rng.random() < 0.95:
                continue
            x, y = (2 * np.indices(own.shape)[::-1] - camera.cx) / camera.fx
            points = transform(invert(pose), np.dstack([x, y, np.ones_like(x)]) * picture.depth[::2, ::2, None])
            yield {
                "photo": picture.rgb,
                "points": np.dstack([(points * 160 + 128.5).clip(0, 255), own]).astype(np.uint8),
                "middle": np.array([*camera.project(pose[:3, 3]), diameter_px]),
                "subject": np.array(index),
            }

    def _impostor(self, rng: np.random.Generator, solid: Solid) -> Solid:
        other, mesh = self.studio.props[rng.integers(len(self.studio.props))], solid.mesh
        if mesh.colors is None or rng.random() < 0.3:
            return other
        color = (solid.paint.texels if mesh.textures else mesh.colors)[:: rng.integers(50, 90)].mean(axis=0)
        return Solid(shapes.painted(Mesh(other.mesh.vertices, other.mesh.faces), color))

    def example(self, sample: Sample, rng: np.random.Generator) -> tuple[Array, ...]:
        middle, zoom = (STORED_PX - 1) / 2, np.exp(rng.normal(0, 0.1))
        matrix = cv2.getRotationMatrix2D((middle, middle), rng.uniform(0, 360), zoom)
        matrix[:, 2] += (CROP_PX - STORED_PX) / 2 + rng.normal(0, 4.5, 2)
        photo = cv2.warpAffine(sample["photo"], matrix, (CROP_PX, CROP_PX))
        side = int(CROP_PX * min(1.0, rng.uniform(0.55, 2)))
        photo = cv2.resize(snapshot(cv2.resize(photo, (side, side)), rng), (CROP_PX, CROP_PX))
        to_cells = (matrix * (2, 2, 1) - [(0, 0, (CELL_PX - 1) / 2)]) / CELL_PX
        cells = cv2.warpAffine(sample["points"], to_cells, (CELLS, CELLS), flags=cv2.INTER_NEAREST).reshape(-1, 4)
        diameter_px, subject = sample["middle"][2] * zoom, self.subjects[int(sample["subject"])]
        to_middle = (matrix @ (*sample["middle"][:2], 1) - _CELL_PIXELS) / diameter_px
        sizes = np.array([np.log(diameter_px / DIAMETER_PX), subject.spacing], np.float32)
        return photo, sample["subject"], cells, to_middle.astype(np.float32), sizes, subject.parts

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        cells, to_middle, sizes, parts = targets
        points, own, (log_size, spacing) = (cells[..., :3] - 128) / 160, cells[..., 3], sizes.T
        weights, log_chances = own / (own.sum(dim=1, keepdim=True) + 4), output[..., :PARTS].log_softmax(dim=-1)
        with torch.no_grad():
            points = self._nearest_turn(points, log_chances.exp() @ parts, weights)
            labels = (-0.5 * (torch.cdist(points, parts) / (LABEL_WIDTH * spacing[:, None, None])) ** 2).softmax(dim=-1)
        # Parts are only asked for at the size of a close-up.
        wrong = -(labels * log_chances).sum(dim=-1) * (-((log_size[:, None] / 0.5) ** 2)).exp()
        wrong = wrong + 2 * (output[..., coordinates.TO_MIDDLE] - to_middle).abs().sum(dim=-1)
        wrong = wrong + 2 * (output[..., coordinates.LOG_SIZE] - log_size[:, None]).abs()
        presence = functional.binary_cross_entropy_with_logits(output[..., coordinates.PRESENT], own, 1 + own)
        return (wrong * weights).sum(dim=1).mean() + 5 * presence

    def _nearest_turn(self, points: Tensor, expected: Tensor, weights: Tensor) -> Tensor:
        """Of the labellings that a symmetry makes equally true, the one that the network is nearest to."""
        if len(self._turns) == 1:
            return points
        turns = self._turns = self._turns.to(points.device)
        turned = points[:, None] @ turns[:, :3, :3].mT + turns[:, None, :3, 3]
        best = ((turned - expected[:, None]).norm(dim=-1) * weights[:, None]).sum(dim=-1).argmin(dim=1)
        return turned[torch.arange(len(points), device=points.device), best]
