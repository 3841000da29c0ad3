"""Rendered right hands at two moments, cut out and framed as an album's portraits are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from posewire.compiled import Array
from posewire.geometry.camera import Camera
from posewire.geometry.mesh import Mesh, Texture
from posewire.geometry.rigid import rigid, transform
from posewire.geometry.surfaces import Solid, draw
from posewire.hands.detect.landmarks import as_landmarks, crop_around
from posewire.hands.model.skeleton import ANGLES, HINGE_JOINTS, LOWER_RAD, MIDDLE_M, UPPER_RAD
from posewire.synthetic import clutter, shapes
from posewire.synthetic.bystanders import random_robot
from posewire.synthetic.hand_rig import HandRig
from posewire.synthetic.hand_scenes import BACK_TO_CAMERA, PALM_TO_CAMERA, random_angles, random_skin
from posewire.synthetic.render import Light, lit
from posewire.synthetic.sensor import blotches
from posewire.synthetic.studio import Studio, crevices, studio_light
from posewire.training.album import PORTRAIT_MARGIN, PORTRAIT_PX
from posewire.training.hand_samples import Arms
from posewire.training.trainer import Sample

GLOVES = np.array(
    [(235, 235, 235), (225, 215, 190), (70, 130, 220), (120, 180, 230), (30, 30, 35), (120, 90, 200), (230, 200, 60)]
)
GLOVED_SHARE, NO_HAND_SHARE = 0.22, 0.1
TEXTURE_LEVEL = 180  # what a skin's picture is scaled to, so that any tone can multiply it
_SHADE = np.array([0.8, 1.1, 1.15], np.float32)  # light that passes through skin reddens the shade between fingers
_UNIT_LENS = Camera(PORTRAIT_PX, PORTRAIT_PX, 1000.0, 1000.0, 0.0, 0.0)

Placed = list[tuple[Solid, Array]]


class Sitter:
    """One person's hand, with its skin or glove and its sleeve."""

    def __init__(self, rng: np.random.Generator, person: HandRig, texture: Array | None) -> None:
        self.person, self._skin = person, random_skin(rng) * np.exp(rng.normal(0, 0.04, 3))
        self._sleeve = shapes.random_color(rng) if rng.random() < 0.45 else None
        self._bend, self.is_gloved = rng.normal(0, (0.25, 0.42)), rng.random() < GLOVED_SHARE
        self._texture = None if self.is_gloved else texture
        vertices = person.mesh.vertices
        mottle = np.sin(vertices @ rng.normal(0, 150, (3, 8)) + rng.uniform(0, 6.3, 8)) @ rng.normal(0, 0.015, (8, 1))
        self._paint = (1 + mottle) * (1 if self._texture is None else 255 / TEXTURE_LEVEL)
        self._glove = GLOVES[rng.integers(len(GLOVES))] if rng.random() < 0.7 else shapes.random_color(rng)
        if self.is_gloved:
            self.person = person.varied(rng, 1.0, 0.8)
            coated = (vertices[:, 1:2] < rng.normal(0, 0.005)) & (rng.random() < 0.2)  # as on work gloves
            self._paint = self._paint * np.where(coated, shapes.random_color(rng), self._glove).clip(10, 255)

    def pose(self, angles: Array, chirality: float) -> tuple[Solid, Array]:
        mesh, joints = self.person.pose(angles, chirality, self._skin, self._bend, self._sleeve)
        assert mesh.colors is not None
        colors, own, faces = mesh.colors.astype(float), len(self._paint), self.person.mesh.faces
        colors[:own] = self._paint * (1 if self.is_gloved else colors[:own])
        if self.is_gloved:
            colors[own : own + 48] = self._glove  # the cuff
        textures: tuple[Texture, ...] = ()
        if self._texture is not None and self.person.uvs is not None:
            textures = (Texture(range(len(faces)), self.person.uvs[faces], self._texture),)
        return Solid(Mesh(mesh.vertices, mesh.faces, colors, textures)), joints


def render_portraits(rng: np.random.Generator, rigs: Sequence[HandRig], skins: Sequence[Array]) -> Iterator[Sample]:
    """`skins` are textures for all the rigs but the first."""
    rigs = [rigs[0], *rigs[1:], *rigs[1:]]
    arms, props, robots = Arms(rng, rigs, 1.2), Studio.stocked(rng, 24).props, [random_robot(rng) for _ in range(12)]
    textures = [
        cv2.convertScaleAbs(skin * (TEXTURE_LEVEL / np.median(skin[skin.any(axis=2)], axis=0))) for skin in skins
    ]
    while True:
        number = rng.integers(len(arms.people))
        texture = textures[rng.integers(len(textures))] if textures and number % len(rigs) else None
        sitter, is_hand = Sitter(rng, arms.people[number], texture), rng.random() > NO_HAND_SHARE
        (angles, held), pose = arms.gesture(sitter.person), _random_place(rng)
        around = _surroundings(rng, sitter, props, pose[:3, 3])
        if not is_hand:
            around = [_decoy(rng, sitter, props, robots, pose)]
        light = studio_light(rng, np.array([*rng.normal(0, 0.7, 2), -0.5]))
        light, finish = (
            light._replace(ambient=light.ambient + 0.15, shadow_m=0.1 * light.shadow_m, gloss=0.4 * light.gloss),
            int(rng.integers(2**32)),
        )
        pictures = []
        for _ in range(2):
            solid, joints = sitter.pose(angles, 1.0)
            hand_pose = pose @ rigid(np.negative(MIDDLE_M))
            own = [(solid, hand_pose), *([(held[0], hand_pose @ held[1])] if held else [])] if is_hand else []
            pictures.append(_portrait(finish, own + around, transform(hand_pose, joints), light, sitter.is_gloved))
            pace = rng.exponential(1.0)
            angles = _moved_on(rng, angles, pace * (0.3 if held else 1))
            pose = pose @ rigid((0, 0, 0), rng.normal(0, 0.13 * pace, 3))
            around = [(thing, rigid(rng.normal(0, 0.012 * pace, 3)) @ place) for thing, place in around]
        portraits, points, shown = zip(*pictures)
        if not is_hand or min(shown) > 0.04:
            yield {"portraits": np.array(portraits), "points": np.array(points, "f4"), "is_hand": np.array(is_hand)}


