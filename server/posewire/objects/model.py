"""An object, prepared from its mesh for detection and tracking."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from posewire.compiled import Array
from posewire.geometry.rigid import angle_between, rigid, transform
from posewire.geometry.surfaces import Solid
from posewire.objects.detect.coordinates import Coordinates
from posewire.objects.detect.point_pairs import PairTable
from posewire.objects.flat import FlatTarget
from posewire.objects.prepare.profiles import Profiles
from posewire.objects.prepare.proximity import Proximity
from posewire.objects.prepare.symmetry import Symmetries
from posewire.objects.prepare.templates import Templates

SMALL_TURN_RAD = 0.5  # a fit undoes a smaller one by itself, or else its covariance shows that it cannot


@dataclass(frozen=True, eq=False)
class ObjectModel:
    """Everything is in the centred frame: the mesh's axes, with the origin moved to the middle of its bounds."""

    name: str
    centre: Array  # in the mesh's own frame
    size: Array
    triangles: int
    templates: Templates
    pairs: PairTable
    profiles: Profiles  # of each view
    proximity: Proximity
    lookalikes: Array  # turns that depth alone could mistake for no turn
    symmetries: Symmetries
    solid: Solid  # to draw it with, a hundred pixels or so across
    coordinates: Coordinates | None = None  # from `posewire objects train`
    flat: FlatTarget | None = None
    resized_from: ObjectModel | None = None

    @property
    def original(self) -> ObjectModel:
        return self.resized_from or self

    @property
    def scale(self) -> float:
        return self.diameter / self.original.diameter

    def resized(self, factor: float) -> ObjectModel:
        """About its middle, for a real thing that is so many times its mesh."""

        def scaled[Part](part: Part, *lengths: str) -> Part:
            return part._replace(**{name: getattr(part, name) * factor for name in lengths})  # type: ignore[attr-defined]

        def with_shifts_scaled(poses: Array) -> Array:
            return poses * np.where(np.outer((1, 1, 1, 0), (0, 0, 0, 1)), factor, 1)

        templates, pairs, symmetries = self.templates, self.pairs, self.symmetries
        surface, patches = scaled(templates.surface, "points"), scaled(templates.patches, "points", "across", "down")
        spin = templates.spin * [[1], [factor]]
        return replace(
            self,
            size=self.size * factor,
            templates=scaled(
                templates._replace(surface=surface, patches=patches, spin=spin), "diameter", "contour_points"
            ),
            pairs=scaled(pairs._replace(surface=scaled(pairs.surface, "points")), "diameter", "spacing"),
            profiles=scaled(
                self.profiles._replace(frames=with_shifts_scaled(self.profiles.frames)), "reaches", "tilts"
            ),
            proximity=scaled(self.proximity, "points", "half_side"),
            lookalikes=with_shifts_scaled(self.lookalikes),
            symmetries=Symmetries(with_shifts_scaled(symmetries.turns), symmetries.axes * [[1], [factor]]),
            solid=Solid(self.solid.mesh.scaled(factor)),
            resized_from=self.original,
        )

    @property
    def diameter(self) -> float:
        return self.templates.diameter

    @property
    def found_in_color(self) -> bool:
        return self.coordinates is not None or self.flat is not None

    @cached_property
    def part_samples(self) -> tuple[Array, float]:
        """For a trained object, the part nearest to each sample of the surface, and that surface's area."""
        assert self.coordinates is not None
        gaps = self.templates.surface.points[:, None] - self.coordinates.parts * self.diameter
        area = np.linalg.norm(self.solid.mesh.face_crosses(), axis=1).sum() / 2
        return np.square(gaps).sum(axis=2).argmin(axis=1), float(area)

    @cached_property
    def lookalike_errors_m(self) -> Array:
        """How far each look-alike turn moves the surface, as an RMS, beyond what the symmetries excuse."""
        pose, points = rigid((0, 0, 1)), self.templates.surface.points[:50]
        turned = [transform(self.symmetries.nearest(pose @ turn, pose), points) for turn in self.lookalikes]
        errors = np.sqrt(np.square(turned - transform(pose, points)).sum(axis=2).mean(axis=1))
        return errors * [angle_between(turn, pose) > SMALL_TURN_RAD for turn in self.lookalikes]

    @cached_property
    def centred_from_mesh(self) -> Array:
        return rigid(np.negative(self.centre))
