"""What a user knows of a bench: how many of each object there are, and where they can be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from posewire.compiled import Array
from posewire.errors import InputError
from posewire.geometry.rigid import transform
from posewire.objects.model import ObjectModel


@dataclass(frozen=True)
class Hints:
    """`copies` gives the most that there are of an object, by its name.

    `workspace` is a box in the results' frame, as the x, y and z of one corner and then of the opposite one. Objects
    are sought only there; once found, they are followed anywhere.
    """

    copies: Mapping[str, int] = field(default_factory=dict)
    workspace: Sequence[float] = ()

    def __post_init__(self) -> None:
        for name, count in self.copies.items():
            if count < 1:
                raise InputError(f"copies gives {count} of {name!r}; give at least 1, or leave the object out")
        corners = np.asarray(self.workspace, float)
        if len(corners) and not (
            corners.shape == (6,) and np.isfinite(corners).all() and all(corners[:3] != corners[3:])
        ):
            raise InputError("workspace needs 6 numbers, in metres: x, y and z of one corner, and of the opposite one")

    def allow(self, model: ObjectModel, copies: int) -> bool:
        return copies <= self.copies.get(model.name, copies)

    def contain(self, world_from_camera: Array | None, points: Array) -> Array:
        """Which of the points, in the camera's frame, lie in the workspace."""
        if not len(self.workspace):
            return np.ones(len(points), bool)
        low, high = np.sort(np.reshape(self.workspace, (2, 3)), axis=0)
        placed = points if world_from_camera is None else transform(world_from_camera, points)
        return ((low <= placed) & (placed <= high)).all(axis=1)
