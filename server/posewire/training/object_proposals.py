"""Teaching a network to mark objects and the boundaries between them, on procedural shapes only."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from posewire.compiled import Array
from posewire.frames.features import DEPTH_CHANNELS, rgbd_features
from posewire.synthetic.sensor import blotches
from posewire.training.networks import UNet
from posewire.training.trainer import ExampleTask, Sample
from posewire.training.workplaces import Shot, Workplaces, random_mesh

SIDE_PX = 128
CROPS = 4  # of each shot


class ObjectProposals(ExampleTask):
    samples = 24_000
    steps = 14_000
    batch = 16

    def network(self) -> nn.Module:
        return nn.Sequential(UNet(3 + DEPTH_CHANNELS, 8, (16, 32, 64, 128), (1, 1, 2, 2), 3), nn.PixelShuffle(2))

    def render(self, rng: np.random.Generator) -> Iterator[Sample]:
        workplaces = Workplaces(rng)
        stock = [random_mesh(rng, workplaces.prints) for _ in range(200)]
        while True:
            shot = workplaces.shoot([stock[i] for i in rng.integers(len(stock), size=rng.integers(1, 8))])
            yield from (cropped(shot, rng) for _ in range(CROPS))

    def example(self, sample: Sample, rng: np.random.Generator) -> tuple[Array, ...]:
        flip, swap = rng.choice([1, -1]), rng.random() < 0.2
        rgb, depth, instances = (
            np.ascontiguousarray(image[:, ::flip].swapaxes(0, int(swap)))
            for image in (sample["rgb"], sample["depth_mm"], sample["instances"])
        )
        rgb = cv2.transform(rgb, np.diag(rng.uniform(0.8, 1.2, 3) * rng.uniform(0.5, 1.4))[rng.permutation(3)])
        if rng.random() < 0.3:  # everything in much the same colour
            rgb = cv2.addWeighted(rgb, 0.35, np.full_like(rgb, rng.integers(256, size=3)), 0.65, 0)
        rgb = _with_print(np.roll(rgb, rng.integers(-1, 2, 2), (0, 1)), instances, rng)
        rgb = rgb * (1 + rng.uniform(0, 0.25) * blotches(rng, depth.shape, rng.uniform(1, 25))[..., None])
        metres = depth * np.float32(0.001)
        metres += metres**2 * np.float32(rng.uniform(0, 0.004)) * blotches(rng, depth.shape, rng.uniform(5, 30))
        if rng.random() < 0.4:  # structured light measures disparity in steps
            steps = np.float32(rng.uniform(200, 600))
            metres = np.where(depth > 0, steps / np.round(steps / np.maximum(metres, 0.01)).clip(1), np.float32(0))
        if rng.random() < 0.1:  # no colour at all
            rgb = rgb * 0
        edges = cv2.morphologyEx(instances, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
        features = rgbd_features(rgb, metres, float(sample["focal"]))
        return features, np.stack([instances > 0, edges > 0])

    def loss(self, output: torch.Tensor, *targets: torch.Tensor) -> torch.Tensor:
        # A gap in a boundary merges two objects, so boundaries weigh more.
        weights = output.new_tensor([1.5, 3.0])[:, None, None]
        return functional.binary_cross_entropy_with_logits(output, targets[0], pos_weight=weights)


def cropped(shot: Shot, rng: np.random.Generator) -> Sample:
    assert shot.frame.color and shot.frame.depth
    camera = shot.frame.color.camera
    side = int(camera.height * rng.uniform(0.6, 1))
    top, left = (int(rng.integers(whole - side + 1)) for whole in (camera.height, camera.width))

    def cut(image: Array, interpolation: int = cv2.INTER_NEAREST_EXACT) -> Array:
        return cv2.resize(image[top : top + side, left : left + side], (SIDE_PX, SIDE_PX), interpolation=interpolation)

    return {
        "rgb": cut(shot.frame.color.pixels, cv2.INTER_AREA),
        "depth_mm": cut((shot.frame.depth.pixels * 1000).clip(0, 60_000).astype(np.uint16)),
        "instances": cut((shot.labels + 1).astype(np.uint8)),
        "focal": np.array(camera.fx * SIDE_PX / side),
    }


def _with_print(rgb: Array, instances: Array, rng: np.random.Generator) -> Array:
    """Sharp marks on the table and on some objects, such as tape and labels."""
    marked = rgb.copy()
    for _ in range(rng.choice([0, 6, 25])):
        corners = (rng.uniform(0, SIDE_PX, 2) + rng.normal(0, rng.choice([3, 8, 25]), (4, 2))).astype(np.int32)
        cv2.fillPoly(marked, [corners], (rng.integers(256, size=rng.choice([1, 3])) * np.ones(3)).tolist())
    return np.where((rng.random(256) < 0.6)[instances][..., None], marked, rgb)
