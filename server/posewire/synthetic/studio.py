"""Colour photographs of one object among clutter. Lengths are in diameters of that object."""

from dataclasses import dataclass

import cv2
import numpy as np

from posewire.compiled import Array
from posewire.geometry.camera import Camera
from posewire.geometry.mesh import Mesh, Texture, normalised
from posewire.geometry.rigid import look_at, rigid, transform
from posewire.geometry.surfaces import Solid, Surfaces, draw
from posewire.synthetic import shapes
from posewire.synthetic.clutter import random_rotation
from posewire.synthetic.prints import random_print
from posewire.synthetic.props import random_prop
from posewire.synthetic.render import Light, Picture, lit
from posewire.synthetic.sensor import blotches

RANGE = (2.5, 12.0)


@dataclass(frozen=True)
class Studio:
    prints: list[Array]
    props: list[Solid]
    tables: list[Solid]

    @classmethod
    def stocked(cls, rng: np.random.Generator, count: int) -> Studio:
        prints = [random_print(rng) for _ in range(count)]
        props = [Solid(random_prop(rng, prints).scaled(rng.uniform(0.35, 1.7))) for _ in range(count)]
        return cls(prints, props, [_table(rng, image) for image in prints])

    def photograph(self, rng: np.random.Generator, camera: Camera, subject: Solid, pose: Array) -> Picture:
        """The subject has label 0. It rests on a table among other things, some of them in front of it."""
        up = normalised(normalised(rng.normal(size=3) * (1, 1, 0)) * rng.uniform(0, 2.5) + (0, 0, -1))
        lowest = (transform(pose, subject.mesh.vertices[::7]) - pose[:3, 3]) @ up
        foot = pose[:3, 3] + up * (lowest.min() - rng.choice([0, 0, 0, 0.5]))
        table = look_at(foot, foot + up, rng.normal(size=3))
        placed = [(subject, pose)]
        for _ in range(rng.choice([0, 0, 1, 1, 2])):
            occluder, place = self._prop(rng, pose[:3, 3] * (1 - 0.8 / pose[2, 3]))
            aside = 0.7 * np.abs(occluder.mesh.vertices).max() + rng.uniform(0, 0.35)
            placed.append((occluder, rigid(normalised(rng.normal(size=3) * (1, 1, 0)) * aside) @ place))
        for _ in range(rng.choice([0, 3, 6, 10])):
            reach = rng.uniform(0.8, 0.6 + 0.7 * camera.width * pose[2, 3] / camera.fx)
            spot = normalised(rng.normal(size=3) * (1, 1, 0)) * reach + (0, 0, 0.25)
            placed.append(self._prop(rng, transform(table, spot)))
        things = len(placed)
        if rng.random() < 0.8:
            placed.append((self.tables[rng.integers(len(self.tables))], table @ rigid((*rng.normal(0, 1, 2), 0))))
        drawn = draw(camera, placed)
        self._repaint(rng, drawn, things, bare=subject.mesh.colors is None)
        picture = lit(camera, drawn, studio_light(rng, up))
        backdrop = self._backdrop(rng, camera)
        cv2.copyTo(backdrop, (drawn.labels < 0).view(np.uint8), picture.rgb)
        shade = crevices(drawn.depth, rng.uniform(0.03, 0.2) * camera.fx / pose[2, 3])
        shade *= np.where(drawn.labels == 0, np.float32(rng.uniform(0, 4)), np.float32(rng.choice([0, 0, 1, 2.5])))
        shade += blotches(rng, shade.shape, rng.uniform(15, 60)) * np.float32(rng.uniform(0, 0.2))
        picture.rgb[:] = cv2.multiply(picture.rgb, cv2.cvtColor(cv2.exp(-shade), cv2.COLOR_GRAY2RGB), dtype=cv2.CV_8U)
        return picture

    def _prop(self, rng: np.random.Generator, position: Array) -> tuple[Solid, Array]:
        return self.props[rng.integers(len(self.props))], rigid(position) @ random_rotation(rng)

    def _backdrop(self, rng: np.random.Generator, camera: Camera) -> Array:
        image = self.prints[rng.integers(len(self.prints))]
        turn = cv2.getRotationMatrix2D(rng.uniform(0, len(image), 2).tolist(), rng.uniform(0, 360), rng.uniform(0.6, 2))
        return cv2.warpAffine(image, turn, (camera.width, camera.height), borderMode=cv2.BORDER_REFLECT)

    def _repaint(self, rng: np.random.Generator, drawn: Surfaces, things: int, bare: bool) -> None:
        """The subject's neighbours may share its colours."""
        colors, labels, paint = drawn.colors, drawn.labels, repaint(rng, drawn, 0, bare)
        if len(paint) and rng.random() < 0.4:
            twin = labels == rng.integers(1, things + 1)
            mean = colors[twin].mean(axis=0) if twin.any() else 0
            colors[twin] = (colors[twin] - mean) * rng.uniform(0, 0.5) + rng.choice(paint) * rng.uniform(0.8, 1.2, 3)


