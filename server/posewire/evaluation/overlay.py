"""Drawing results over the picture that they came from."""

from collections.abc import Mapping

import cv2
import numpy as np

from posewire.compiled import Array
from posewire.frames.frame import Frame
from posewire.frames.views import Views
from posewire.geometry.rigid import from_quaternion, invert, transform
from posewire.geometry.vectors import NEAR_M
from posewire.hands.model.skeleton import PARENTS
from posewire_client import Hand, Poses, TrackedObject
from posewire_client.v1.service_pb2 import ObjectInfo

SIDE_COLORS = {"left": (90, 200, 255), "right": (255, 170, 60)}
OBJECT_COLOR, PREDICTED_COLOR, REJECTED_COLOR = (90, 240, 150), (170, 170, 170), (255, 110, 110)
AXIS_COLORS = ((255, 70, 70), (70, 255, 70), (90, 130, 255))
_CORNERS = np.array([(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])
_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])
_SUBPIXEL_BITS = 4


def draw_overlay(frame: Frame, poses: Poses, objects: Mapping[str, ObjectInfo]) -> Array:
    """RGB. Inferred joints are hollow, predicted tracks grey, and rejected candidates red."""
    canvas = _Canvas(Views(frame))
    for status in poses.searches:
        if status.position and not status.found:
            pose = from_quaternion(status.position, status.rotation)
            text = f"{status.name} {status.probability:.0%}: {status.reason}"
            _draw_box(canvas, pose, objects.get(status.name), text, REJECTED_COLOR)
    for thing in poses.objects:
        if thing.state != "lost":
            _draw_object(canvas, thing, objects.get(thing.name))
    for hand in poses.hands:
        if hand.state != "lost":
            _draw_hand(canvas, hand)
    return canvas.image


class _Canvas:
    def __init__(self, views: Views) -> None:
        self._camera, pose = views.camera, views.frame.main.world_from_camera
        self._camera_from_frame = np.eye(4) if pose is None else invert(pose)
        self._thickness = max(1, round(views.camera.width / 400))
        if views.color:
            self.image = views.color.rgb.copy()
        else:
            shades = cv2.convertScaleAbs(views.pixels.depth, alpha=150)
            self.image = cv2.resize(
                cv2.applyColorMap(shades, cv2.COLORMAP_BONE), (views.camera.width, views.camera.height)
            )

    def _pixels(self, points: Array) -> tuple[Array, Array]:
        seen = transform(self._camera_from_frame, points)
        return (self._camera.project(seen).clip(-2e4, 2e4) * 2**_SUBPIXEL_BITS).astype(np.int32), seen[..., 2] > NEAR_M

    def lines(self, segments: Array, color: tuple[int, int, int]) -> None:
        pixels, ahead = self._pixels(segments)
        cv2.polylines(
            self.image, list(pixels[ahead.all(axis=1)]), False, color, self._thickness, cv2.LINE_AA, _SUBPIXEL_BITS
        )

    def dot(self, point: Array, filled: bool) -> None:
        radius = (self._thickness + 1) << _SUBPIXEL_BITS
        cv2.circle(
            self.image,
            self._pixels(point)[0],
            radius,
            (255, 255, 255),
            -1 if filled else 1,
            cv2.LINE_AA,
            _SUBPIXEL_BITS,
        )

    def label(self, point: Array, text: str, color: tuple[int, int, int]) -> None:
        x, y = (self._pixels(point)[0] >> _SUBPIXEL_BITS).tolist()
        scale = 0.22 * (self._thickness + 0.2)
        (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
        cv2.rectangle(self.image, (x + 5, y + 8), (x + width + 11, y + height + 16), (20, 22, 28), -1)
        cv2.putText(self.image, text, (x + 8, y + height + 11), cv2.FONT_HERSHEY_SIMPLEX, scale, color, 1, cv2.LINE_AA)


def _draw_hand(canvas: _Canvas, hand: Hand) -> None:
    color = SIDE_COLORS[hand.side] if hand.state == "tracked" else PREDICTED_COLOR
    canvas.lines(np.stack([hand.joints[1:], hand.joints[PARENTS[1:]]], axis=1), color)
    for joint, inferred in zip(hand.joints, hand.inferred):
        canvas.dot(joint, not inferred)
    canvas.label(hand.joints[0], f"{hand.id} {hand.side}" + " pinch" * hand.pinching + " grab" * hand.grabbing, color)


def _draw_object(canvas: _Canvas, thing: TrackedObject, info: ObjectInfo | None) -> None:
    color = OBJECT_COLOR if thing.state == "tracked" else PREDICTED_COLOR
    text = f"{thing.id} {thing.name}" + " held" * (thing.held_by is not None)
    _draw_box(canvas, thing.matrix, info, text, color)


def _draw_box(canvas: _Canvas, pose: Array, info: ObjectInfo | None, text: str, color: tuple[int, int, int]) -> None:
    centre, size = (np.array(info.centre_m), np.array(info.size_m)) if info else (np.zeros(3), np.full(3, 0.1))
    canvas.lines(transform(pose, centre + _CORNERS * size)[_EDGES], color)
    for axis, axis_color in zip(np.eye(3), AXIS_COLORS):
        canvas.lines(transform(pose, np.array([[centre, centre + axis * size.min() / 2]])), axis_color)
    canvas.label(transform(pose, centre), text, color)
