"""RGB-D frames of things on tables, in bins and in hands, with the faults of real meshes and real cameras."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from posewire.compiled import Array
from posewire.frames.frame import Frame
from posewire.geometry.camera import Camera
from posewire.geometry.capsules import NO_CAPSULES
from posewire.geometry.mesh import Mesh, join, normalised
from posewire.geometry.rigid import invert, rigid, transform
from posewire.geometry.surfaces import Solid, Surfaces, draw
from posewire.hands.model.skeleton import PARENTS, RADII_M
from posewire.synthetic import clutter, shapes
from posewire.synthetic.bystanders import random_body, random_robot
from posewire.synthetic.hand_rig import SKIN, load_rig
from posewire.synthetic.prints import random_print
from posewire.synthetic.props import printed, random_package, random_part, random_prop
from posewire.synthetic.render import Picture, lit
from posewire.synthetic.sensor import Sensor, as_mitten, blotches
from posewire.synthetic.studio import crevices, repaint, studio_light
from posewire.training.hand_samples import Arms, over_surface

SIZE_PX = (512, 384)
DIAMETERS_M = (0.055, 0.28)
IMPOSTOR_SHARE = 0.15
MISSIZED_SHARE, MAX_SIZE_ERROR = 0.2, 0.15


@dataclass(frozen=True)
class Shot:
    frame: Frame
    hands: Array  # capsules, as a tracker would give them
    labels: Array  # the things come first, in the order given
    poses: Array  # camera_from_mesh of each
    scales: Array  # of each real thing against its mesh
    genuine: Array  # or else the thing only resembles its mesh


def random_mesh(rng: np.random.Generator, prints: list[Array]) -> Mesh:
    """Centred, in metres, and often without colours, as CAD files are."""
    kind = rng.choice(3, p=(0.35, 0.45, 0.2))
    mesh = random_prop(rng, prints) if kind == 0 else random_part(rng) if kind == 1 else random_package(rng, prints)
    mesh = mesh.scaled(float(np.exp(rng.uniform(*np.log(DIAMETERS_M)))))
    return replace(mesh, colors=None) if not mesh.textures and rng.random() < 0.4 else mesh


class Workplaces:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self.prints = rng, [random_print(rng) for _ in range(40)]
        self._arms = Arms(rng, [load_rig()], 1.0)
        self._others = [random_mesh(rng, self.prints) for _ in range(80)]
        self._backdrops = [_backdrop(rng, image) for image in self.prints]

    def shoot(self, meshes: Sequence[Mesh]) -> Shot:
        rng, focal = self._rng, self._rng.uniform(420, 680)
        camera = Camera(*SIZE_PX, focal, focal, SIZE_PX[0] / 2, SIZE_PX[1] / 2)
        others = [self._others[i] for i in rng.integers(len(self._others), size=rng.choice([0, 1, 3, 6]))]
        if rng.random() < 0.25:  # a crowd of simple printed shapes, which offers a near fit to almost any mesh
            others = [random_package(rng, self.prints).scaled(rng.uniform(0.08, 0.22)) for _ in range(12)]
        is_missized = rng.random(len(meshes) + len(others)) < MISSIZED_SHARE
        scales = 1 + np.where(is_missized, MAX_SIZE_ERROR, 0.025) * rng.uniform(-1, 1, len(is_missized))
        genuine = rng.random(len(meshes)) > IMPOSTOR_SHARE
        made = [mesh if is_genuine else self._impostor(mesh) for mesh, is_genuine in zip(meshes, genuine)]
        things = [Solid(self._as_made(mesh).scaled(scale)) for mesh, scale in zip([*made, *others], scales)]
        distance_m = float(np.exp(rng.uniform(np.log(0.33), np.log(1.15))))
        scene = clutter.table_scene(rng, things, self._backdrops, distance_m, flat_share=0.6)
        aside = rigid(rotation_vector=rng.normal(0, (0.2, 0.25, 0)) * (rng.random() < 0.25))  # to the image's edge
        placed, world = [(solid, aside @ pose) for solid, pose in scene.placed], aside @ scene.camera_from_world
        if rng.random() < 0.25:
            reach = np.abs([(invert(world) @ pose)[:2, 3] for _, pose in placed[: len(things)]]).max(axis=0)
            placed.append((_bin(rng, reach + rng.uniform(0.06, 0.12)), world))
        if rng.random() < 0.3:
            bystander = random_robot(rng) if rng.random() < 0.6 else shapes.patterned(random_body(rng), rng, 3)
            spot = (*rng.normal((0, 0.3), 0.18), rng.uniform(0.05, 0.2))
            placed.append((Solid(bystander), world @ rigid(spot, rng.normal(0, 0.7, 3))))
        for _ in range(rng.choice([0, 0, 6, 16])):  # the rest of the room
            furniture = self._as_made(self._others[rng.integers(len(self._others))]).scaled(rng.uniform(1, 4))
            angle = rng.normal(0, 1)
            spot = np.array([np.sin(angle), np.cos(angle), rng.normal(-0.1, 0.15)]) * rng.uniform(0.55, 1.3)
            placed.append((Solid(furniture), world @ rigid(spot) @ clutter.random_rotation(rng)))
        hands = self._reach_in(placed, world) if rng.random() < 0.45 else NO_CAPSULES
        drawn = draw(camera, placed)
        for label, thing in enumerate(things):
            repaint(rng, drawn, label, thing.mesh.colors is None)
        if rng.random() < 0.2:  # ceiling lights glare on whatever faces up
            upwards = np.interp(drawn.normals @ world[:3, 2], (0.85, 0.97), (0, 1)) * (drawn.labels < len(things))
            drawn.colors[:] += (upwards * rng.uniform(40, 300))[..., None]
        light = studio_light(rng, world[:3, 2])._replace(shadow_m=rng.uniform(0.02, 0.15))
        picture = lit(camera, drawn, light._replace(gloss=light.gloss * rng.random()))
        rgb, depth = _as_photographed(rng, picture, camera), _as_measured(rng, picture, drawn, camera, distance_m)
        frame = Frame.from_arrays(rgb, depth, intrinsics=camera.projection[:4], time_ns=0)
        poses = np.array([pose for _, pose in placed[: len(meshes)]])
        return Shot(frame, hands, np.where(drawn.labels < len(things), drawn.labels, -1), poses, scales, genuine)

    def _impostor(self, mesh: Mesh) -> Mesh:
        """The same shape in other colours, or the same colours on other proportions."""
        rng = self._rng
        if mesh.textures and rng.random() < 0.6:
            return printed(mesh, [self.prints[i] for i in rng.integers(len(self.prints), size=3)], rng)
        if mesh.colors is not None and np.ptp(mesh.colors) > 60 and not mesh.textures and rng.random() < 0.6:
            return replace(mesh, colors=np.roll(mesh.colors, rng.integers(1, 3), axis=1))
        longest = np.argsort(np.ptp(mesh.vertices, axis=0))[rng.integers(1, 3)]
        stretch = rng.uniform(1.25, 1.6) ** rng.choice([-1, 1])
        return replace(mesh, vertices=mesh.vertices * np.where(np.arange(3) == longest, stretch, rng.uniform(0.9, 1.1)))

    def _as_made(self, mesh: Mesh) -> Mesh:
        """A little out of shape, and seldom quite the mesh's colour."""
        rng, size = self._rng, np.ptp(mesh.vertices)
        waves = np.sin(mesh.vertices @ rng.normal(0, 5 / size, (3, 3)) + rng.uniform(0, 6.3, 3))
        vertices = mesh.vertices * rng.normal(1, 0.012, 3) + waves * size * rng.exponential(0.004)
        if mesh.colors is None:
            if rng.random() < 0.25:  # CAD leaves out labels and paint
                return printed(replace(mesh, vertices=vertices), [self.prints[rng.integers(len(self.prints))]], rng)
            return replace(mesh, vertices=vertices)
        grey = mesh.colors.mean(axis=1, keepdims=True)
        colors = (grey + (mesh.colors - grey) * np.exp(rng.normal(0, 0.25))) * np.exp(rng.normal(0, 0.25))
        return replace(mesh, vertices=vertices, colors=colors.clip(0, 255).astype(np.uint8))

    def _reach_in(self, placed: list[tuple[Solid, Array]], camera_from_world: Array) -> Array:
        """Adds an arm, which may hold the first thing. Sometimes the tracker misses the hand, or its arm."""
        rng, arm = self._rng, self._arms.random(float(self._rng.choice([-1, 1])))
        pose = camera_from_world @ rigid((*rng.normal(0, 0.1, 2), rng.uniform(0, 0.15))) @ over_surface(rng, arm)
        joints, (thing, _) = transform(pose, arm.joints), placed[0]
        if rng.random() < 0.7:
            turn, tips = clutter.random_rotation(rng), joints[[4, 4, 8, 12]].mean(axis=0)
            away = normalised(normalised(tips - joints[0]) + rng.normal(0, 0.4, 3))
            depth = (transform(turn, thing.mesh.vertices) @ away).min()
            placed[0] = thing, rigid(tips - away * depth * rng.uniform(0.3, 1)) @ turn
        skin = np.multiply(SKIN, rng.uniform(0.3, 1.15) * rng.normal(1, 0.05, 3))
        bare = True if arm.solid.mesh.colors is None else arm.solid.mesh.colors.any(axis=1, keepdims=True)
        placed.append((Solid(shapes.painted(arm.solid.mesh, np.where(bare, skin, shapes.random_color(rng)))), pose))
        joints += rng.normal(0, 0.005, 3) + rng.normal(0, 0.004, joints.shape)
        bones = np.column_stack([joints[PARENTS[1:]], joints[1:], RADII_M[1:]])
        forearm = [*joints[0], *joints[0] + 0.28 * normalised(pose[:3, 2] + rng.normal(0, 0.15, 3)), 0.05]
        return [NO_CAPSULES, bones, np.vstack([bones, forearm])][rng.choice([0, 1, 2, 2, 2])]


