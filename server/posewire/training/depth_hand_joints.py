"""Teaching a network the 21 joints of a right hand in a depth crop, and whether there is one at all."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from posewire.compiled import Array
from posewire.frames.features import DEPTH_CHANNELS
from posewire.geometry.rigid import invert, look_at, rigid, transform
from posewire.geometry.surfaces import Solid
from posewire.hands.detect.depth_networks import CROP_PX, CUBE_M, crop_camera, crop_features
from posewire.synthetic import clutter, shapes
from posewire.synthetic.bystanders import random_body, random_robot
from posewire.synthetic.render import render
from posewire.synthetic.sensor import Sensor, as_mitten
from posewire.training.hand_samples import Arms, HandTask, over_surface
from posewire.training.networks import UNet
from posewire.training.trainer import ExampleTask, Sample

STORED_PX, STORED_M = 96, 0.34
NEGATIVE_SHARE, LEFT_SHARE = 0.18, 0.14
VOTE_CELLS = CROP_PX // 4


class Votes(nn.Module):
    """Every cell votes for every joint with an offset and a weight, so hidden joints are still found."""

    def __init__(self) -> None:
        super().__init__()
        self.body = UNet(DEPTH_CHANNELS + 2, 21 * 4 + 2, (24, 64, 96, 192), (1, 1, 2, 2), 2)
        centres = (torch.arange(VOTE_CELLS) + 0.5) / VOTE_CELLS * 2 - 1
        x, y = torch.meshgrid(centres, centres, indexing="xy")
        self.register_buffer("cells", torch.stack([x, y, 0 * x]).reshape(1, 1, 3, -1))

    def forward(self, image: Tensor) -> Tensor:
        maps = self.body(image).float().flatten(2)
        votes = maps[:, :63].reshape(-1, 21, 3, VOTE_CELLS**2) * 0.25 + self.cells
        joints = (votes * maps[:, 63:84, None].softmax(dim=-1)).sum(dim=-1)
        return torch.cat([joints.flatten(1), 2 * maps[:, 84:].mean(dim=-1)], dim=1)


def _cut_off(depth: Array, rng: np.random.Generator) -> None:
    """By the image's edge, most often on the side of the arm."""
    angle = rng.normal(0, 0.7) if rng.random() < 0.6 else rng.uniform(0, 2 * np.pi)
    out, along = np.array([np.sin(angle), np.cos(angle)]), np.array([np.cos(angle), -np.sin(angle)]) * CROP_PX
    edge = CROP_PX * (0.5 + out * rng.uniform(0.12 - 0.1 * out[1], 0.4))
    corners = [edge - along, edge + along, edge + along + out * CROP_PX, edge - along + out * CROP_PX]
    cv2.fillConvexPoly(depth, np.array(corners, np.int32), 0)


def _facing(rng: np.random.Generator, range_m: float, aside_m: float) -> Array:
    roll = rigid((0, 0, range_m), (0, 0, rng.uniform(0, 6.3)))
    return roll @ rigid((*rng.normal(0, aside_m, 2), 0), rng.normal(0, (0.3, 0.8, 0)))


