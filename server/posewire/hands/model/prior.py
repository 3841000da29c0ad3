"""Which poses hands tend to take: a Gaussian over the hinge angles."""

import json
from functools import cache

import numpy as np

from posewire.compiled import Array
from posewire.hands.model.skeleton import ANGLES
from posewire.inference.manifest import SHIPPED_MODELS, read_model

# The recorded poses are few and from one tracker, so every direction gets at least this much freedom.
FLOOR_RAD = np.radians(8.0)
FRAME_SHARE = 0.4  # every frame adds the prior again, and the filter remembers it for a few


@cache
def pose_statistics() -> tuple[Array, Array]:
    """The mean and the covariance."""
    prior = json.loads(read_model(SHIPPED_MODELS, "hand_prior.json"))
    return np.array(prior["mean_rad"]), np.array(prior["covariance"]) + FLOOR_RAD**2 * np.eye(ANGLES)


@cache
def pose_prior() -> tuple[Array, Array]:
    """The mean and the information that one frame takes from it."""
    mean, covariance = pose_statistics()
    return mean, np.ascontiguousarray(FRAME_SHARE * np.linalg.inv(covariance))