def _backdrop(rng: np.random.Generator, image: Array) -> Solid:
    """A unit square. Most tables are nearly plain."""
    contrast = rng.choice([0.03, 0.1, 0.3, 1])
    faded = (image * contrast + (1 - contrast) * shapes.random_color(rng)).clip(0, 255).astype(np.uint8)
    return Solid(printed(shapes.sheet(1, 1, 24), [np.tile(faded, (3, 3, 1))], rng))


def _bin(rng: np.random.Generator, reach: Array) -> Solid:
    (x, y), height, wall = reach, rng.uniform(0.02, 0.14), rng.uniform(0.003, 0.025)
    sides = [shapes.box((2 * x, wall, height), 4).moved(rigid((0, sign * y, height / 2))) for sign in (-1, 1)]
    ends = [shapes.box((wall, 2 * y, height), 4).moved(rigid((sign * x, 0, height / 2))) for sign in (-1, 1)]
    floor = shapes.sheet(2 * x, 2 * y, 4).moved(rigid((0, 0, 0.0005)))
    return Solid(shapes.painted(join([floor, *sides, *ends]), shapes.random_color(rng)))


def _as_photographed(rng: np.random.Generator, picture: Picture, camera: Camera) -> Array:
    """Shade, white balance, exposure that may clip, blur, motion, noise and compression."""
    shade = np.tanh(crevices(picture.depth, rng.uniform(0.005, 0.03) * camera.fx) * np.float32(rng.uniform(10, 60)))
    shade = cv2.GaussianBlur(shade, (0, 0), 3) * np.float32(rng.choice([0, 0.1, 0.3]))
    shade += blotches(rng, shade.shape, rng.uniform(30, 150)) * np.float32(rng.uniform(0, 0.15))
    exposure = (110 / (picture.rgb[::8, ::8].mean() + 10)) ** rng.uniform(0.3, 1)  # a dark table makes things clip
    gains = exposure * np.exp(rng.normal(0, 0.06, 3) + rng.normal(0, 0.2))
    rgb = picture.rgb * np.exp(-shade)[..., None] * gains.astype(np.float32)
    if rng.random() < 0.2:
        streak = cv2.line(np.zeros((25, 25), np.float32), (12, 12), rng.normal(12.5, 5, 2).astype(int).tolist(), 1.0)
        rgb = cv2.filter2D(rgb, -1, (streak + streak[::-1, ::-1]) / (2 * streak.sum()))
    sensor = Sensor(color_noise=rng.uniform(0, 5), color_blur_px=rng.uniform(0.4, 1.3))
    encoded = cv2.imencode(".jpg", sensor.color(replace(picture, rgb=rgb), rng), [1, int(rng.integers(70, 100))])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR)