def _random_place(rng: np.random.Generator) -> Array:
    facing = rigid(rotation_vector=rng.normal(0, 0.6, 3)) @ (BACK_TO_CAMERA, PALM_TO_CAMERA)[rng.integers(2)]
    turn = clutter.random_rotation(rng)
    hides_behind_arm = turn[2, 2] < -0.8
    return rigid((0, 0, rng.uniform(0.3, 1.0))) @ (facing if rng.random() < 0.45 or hides_behind_arm else turn)


def _moved_on(rng: np.random.Generator, angles: Array, pace: float) -> Array:
    shares = (0.2 * pace * rng.exponential(1.0, 5)).clip(0, 1)[(HINGE_JOINTS - 1) // 4]
    moved = angles + shares * (random_angles(rng) - angles) + rng.normal(0, 0.02 * pace, ANGLES)
    return moved.clip(LOWER_RAD, UPPER_RAD)


def _surroundings(rng: np.random.Generator, sitter: Sitter, props: list[Solid], middle: Array) -> Placed:
    """The person's other hand, and things before and behind this one."""

    def beside(low_m: float, high_m: float, behind_m: float) -> Array:
        way, reach = rng.uniform(0, 6.3), rng.uniform(low_m, high_m)
        return rigid(np.add(middle, (reach * np.cos(way), reach * np.sin(way), behind_m))) @ clutter.random_rotation(
            rng
        )

    placed = []
    if rng.random() < 0.3:
        other = sitter.pose(random_angles(rng), -1.0)[0]
        placed.append((other, beside(0.03, 0.12, rng.normal(0.02, 0.05)) @ rigid(np.negative(MIDDLE_M))))
    for _ in range(rng.choice([0, 0, 0, 1, 2])):
        prop = Solid(props[rng.integers(len(props))].mesh.scaled(0.11))
        placed.append((prop, beside(0.05, 0.13, rng.normal(0.02, 0.07))))
    return placed


def _decoy(
    rng: np.random.Generator, sitter: Sitter, props: list[Solid], robots: list[Mesh], pose: Array
) -> tuple[Solid, Array]:
    """A forearm, a robot or a thing, where a hand should be."""
    match rng.integers(4):
        case 0:
            return sitter.pose(random_angles(rng), 1.0)[0], pose @ rigid((0, 0, -rng.uniform(0.17, 0.3)))
        case 1:
            return Solid(robots[rng.integers(len(robots))]), pose
    thing = props[rng.integers(len(props))].mesh.scaled(0.17)
    return Solid(shapes.painted(replace(thing, textures=()), random_skin(rng)) if rng.random() < 0.5 else thing), pose


def _portrait(finish: int, placed: Placed, joints: Array, light: Light, is_gloved: bool) -> tuple[Array, Array, float]:
    """The picture, its points, and the share of it that the first solid fills. `finish` seeds the surface's look."""
    points, rng = as_landmarks(_UNIT_LENS.projection, joints), np.random.default_rng(finish)
    x, y, side, angle = crop_around(points)
    upright, zoom = rigid(rotation_vector=(0, 0, -angle)), PORTRAIT_PX / PORTRAIT_MARGIN / side
    centre, focal = transform(upright, np.array([x, y, 0])), _UNIT_LENS.fx * zoom
    camera = replace(
        _UNIT_LENS, fx=focal, fy=focal, **dict(zip(("cx", "cy"), (PORTRAIT_PX - 1) / 2 - centre[:2] * zoom))
    )
    drawn = draw(camera, [(solid, upright @ pose) for solid, pose in placed])
    for axis in range(2):  # wrinkles
        drawn.normals[..., axis] += blotches(rng, drawn.depth.shape, rng.uniform(3, 8)) * rng.uniform(
            0, 0.08 + 0.2 * is_gloved
        )
    rgb = lit(camera, drawn, light).rgb
    shade = crevices(drawn.depth, rng.uniform(3, 8))[..., None] * rng.uniform(0, 25) * _SHADE
    rgba = np.dstack(
        [cv2.multiply(rgb, np.exp(-shade.clip(0, 1.2)), dtype=cv2.CV_8U), (drawn.labels >= 0) * np.uint8(255)]
    )
    return rgba, (transform(upright, points) - centre) * 2 / side, (drawn.labels == 0).mean()