def repaint(rng: np.random.Generator, drawn: Surfaces, label: int, bare: bool) -> Array:
    """A real object's colours are not quite its mesh's. Returns those of its pixels."""
    colors, own = drawn.colors, drawn.labels == label
    paint = colors[own]
    if bare:
        paint[:] = shapes.random_color(rng).clip(8, 255)
    grey = paint.mean(axis=1, keepdims=True)
    paint = (grey + (paint - grey) * np.float32(rng.uniform(0.75, 1.35))).clip(1, 255)
    colors[own] = paint = (paint / 128) ** np.float32(rng.uniform(0.8, 1.4)) * 128 * np.exp(rng.normal(0, 0.05, 3))
    if len(paint) and rng.random() < 0.2:  # metal or foil that mirrors a window
        normals = drawn.normals[own]
        colors[own] += rng.uniform(40, 220) * np.interp(normals @ rng.choice(normals), (0.85, 0.98), (0, 1))[:, None]
    return paint


def random_pose(rng: np.random.Generator) -> Array:
    """camera_from_object, straight ahead."""
    return rigid((0, 0, np.exp(rng.uniform(*np.log(RANGE))))) @ random_rotation(rng)


def _table(rng: np.random.Generator, image: Array) -> Solid:
    sheet = shapes.painted(shapes.sheet(rng.uniform(3, 12), rng.uniform(3, 12), 6), 255)
    uvs = sheet.vertices[sheet.faces, :2] / rng.uniform(1.2, 4)
    return Solid(Mesh(sheet.vertices, sheet.faces, sheet.colors, (Texture(range(len(uvs)), uvs, image),)))


def studio_light(rng: np.random.Generator, up: Array) -> Light:
    towards, fill = up * rng.uniform(0, 1.5) + rng.normal((0, 0, -0.5), 0.6), normalised(rng.normal((0, 0, -0.6), 1))
    ambient = rng.uniform(0.15, 0.9)
    gloss, shininess = rng.choice([0.05, 0.3, 0.8]) * rng.random(), np.exp(rng.uniform(2.3, 5))
    diffuse, strength = (1.15 - ambient) * rng.uniform(0.4, 1.2), rng.uniform(0, 0.45)
    return Light(tuple(towards), ambient, diffuse, gloss, shininess, tuple(fill * strength), rng.uniform(0.2, 0.7))


def crevices(depth: Array, reach_px: float) -> Array:
    """How far each pixel lies behind its surroundings, which keep light from it."""
    inverse = cv2.divide(1.0, cv2.max(depth, 1e-3)) * (depth > 0)  # linear across a plane
    side = 2 * int(reach_px) + 3
    return ((cv2.blur(inverse, (side, side), borderType=cv2.BORDER_REPLICATE) - inverse) * depth * depth).clip(0, 0.12)