def _as_measured(
    rng: np.random.Generator, picture: Picture, drawn: Surfaces, camera: Camera, distance_m: float
) -> Array:
    """Beyond a sensor's usual faults: smoothing, holes in dark and shiny things, warping and poor registration."""
    sensor = Sensor.random(rng)
    if rng.random() < 0.55:  # a stereo camera's filters melt small things, and may eat into them
        sensor = replace(sensor, smear_px=rng.uniform(2, 8), smear_m=rng.uniform(0.015, 0.05), holes=0.0)
        sensor = replace(sensor, noise_m=sensor.noise_m / 2, grain_px=rng.uniform(6, 16), grazing_limit=0.03)
        if rng.random() < 0.5:
            sensor = replace(sensor, window_px=0, baseline_m=sensor.baseline_m * rng.choice([0, 1]))
            picture = replace(picture, depth=cv2.dilate(picture.depth, np.ones([2 * rng.integers(1, 4) + 1] * 2, "u1")))
    depth = sensor.depth(picture, camera, rng)
    if rng.random() < 0.12:
        depth = as_mitten(depth * 1000, 1000 * distance_m / camera.fx, rng) / 1000
    patches = blotches(rng, depth.shape, rng.uniform(8, 40))
    poor = (rng.random(drawn.labels.max() + 2) < 0.08)[drawn.labels] | (drawn.colors[..., 1] < rng.normal(10, 15))
    depth = np.where(poor & (patches > rng.normal(0.3, 0.7)), np.float32(0), depth)
    warp = blotches(rng, depth.shape, rng.uniform(25, 120)) * np.float32(rng.uniform(0, 0.004))
    shift = np.column_stack([np.eye(2), rng.normal(0, rng.choice([0.5, 0.5, 1.5, 1.5, 3, 6]), 2)])
    return cv2.warpAffine(depth * (1 + warp * depth), shift, SIZE_PX, flags=cv2.INTER_NEAREST)
