"""Teaching a network to find and segment hands in depth, apart from arms, tables and things."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from posewire.compiled import Array
from posewire.frames.features import DEPTH_CHANNELS, depth_features
from posewire.geometry.camera import Camera
from posewire.geometry.rigid import rigid, transform
from posewire.geometry.surfaces import Solid
from posewire.hands.detect.depth_networks import DETECTOR_STRIDE_PX, OFFSET_UNIT_M, nearest_readings
from posewire.synthetic import clutter, shapes
from posewire.synthetic.bystanders import random_body, random_robot
from posewire.synthetic.render import render
from posewire.synthetic.sensor import Sensor, as_mitten
from posewire.training.hand_samples import Arms, HandTask, over_surface
from posewire.training.networks import UNet
from posewire.training.trainer import ExampleTask, Sample

SIDE_PX = 96
CELLS = SIDE_PX // DETECTOR_STRIDE_PX
HAND_REACH_M = 0.1  # from its middle; what lies beyond is arm
PEAK_WIDTH_M = 0.022


class DepthHandDetector(HandTask, ExampleTask):
    samples = 40_000
    quantised = True
    steps = 16_000
    batch = 64

    def network(self) -> nn.Module:
        return UNet(DEPTH_CHANNELS, 5, (16, 32, 48, 80), (0, 1, 2, 2), 2)

    def render(self, rng: np.random.Generator) -> Iterator[Sample]:
        arms, backdrops = Arms(rng, self.rigs), [Solid(shapes.sheet(1, 1, 10))]
        bystanders = [Solid(make(rng)) for _ in range(20) for make in (random_body, random_robot)]
        while True:
            focal, distance = rng.uniform(75, 270), rng.uniform(0.5, 1.3)
            camera = Camera(SIDE_PX, SIDE_PX, focal, focal, SIDE_PX / 2, SIDE_PX / 2)
            things = [arms.things[i] for i in rng.integers(60, size=rng.choice([0, 1, 3, 8, 12]))]
            scene = clutter.table_scene(rng, things, backdrops, distance)
            hands, held, middles = [], [], np.zeros((2, 5), np.float32)
            for index in range(rng.choice([0, 1, 1, 1, 2])):
                arm, aside = arms.random(float(rng.choice([-1.0, 1.0]))), rng.uniform(-0.48, 0.48, 2) * SIDE_PX / focal
                pose = rigid(np.append(aside, 1) * rng.uniform(0.25, distance * 0.85)) @ clutter.random_rotation(rng)
                if len(things) <= 3 and rng.random() < 0.7:
                    pose = scene.camera_from_world @ rigid(np.append(aside * distance, 0)) @ over_surface(rng, arm)
                hands.append(arm.placed(pose)[0])
                held += arm.placed(pose)[1:]
                joints = transform(pose, arm.joints)
                middles[index] = (*pose[:3, 3], *(joints[9] - joints[0])[:2])
            if rng.random() < 0.45:
                place = np.append(rng.uniform(-0.5, 0.5, 2) * SIDE_PX / focal, 1) * rng.uniform(0.6, 0.9) * distance
                held.append((bystanders[rng.integers(40)], rigid(place, rng.normal(0, rng.choice([0.3, 1.5]), 3))))
            picture, mask = render(camera, hands + held + scene.placed), np.zeros((SIDE_PX, SIDE_PX), np.uint8)
            points = (
                np.stack([*((np.indices(mask.shape)[::-1] - SIDE_PX / 2) / focal), 1 + mask], -1)
                * picture.depth[..., None]
            )
            for index in range(len(hands)):
                own = (picture.labels == index) & (np.linalg.norm(points - middles[index, :3], axis=-1) < HAND_REACH_M)
                mask |= own
                if own.sum() * (middles[index, 2] / focal) ** 2 < 0.0025:  # under 25 cm² can be seen
                    middles[index] = 0
            depth = Sensor.random(rng, 4).depth(picture, camera, rng)
            depth_mm = (depth * 1000).round().clip(0, 60_000).astype(np.uint16)
            yield {"depth_mm": depth_mm, "mask": mask, "middles": middles, "focal": np.array(focal)}

    def example(self, sample: Sample, rng: np.random.Generator) -> tuple[Array, ...]:
        flip_x, flip_y = rng.choice([1, -1], 2)
        depth_mm, focal = sample["depth_mm"][::flip_y, ::flip_x].astype(np.float32), float(sample["focal"])
        depth = (as_mitten(depth_mm, 750 / focal, rng) if rng.random() < 0.6 else depth_mm) * np.float32(0.001)
        targets, nearest = np.zeros((5, CELLS, CELLS), np.float32), nearest_readings(depth)
        targets[1] = cv2.resize(
            sample["mask"][::flip_y, ::flip_x] * np.float32(1), (CELLS, CELLS), interpolation=cv2.INTER_AREA
        )
        rows, columns = (np.indices((CELLS, CELLS)) + 0.5) * DETECTOR_STRIDE_PX - SIDE_PX / 2
        for x, y, z, up_x, up_y in sample["middles"][sample["middles"][:, 2] > 0.1] * (
            flip_x,
            flip_y,
            1,
            flip_x,
            flip_y,
        ):
            width_px = max(3.0, PEAK_WIDTH_M * focal / z)
            peak = np.exp(-((columns - focal * x / z) ** 2 + (rows - focal * y / z) ** 2) / (2 * width_px**2))
            stronger = peak > targets[0]
            targets[0, stronger], targets[2, stronger], targets[3, stronger] = peak[stronger], up_x / 0.09, up_y / 0.09
            targets[4, stronger] = ((z - nearest[stronger]) / OFFSET_UNIT_M).clip(0, 3)
        return depth_features(depth, focal), targets

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        truth = targets[0]
        weights = torch.stack([1 + 2 * truth[:, 0], torch.full_like(truth[:, 0], 0.3)], dim=1)
        maps = functional.binary_cross_entropy_with_logits(output[:, :2], truth[:, :2], weights)
        return 20 * maps + 3 * ((output[:, 2:] - truth[:, 2:]).abs() * truth[:, :1]).mean()
