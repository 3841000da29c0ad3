"""What any colour camera may do to a perfect picture: exposure, colour balance, blur, noise and compression."""

import cv2
import numpy as np

from posewire.compiled import Array

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]
_GRAIN = np.random.default_rng(0).standard_normal((384, 384, 3), np.float32)
_GRAINS = [_GRAIN, cv2.GaussianBlur(_GRAIN, (0, 0), 0.7) * 2.2, np.repeat(_GRAIN[..., :1], 3, axis=2)]


def snapshot(rgb: Array, rng: np.random.Generator) -> Array:
    """For images of up to 192 pixels a side."""
    saturation = np.exp(rng.normal(0.03, 0.2))
    mixing = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.02, (3, 3))
    gains = np.exp(rng.normal(0.03, 0.28) + rng.normal(0, 0.06, 3))
    curve = (_LEVELS * gains) ** np.exp(rng.normal(0.05, 0.2)) * 255 + rng.normal(2, 6)
    if rng.random() < 0.2:  # crushed shadows and burnt highlights
        curve = (curve - 70) * rng.uniform(1.2, 1.8) + 70
    # A lens blurs light, not levels, and before anything is clipped: so what is bright eats into what is dark.
    light = cv2.LUT(cv2.transform(rgb, mixing), np.square(curve.clip(0), dtype=np.float32))
    rgb = cv2.convertScaleAbs(cv2.sqrt(cv2.GaussianBlur(light, (5, 5), rng.uniform(0.3, 1))))
    if rng.random() < 0.12:  # motion
        streak = np.zeros((7, 7), np.float32)
        x, y = rng.integers(-3, 4, 2).tolist()
        cv2.line(streak, (3 - x, 3 - y), (3 + x, 3 + y), 1.0)
        rgb = cv2.filter2D(rgb, -1, streak / streak.sum())
    top, left = rng.integers(192, size=2)
    grain = _GRAINS[rng.integers(3)][top : top + rgb.shape[0], left : left + rgb.shape[1]]
    rgb = cv2.addWeighted(rgb, 1, grain, rng.exponential(2.3), 0, dtype=cv2.CV_8U)
    if rng.random() < 0.35:  # in-camera sharpening, with its halos
        amount = rng.uniform(0.3, 2)
        rgb = cv2.addWeighted(rgb, 1 + amount, cv2.blur(rgb, (3, 3)), -amount, 0)
    if rng.random() < 0.4:  # colour is stored at half the resolution of brightness
        planes = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)
        blurred = cv2.blur(planes, (3, 3))
        blurred[..., 0] = planes[..., 0]
        rgb = cv2.cvtColor(blurred, cv2.COLOR_YCrCb2RGB)
    return rgb
