"""Why a candidate was not accepted, in plain words."""

import math

from posewire.objects.verifier.evidence import Check

MIN_PIXELS = 30  # along a diameter
SIZE_WORTH_SAYING = 0.045


def main_reason(check: Check, scale: float) -> str:
    """The measurement that is furthest past what true finds show. Each fault is scaled to reach 1 there."""
    in_sight = max(1 - check.outside - check.held - check.covered, 0.01)
    measured, wrong = check.matched + check.pierced + check.buried, check.pierced + check.buried
    faults = {
        "it is mostly outside the image": check.outside / 0.4,
        "it is mostly hidden": (check.held + check.covered) / 0.5,
        "it is out of range: too small in the image": MIN_PIXELS / math.exp(check.log_pixels),
        "there are too few depth readings on it": check.with_depth * (1 - measured / in_sight) / 0.6,
        "the shape differs": wrong / max(measured, 0.05) / 0.25,
        "the colour differs": (1 - check.hue) / 0.35,
        "the print differs": check.colored * check.variety * check.patches * (1 - check.texture) / 0.7,
        "the outline is not there": check.with_color * (1 - check.sharp) / 0.5,
        size_reason(scale): abs(scale - 1) / 0.08,
    }
    worst = max(faults, key=faults.__getitem__)
    return worst if faults[worst] > 0.8 and worst else "the evidence is too weak"


def size_reason(scale: float) -> str:
    if abs(scale - 1) <= SIZE_WORTH_SAYING:
        return ""
    return f"the size differs: it is {abs(scale - 1):.0%} {'larger' if scale > 1 else 'smaller'} than its mesh"
