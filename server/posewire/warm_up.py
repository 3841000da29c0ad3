"""Running every network and compiled kernel once, so that no real frame waits for them."""

from dataclasses import replace

import numpy as np

from posewire.compiled import Array
from posewire.frames.frame import DepthImage, Frame, Image
from posewire.frames.view import ColorView, DepthView
from posewire.geometry.camera import Camera, Lens
from posewire.geometry.mesh_files import MeshFiles
from posewire.geometry.rigid import rigid
from posewire.geometry.surfaces import Solid
from posewire.inference.runtime import Runtime
from posewire.objects.cache import prepare_and_cache
from posewire.objects.cues.alignment import settle
from posewire.objects.detect.coordinates import PARTS, Coordinates
from posewire.objects.detect.part_matching import PartField
from posewire.objects.detect.places import Place, Sightings
from posewire.objects.detect.proposals import Proposer
from posewire.objects.model import ObjectModel
from posewire.synthetic import hand_scenes, shapes
from posewire.synthetic.export import ply_bytes
from posewire.tracking.tracker import Tracker
from posewire.wire.frames import read_frame, write_frame
from posewire.wire.poses import Detail, write_poses

_BOX = shapes.patterned(shapes.box((0.06, 0.08, 0.11), 8), np.random.default_rng(1))
WARM_UP_MESH = MeshFiles("box.ply", ply_bytes(_BOX), {}, "m")


def warm_up(runtime: Runtime, box: ObjectModel | None, proposer: Proposer | None = None, hands: bool = True) -> None:
    """Track a rendered hand beside the prepared WARM_UP_MESH, through every kind of frame."""
    hand = hand_scenes.PosedHand(rigid((-0.05, 0, 0.45)) @ hand_scenes.PALM_TO_CAMERA, hand_scenes.OPEN)
    staging = hand_scenes.Staging([hand] * hands, [(Solid(_BOX), rigid((0.08, 0, 0.48), (0.5, 0.6, 0)))], np.eye(4))
    frame = next(hand_scenes.shoot(lambda _: staging, 1, camera=Camera.from_field_of_view(240, 180, 56))).frame
    assert frame.color and frame.depth
    tracker = Tracker([box] if box else [], runtime=runtime, proposer=proposer)
    apart = replace(frame.depth, aligned=False, radial=True)
    dark = replace(frame.color, pixels=np.zeros_like(frame.color.pixels))
    wide = replace(
        frame.color, camera=replace(frame.color.camera, fx=100, fy=100, lens=Lens.FISHEYE, distortion=(0,) * 4)
    )
    kinds: list[tuple[Image | None, DepthImage | None, int]] = [  # with the number of frames that depth is late by
        *[(frame.color, frame.depth, lag) for lag in (0, 0, 2, 2, 2)],
        (None, frame.depth, 0),
        (frame.color, apart, 0),
        (dark, None, 0),
        (wide, None, 0),
        (frame.color, frame.depth, 0),
    ]
    for step, (color, depth, lag) in enumerate(kinds):
        time_ns, depth_ns = (each * hand_scenes.FRAME_INTERVAL_NS for each in (step, step - lag))
        images = color and replace(color, time_ns=time_ns), depth and replace(depth, time_ns=depth_ns)
        decoded = read_frame(write_frame(Frame.of(step, *images)))
        assert decoded is not None
        write_poses(tracker.update(decoded), Detail(True, True, True))
    _ = DepthView(frame.depth).thumbnail  # a feed without colour needs it once it searches
    if box:
        _warm_up_color(runtime, box, ColorView(frame.color), staging.things[0][1])


def _warm_up_color(runtime: Runtime, box: ObjectModel, view: ColorView, pose: Array) -> None:
    """What trained objects use, any of which may be added later."""
    box = replace(box, coordinates=Coordinates(np.zeros((PARTS, 3), np.float32), np.zeros(0)))
    sightings = Sightings(pose[None, :3, 3], np.full((1, PARTS), 1 / PARTS, np.float32), np.ones(1, np.float32))
    field = PartField.of(box, sightings, Place(pose[:3, 3] / box.diameter, 1.0))
    field.agreement(field.poses(1)[0])
    settle(runtime, box, pose, view, 1)


if __name__ == "__main__":  # fills the caches, as when an image is built
    warm_up(Runtime(), prepare_and_cache(WARM_UP_MESH))
