"""An object, prepared from its mesh for detection and tracking."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posewire.compiled import Array
from posewire.geometry.rigid import rigid
from posewire.objects.point_pairs import PairTable
from posewire.objects.proximity import Proximity
from posewire.objects.symmetry import Symmetries
from posewire.objects.templates import Templates


@dataclass(frozen=True, eq=False)
class ObjectModel:
    """Everything is in the centred frame: the mesh's axes, with the origin moved to the middle of its bounds."""

    name: str
    centre: Array  # in the mesh's own frame
    size: Array
    triangles: int
    templates: Templates
    pairs: PairTable
    proximity: Proximity
    lookalikes: Array  # turns that depth alone could mistake for no turn
    symmetries: Symmetries

    @property
    def diameter(self) -> float:
        return self.templates.diameter

    @cached_property
    def centred_from_mesh(self) -> Array:
        return rigid(np.negative(self.centre))
