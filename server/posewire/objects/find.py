"""What a search in colour alone gives."""

from typing import NamedTuple

from posewire.compiled import Array


class Find(NamedTuple):
    pose: Array  # camera_from_centred
    confidence: float
