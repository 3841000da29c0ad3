"""Real photographs and videos, labelled by Google's networks and packed small.

python -m posewire.training.album FOLDER OUT.npz
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Annotated, NamedTuple

import cv2
import numpy as np
import typer

from posewire.compiled import Array
from posewire.frames.frame import Image
from posewire.frames.view import ColorView
from posewire.geometry.camera import Camera
from posewire.hands.detect.landmarks import Crop, LandmarkNetwork, Landmarks, cut_crop, in_crop
from posewire.hands.detect.palms import PalmDetector
from posewire.hands.model.skeleton import JOINTS, PARENTS
from posewire.inference.runtime import Runtime
from posewire.sources.video import read_video

PORTRAIT_PX, PORTRAIT_MARGIN = 144, 1.5  # a portrait is this many times as wide as its hand's crop
SCENE_PX = 256
STILLS, VIDEOS = (".jpg", ".jpeg", ".png", ".webp"), (".mp4", ".avi", ".gif", ".mov", ".webm")
FRAMES_PER_SCENE = 5  # of those that are taken from a video
SURE_PRESENCE, SURE_SIDE, MAX_SCATTER_SPANS = 0.8, 1.0, 0.13
JITTERS = ((0.95, 0.15), (1.1, -0.15))  # scales and turns of the crops whose results are averaged


class Album(NamedTuple):
    """A portrait is an upright right hand, with a rough outline of it and its arm as the alpha channel."""

    portraits: Array
    points: Array  # from −1 to 1 across the crop
    earlier: Array  # the same hand's portrait before this one, or else this one
    scenes: Array  # whole pictures, in the top left of a square
    sizes: Array  # their widths and heights
    crops: Array  # of two hands in each: x, y, side and angle, with a side of 0 for none
    complete: Array  # whether a scene is known to show no other hand

    @classmethod
    def read(cls, path: Path) -> Album:
        stored = np.load(path)
        portraits, scenes = (
            [cv2.imdecode(file, cv2.IMREAD_UNCHANGED) for file in np.split(stored[name], stored[f"{name}_ends"])[:-1]]
            for name in ("portraits", "scenes")
        )
        squares = np.zeros((len(scenes), SCENE_PX, SCENE_PX, 3), np.uint8)
        for square, scene in zip(squares, scenes):
            square[: scene.shape[0], : scene.shape[1]] = scene[..., ::-1]
        rgba = np.array([cv2.cvtColor(each, cv2.COLOR_BGRA2RGBA) for each in portraits], np.uint8)
        for each in rgba:
            each[..., 3] = cv2.blur(each[..., 3], (3, 3))
        return cls(
            rgba.reshape(-1, PORTRAIT_PX, PORTRAIT_PX, 4),
            stored["points"].astype(np.float32).reshape(-1, JOINTS, 3),
            stored["earlier"].astype(np.int64),
            squares,
            np.array([scene.shape[1::-1] for scene in scenes], np.float32).reshape(-1, 2),
            stored["crops"].reshape(-1, 2, 4),
            stored["complete"],
        )


class Teacher:
    def __init__(self) -> None:
        runtime = Runtime()
        self._palms, self._landmarks = PalmDetector(runtime), LandmarkNetwork(runtime)

    def hands(self, view: ColorView, before: list[Landmarks]) -> list[Landmarks]:
        found: list[Landmarks] = []
        for crop in self._crops(view, before):
            for _ in range(2):
                if (hand := self._landmarks.look(view, crop)).presence < 0.5:
                    break
                crop = hand.next_crop()
            if hand.presence >= 0.5 and all(hand.separation(other) > 0.4 for other in found):
                found.append(hand)
            if len(found) == 2:
                break
        return found

    def steadied(self, view: ColorView, hand: Landmarks) -> Landmarks | None:
        """The mean of several looks, if they agree."""
        x, y, side, angle = hand.next_crop()[:4]
        looks = [hand] + [self._landmarks.look(view, Crop(x, y, side * s, angle + turn)) for s, turn in JITTERS]
        mean = Landmarks(
            np.mean([look.points for look in looks], axis=0), *np.mean([look[1:3] for look in looks], axis=0)
        )
        is_sure = mean.presence > SURE_PRESENCE and abs(mean.side_vote) > SURE_SIDE
        return mean if is_sure and max(map(mean.separation, looks)) < MAX_SCATTER_SPANS else None

    def _crops(self, view: ColorView, before: list[Landmarks]) -> Iterator[Crop]:
        yield from (hand.next_crop() for hand in before)
        yield from self._palms.detect(view)[:3]
        width, height = view.camera.width, view.camera.height
        for top in (0, 2 * height // 5) if max(width, height) > 2 * SCENE_PX else ():  # for small hands
            yield from self._palms.detect(view, (width // 5, top, 4 * width // 5, top + 3 * height // 5))[:2]


def portrait(view: ColorView, hand: Landmarks) -> tuple[Array, Array]:
    crop = hand.next_crop()
    rays = crop._replace(side=crop.side * PORTRAIT_MARGIN).rays(view.camera, PORTRAIT_PX)
    large = cut_crop(view, rays @ np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]]), 2 * PORTRAIT_PX)
    rgb = cv2.resize(large, (PORTRAIT_PX, PORTRAIT_PX), interpolation=cv2.INTER_AREA)
    pixels = in_crop(view.camera.projection, rays, hand.points)
    rgba = np.dstack([rgb, _outline(rgb, pixels)])
    across = ((pixels + 0.5) / PORTRAIT_PX * 2 - 1) * PORTRAIT_MARGIN
    points = np.column_stack([across, hand.points[:, 2] * 2 / crop.side])
    return (rgba, points) if hand.side_vote > 0 else (rgba[:, ::-1], points * (-1, 1, 1))


def _outline(rgb: Array, pixels: Array) -> Array:
    """GrabCut, started from the bones. The background's alpha is 1, because WebP drops the colours under 0."""
    joints, labels = pixels.round().astype(np.int32), np.full(rgb.shape[:2], cv2.GC_BGD, np.uint8)
    cv2.fillConvexPoly(labels, np.add(joints[0], [(-20, -8), (20, -8), (70, 70), (-70, 70)]), cv2.GC_PR_BGD)
    for label, width_px in ((cv2.GC_PR_BGD, 19), (cv2.GC_PR_FGD, 7), (cv2.GC_FGD, 2)):
        cv2.fillConvexPoly(labels, cv2.convexHull(joints[[0, 1, 2, 5, 9, 13, 17]]), min(label, cv2.GC_PR_FGD))
        cv2.polylines(labels, list(np.stack([joints, joints[PARENTS]], axis=1)), False, label, width_px)
    cv2.grabCut(rgb, labels, None, np.zeros((1, 65)), np.zeros((1, 65)), 1, cv2.GC_INIT_WITH_MASK)
    return labels % 2 * 254 + 1


