"""Teaching a network where each point of a drawn object lies in a photograph, and whether the two match at all."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from posewire.compiled import Array
from posewire.geometry.camera import square_camera
from posewire.geometry.mesh import Mesh
from posewire.geometry.rigid import invert, retract, rigid, transform
from posewire.geometry.surfaces import Solid, Surfaces, draw
from posewire.objects.cues import alignment
from posewire.objects.cues.alignment import (
    CELL_PIXELS,
    DIAMETER_PX,
    FLOW_UNIT_PX,
    SIDE_PX,
    cell_points,
    reference_image,
)
from posewire.synthetic import shapes
from posewire.synthetic.clutter import random_rotation
from posewire.synthetic.props import random_prop
from posewire.synthetic.snapshot import snapshot
from posewire.synthetic.studio import Studio, random_pose
from posewire.training.alignment_network import Aligner, matching_loss
from posewire.training.trainer import ExampleTask, Sample

WRONG_SHARE, BARE_SHARE, COVERED_SHARE = 0.2, 0.15, 0.25
ERRORS = (0.12, 0.25, 0.5, 1.0)  # as shares of the largest: these standard deviations
SHIFT_DIAMETERS, RANGE_SHARE, TURN_RAD = 0.055, 0.09, 0.24
RIGHT_WITHIN_PX = (4.0, 9.0)
MIN_VISIBLE = (0.12, 0.3)
_MIDDLE = (SIDE_PX - 1) / 2


class ObjectAlignment(ExampleTask):
    samples = 150_000
    steps = 9_000
    batch = 192
    learning_rate = 2.5e-3
    free_axes = (0,)

    @cached_property
    def _studio(self) -> Studio:
        return Studio.stocked(np.random.default_rng(0), 300)

    def network(self) -> nn.Module:
        return Aligner()

    def render(self, rng: np.random.Generator) -> Iterator[Sample]:
        while True:
            subject = Solid(random_prop(rng, self._studio.prints))
            for _ in range(12):
                yield self._sample(rng, subject)

    def _sample(self, rng: np.random.Generator, subject: Solid) -> Sample:
        guess, is_wrong = random_pose(rng), rng.random() < WRONG_SHARE
        spread = np.array([SHIFT_DIAMETERS, SHIFT_DIAMETERS, RANGE_SHARE * guess[2, 3], *[TURN_RAD] * 3])
        pose = retract(guess, rng.normal(0, spread * rng.choice(ERRORS[:2] if is_wrong else ERRORS)))
        camera = square_camera(SIDE_PX, DIAMETER_PX * guess[2, 3])
        drawn, shown = draw(camera, [(subject, guess)]), subject
        if is_wrong:
            shown, pose = self._impostor(rng, subject, pose, drawn)
            is_wrong = not _look_alike(drawn, draw(camera, [(shown, pose)]))
        picture = self._studio.photograph(rng, camera, shown, pose)
        points = cell_points(camera, drawn)
        moved, on = transform(pose @ invert(guess), points), points[..., 2] > 0
        flow = (camera.project(moved) - CELL_PIXELS) * on[..., None]
        x, y = (CELL_PIXELS + flow).round().astype(int).clip(0, SIDE_PX - 1).transpose(2, 0, 1)
        visible = on & (picture.labels[y, x] == 0) & (np.abs(picture.depth[y, x] - moved[..., 2]) < 0.05)
        error_px, share = np.linalg.norm(flow, axis=2).sum() / np.maximum(on.sum(), 1), visible.sum() / max(on.sum(), 1)
        right = np.interp(error_px, RIGHT_WITHIN_PX, (1, 0)) * np.interp(share, MIN_VISIBLE, (0, 1))
        same = shown is subject and not is_wrong and error_px < 30 and share > MIN_VISIBLE[0]
        return {
            "photo": picture.rgb,
            "reference": reference_image(_as_scanned(rng, drawn), True),
            "cells": np.dstack([flow, on, visible]).astype(np.float16),
            # Whether the flow means anything, whether the guess is right, and whether that can be told.
            "labels": np.array([same, right * same, same or is_wrong or share <= MIN_VISIBLE[0]], np.float32),
        }

    def _impostor(self, rng: np.random.Generator, subject: Solid, pose: Array, drawn: Surfaces) -> tuple[Solid, Array]:
        """What a detector mistakes for the subject: itself turned over, a relative, or another thing of its colour."""
        match rng.integers(5):
            case 0:
                return subject, pose @ rigid(rotation_vector=np.eye(3)[rng.integers(3)] * np.pi)
            case 1:
                return subject, pose @ random_rotation(rng)
            case 2:
                stretch = np.exp(rng.choice([-1, 1], 3) * rng.uniform(0, 0.45, 3))
                return Solid(subject.mesh.moved(np.diag([*stretch, 1]))), pose
        other = random_prop(rng, self._studio.prints).scaled(rng.uniform(0.5, 1.6))
        if rng.random() < 0.7:
            other = shapes.painted(
                Mesh(other.vertices, other.faces), cv2.mean(drawn.colors, (drawn.labels == 0).view("u1"))[:3]
            )
        return Solid(other), pose

    def example(self, sample: Sample, rng: np.random.Generator) -> tuple[Array, ...]:
        cells = sample["cells"].astype(np.float32)
        # A slight shift, turn and zoom of the photograph alone, by way of a camera that may be coarser than the crop.
        a, b, x, y = rng.normal(0, (0.012, 0.012, 0.8, 0.8)) * rng.random()
        linear, side = np.array([[1 + a, -b], [b, 1 + a]]), int(SIDE_PX * min(1.0, rng.uniform(0.4, 1.3)))
        matrix = np.column_stack([linear, _MIDDLE - linear.sum(axis=1) * _MIDDLE + (x, y)])
        photo = cv2.warpAffine(sample["photo"], matrix, (SIDE_PX, SIDE_PX), borderMode=cv2.BORDER_REPLICATE)
        targets = cv2.transform(cells[..., :2] + CELL_PIXELS, matrix)
        cells[..., :2] = (targets - CELL_PIXELS) / FLOW_UNIT_PX
        if rng.random() < COVERED_SHARE:
            self._cover(rng, photo, targets, cells[..., 2], cells[..., 3])
        photo = cv2.resize(snapshot(cv2.resize(photo, (side, side)), rng), (SIDE_PX, SIDE_PX))
        if rng.random() < 0.06:  # cut off by the image's edge
            edge = 4 * rng.integers(16, 28)
            photo[edge:], cells[edge // 4 :, :, 3] = 0, 0
        return photo, sample["reference"], cells, sample["labels"]

    def _cover(self, rng: np.random.Generator, photo: Array, targets: Array, on: Array, visible: Array) -> None:
        """Lay a printed package across the object, as long as enough of it still shows."""
        outline = (rng.normal(_MIDDLE, 22, 2).tolist(), rng.uniform((35, 70), (80, 130)).tolist(), rng.uniform(0, 180))
        mask = cv2.fillConvexPoly(np.zeros(photo.shape[:2], np.uint8), cv2.boxPoints(outline).astype(np.int32), 1)
        left = visible * (1 - cv2.remap(mask, targets, None, cv2.INTER_NEAREST))
        if left.sum() > MIN_VISIBLE[1] * on.sum():
            image = self._studio.prints[rng.integers(len(self._studio.prints))]
            cv2.copyTo(image[:SIDE_PX, :SIDE_PX], mask, photo)
            visible[:] = left

    def combine(self, batch: list[Tensor], rng: np.random.Generator) -> list[Tensor]:
        """Shuffle the colours, strip some meshes bare, and mirror."""
        photo, reference, cells, labels = batch
        reference[: int(BARE_SHARE * len(photo)), ..., :3] = 0
        order, axes = rng.permutation(3).tolist(), rng.permutation(2).tolist()
        colors = [image[..., channel] for image in (photo, reference) for channel in order]
        image = torch.stack([*colors, *(reference[..., 3 + axis] for axis in [*axes, 2])], dim=-1)
        if axes[0]:
            image, cells = image.transpose(1, 2), cells.transpose(1, 2)[..., [1, 0, 2, 3]]
        for axis in np.flatnonzero(rng.random(2) < 0.5).tolist():
            image, cells = image.flip(2 - axis), cells.flip(2 - axis)
            image[..., 6 + axis], cells[..., axis] = -image[..., 6 + axis], -cells[..., axis]  # bytes wrap round 256
        return [image.contiguous(), cells, labels]

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        cells, (same, right, decided) = targets[0].permute(0, 3, 1, 2), targets[1].T
        on, visible = cells[:, 2] / (cells[:, 2].sum(dim=(1, 2), keepdim=True) + 1), cells[:, 3]
        du, dv = ((output[:, alignment.FLOW] - cells[:, :2]) * FLOW_UNIT_PX).unbind(dim=1)
        across, down = output[:, alignment.LOG_ACROSS].clamp(max=3), output[:, alignment.LOG_DOWN].clamp(max=3)
        whitened = (across.exp() * (du + output[:, alignment.SKEW] * dv)).square() + (down.exp() * dv).square()
        # The likelihood alone would neglect large errors, which the plain distance does not.
        flow = (whitened + 1e-3).sqrt() - across - down + 0.3 * (du.square() + dv.square() + 1e-3).sqrt()
        flow = flow + functional.binary_cross_entropy_with_logits(
            output[:, alignment.VISIBLE], visible, reduction="none"
        )
        rightness = (output[:, alignment.RIGHT] * on).sum(dim=(1, 2))
        verdict = functional.binary_cross_entropy_with_logits(rightness, right, decided)
        matching = matching_loss(output[:, alignment.OUTPUTS :], cells[:, :2] * FLOW_UNIT_PX) * visible
        return (((flow + matching) * on).sum(dim=(1, 2)) * same).mean() + 2 * verdict


def _look_alike(one: Surfaces, other: Surfaces) -> bool:
    """A symmetric object turned over is not wrong."""
    either = (one.labels == 0) | (other.labels == 0)
    agree = ((one.normals * other.normals).sum(axis=2) > 0.85) & (np.abs(one.colors - other.colors).sum(axis=2) < 100)
    return bool(agree.sum() > 0.75 * either.sum())


def _as_scanned(rng: np.random.Generator, drawn: Surfaces) -> Surfaces:
    """A scan is bumpy and blurred, and has the light of the day it was made painted on."""
    if rng.random() < 0.3:
        return drawn
    bumps = cv2.resize(rng.standard_normal((*rng.integers(10, 40, 2), 3), np.float32), (SIDE_PX, SIDE_PX))
    blur, on = rng.uniform(0.3, 1.6), cv2.merge([(drawn.labels == 0).astype(np.float32)] * 3)
    weight = 1 / (cv2.GaussianBlur(on, (5, 5), blur) + 1e-6)
    colors, normals = (cv2.GaussianBlur(image, (5, 5), blur) * weight for image in (drawn.colors, drawn.normals))
    normals += bumps * rng.uniform(0, 0.12)
    shade = cv2.transform(normals, np.tile([*rng.normal(0, 0.15, 3), 1], (3, 1)))
    return drawn._replace(colors=colors * shade, normals=normals)