class DepthHandJoints(HandTask, ExampleTask):
    samples = 200_000
    steps = 40_000
    batch = 128
    learning_rate = 3e-3
    free_axes = (0,)
    quantised = True

    def network(self) -> nn.Module:
        return Votes()

    def render(self, rng: np.random.Generator) -> Iterator[Sample]:
        arms, table = Arms(rng, self.rigs), Solid(shapes.sheet(1.2, 1.2, 8))
        bodies, robots = ([Solid(make(rng)) for _ in range(20)] for make in (random_body, random_robot))
        while True:
            arm, range_m = arms.random(1.0), rng.uniform(0.3, 1.1)
            is_hand = rng.random() > NEGATIVE_SHARE
            pose, others = rigid((0, 0, range_m)) @ clutter.random_rotation(rng), []
            if rng.random() < (0.55 if is_hand else 0.8):
                table_from_middle = over_surface(rng, arm)
                eye = np.append(rng.normal(0, rng.choice([0.6, 1.2]), 2), 1)
                middle = table_from_middle[:3, 3]
                camera_from_table = invert(
                    look_at(middle + eye * range_m / np.linalg.norm(eye), middle, rng.normal(size=3))
                )
                pose, others = camera_from_table @ table_from_middle, [(table, camera_from_table)]
                for _ in range(rng.integers(3) if is_hand else rng.integers(1, 7)):
                    way, reach = rng.uniform(0, 6.3), rng.uniform(0.13, 0.22) if is_hand else rng.uniform(0, 0.13)
                    place = rigid((reach * np.cos(way), reach * np.sin(way), rng.uniform(0, 0.05 if is_hand else 0.1)))
                    others.append(
                        (arms.things[rng.integers(60)], camera_from_table @ place @ clutter.random_rotation(rng))
                    )
            elif rng.random() < 0.2:
                beside = rigid(pose[:3, 3] + rng.normal(0, 0.03, 3) + (rng.choice([-0.13, 0.13]), 0, 0.04))
                others = arms.random(-1.0).placed(beside @ clutter.random_rotation(rng))
            elif rng.random() < 0.4:  # a body, a wall or a table, just behind
                behind = rigid((0, 0, range_m + rng.uniform(0.05, 0.16)), (*rng.normal(0, 0.4, 2), 0))
                others = [(table, behind)]
            elif rng.random() < 0.4:
                others = [(bodies[rng.integers(20)], _facing(rng, range_m + rng.uniform(0.15, 0.3), 0.14))]
            placed = arm.placed(pose)
            if not is_hand:
                placed = [
                    arm.placed(pose @ rigid((0, 0, -rng.uniform(0.24, 0.36)))),  # a bare forearm
                    [(arms.things[rng.integers(60)], pose)],
                    [(bodies[rng.integers(20)], _facing(rng, range_m + 0.05, 0.06))],
                    [(robots[rng.integers(20)], pose), *arm.placed(pose)[1:]],
                    [],
                ][rng.integers(5)]
            camera = crop_camera(range_m, STORED_PX, STORED_M)
            depth = Sensor.random(rng, 600 / camera.fx).depth(render(camera, placed + others), camera, rng)
            yield {
                "depth_mm": (depth * 1000).round().clip(0, 60_000).astype(np.uint16),
                "joints": transform(pose, arm.joints).astype(np.float32),
                "range_m": np.array(range_m),
                "is_hand": np.array(is_hand),
            }

    def example(self, sample: Sample, rng: np.random.Generator) -> tuple[Array, ...]:
        # Tracking centres and turns the crop well, and detection only roughly.
        roughness, size = rng.choice([1.0, 1.0, 2.5]), rng.uniform(0.93, 1.07)
        range_m = float(sample["range_m"])
        joints = sample["joints"] - np.array([0, 0, range_m])
        up = (joints[9] - joints[0])[:2] + rng.normal(0, 0.012 * roughness, 2)
        angle, shift = np.arctan2(up[0], -up[1]), rng.normal(0, 0.007 * roughness, 3)
        mirrored = rng.random() < (LEFT_SHARE if sample["is_hand"] else 0.5)
        axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * (-1 if mirrored else 1, 1)
        linear = axes * (CUBE_M / CROP_PX / size) * (STORED_PX / STORED_M)
        origin = (STORED_PX - 1) / 2 + shift[:2] * (STORED_PX / STORED_M) - linear.sum(axis=1) * (CROP_PX - 1) / 2
        stored, matrix = sample["depth_mm"].astype(np.float32), np.column_stack([linear, origin])
        nearest, smooth = (
            cv2.warpAffine(stored, matrix, (CROP_PX, CROP_PX), flags=method | cv2.WARP_INVERSE_MAP)
            for method in (cv2.INTER_NEAREST, cv2.INTER_LINEAR)
        )
        raw = np.where(np.abs(smooth - nearest) < rng.choice([1, 6, 6]), smooth, nearest)
        if rng.random() < 0.6:
            raw = as_mitten(raw, 1000 * CUBE_M / CROP_PX, rng)
        if rng.random() < 0.6:  # a far wall, apart from the holes beside what is near
            raw[(raw == 0) & (cv2.blur(raw, tuple(rng.integers(1, 4, 2).tolist())) == 0)] = 5000
        if rng.random() < 0.22:
            _cut_off(raw, rng)
        depth = np.where(raw > 0, (raw * 0.001 - range_m - shift[2]) * size + range_m, 0).astype(np.float32)
        joints -= shift
        joints[:, :2] = joints[:, :2] @ axes
        targets = np.array([sample["is_hand"], not mirrored])
        return crop_features(depth, range_m), (joints * size / (CUBE_M / 2)).ravel(), targets

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        joints, (is_hand, is_right) = targets[0], targets[1].T
        distances = ((output[:, :63] - joints).reshape(-1, 21, 3).square().sum(dim=-1) + 1e-5).sqrt().mean(dim=1)
        wrong = functional.binary_cross_entropy_with_logits(output[:, 63:], targets[1], reduction="none")
        side_weights = is_hand * torch.where(is_right > 0, 1.0, 2.5)
        return (distances * is_hand * is_right + 0.06 * wrong[:, 0] + 0.04 * wrong[:, 1] * side_weights).mean()