@dataclass
class _Pages:
    portraits: list[Array] = field(default_factory=list)
    points: list[Array] = field(default_factory=list)
    earlier: list[int] = field(default_factory=list)
    scenes: list[Array] = field(default_factory=list)
    crops: list[Array] = field(default_factory=list)
    complete: list[bool] = field(default_factory=list)

    def add_portrait(self, view: ColorView, hand: Landmarks, last: dict[int, Landmarks]) -> int:
        rgba, points = portrait(view, hand)
        same = [i for i, old in last.items() if old.side_vote * hand.side_vote > 0 and old.separation(hand) < 1.5]
        self.earlier.append(same[0] if same else len(self.points))
        self.portraits.append(_packed(cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA), 72))
        self.points.append(points.astype(np.float16))
        return len(self.points) - 1

    def add_scene(self, view: ColorView, hands: list[Landmarks], complete: bool) -> None:
        scale, crops = SCENE_PX / max(view.rgb.shape), np.zeros((2, 4), np.float32)
        for row, hand in zip(crops, hands):
            row[:] = np.multiply(hand.next_crop()[:4], (scale, scale, scale, 1))
        self.scenes.append(_packed(cv2.resize(view.rgb[..., ::-1], None, None, scale, scale, cv2.INTER_AREA), 55))
        self.crops.append(crops)
        self.complete.append(complete)

    def write(self, path: Path) -> None:
        arrays = {name: np.array(getattr(self, name)) for name in ("points", "earlier", "crops", "complete")}
        for name, files in (("portraits", self.portraits), ("scenes", self.scenes)):
            arrays[name] = np.concatenate([np.zeros(0, np.uint8), *files])
            arrays[f"{name}_ends"] = np.cumsum([len(file) for file in files], dtype=int)
        np.savez_compressed(path, allow_pickle=False, **arrays)


def _packed(bgr: Array, quality: int) -> Array:
    return cv2.imencode(".webp", bgr, [cv2.IMWRITE_WEBP_QUALITY, quality])[1]


def _views(path: Path, every: int) -> Iterator[ColorView]:
    if path.suffix.lower() in VIDEOS:
        yield from (ColorView(frame.main) for frame in islice(read_video(path), 0, None, every))
    elif (rgb := cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)) is not None:
        yield ColorView(Image(rgb, Camera.from_field_of_view(rgb.shape[1], rgb.shape[0], 60.0), 0))


def main(
    folder: Annotated[Path, typer.Argument(help="Photographs and videos, at any depth.", exists=True)],
    out: Path,
    every: Annotated[int, typer.Option(help="Take one frame in this many from a video.")] = 3,
    hands: Annotated[int, typer.Option(help="The most hands that any picture shows.")] = 2,
) -> None:
    teacher, pages = Teacher(), _Pages()
    for path in sorted(path for path in folder.rglob("*") if path.suffix.lower() in STILLS + VIDEOS):
        found, last = list[Landmarks](), dict[int, Landmarks]()
        for number, view in enumerate(_views(path, every)):
            found = teacher.hands(view, found)
            if len(found) > hands:
                continue
            sure = [steady for hand in found if (steady := teacher.steadied(view, hand))]
            last = {pages.add_portrait(view, hand, last): hand for hand in sure}
            if number % FRAMES_PER_SCENE == 0 and (found or not hands):
                pages.add_scene(view, found, len(found) == hands)
    pages.write(out)
    print(f"{out}: {len(pages.portraits)} hands and {len(pages.scenes)} scenes")


if __name__ == "__main__":
    typer.run(main)
