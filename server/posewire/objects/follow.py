"""Following one object from frame to frame: which cues to ask, and whether the frame bears the result out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from posewire.compiled import Array, kernel
from posewire.estimation.normal_equations import add_prior
from posewire.estimation.state import Estimate, Prior, no_prior, placed, posterior_covariance
from posewire.frames.views import Pixels, Views
from posewire.geometry.matrices import block, inverse
from posewire.geometry.vectors import column, cross, norm, sigmoid, unit
from posewire.inference.runtime import Runtime
from posewire.objects.cues.alignment import Alignment, settle
from posewire.objects.cues.matches import NO_MATCHES, Matches
from posewire.objects.cues.silhouette import learn_appearance
from posewire.objects.detect.find import Find
from posewire.objects.detect.polish import LOOK, Detection, Polisher
from posewire.objects.flat_pose import follow_flat
from posewire.objects.prepare.templates import Templates, nearest_view
from posewire.objects.refine import FINE, FOLLOW, MATCHES_ALONE, SIZE_BIAS, WIDE, at_color_time, refine
from posewire.objects.verifier.evidence import Check, gather
from posewire.objects.verifier.network import ACCEPT, Weights, shipped_verifier, weigh

SURE = 0.85
MEASURED_SHARE = 0.1  # of the surface, which must match depth readings for its range to count as measured
NEAR = 0.015  # in diameters; while predictions come this near, the coarse steps would only shake the pose loose
MAX_STRAY = 0.2  # in diameters
APPEARANCE_TIME_S = 0.25
ANY_TURN_RAD = 1.0  # what a turn that nothing shows is unsure by
# The uncertainty of position, as a share of range, at which a trained object gets a look from the alignment network:
# while its outline is sure, and while it is not. Depth on the object keeps it below both.
LOOK_AT = (0.012, 0.005)
KEEP_ODDS, RETURN_ODDS = -2.8, -0.5  # of the network's verdict


class Fit(NamedTuple):
    state: Estimate
    cues: Array  # their system at that state
    confidence: float
    score: float  # for ranking it against other fits
    matched: float  # these three are as in a Check
    familiar: float
    sharp: float
    uncertainty: float  # of the position, as a share of the range; without the size bias, which no look can lessen
    surprise_m: float  # how far it lies from the prediction, across the line of sight
    shows_turn: bool  # about every axis


class Follower:
    """It keeps the colours that this copy of the object has shown."""

    def __init__(self, runtime: Runtime, found: Detection) -> None:
        self._runtime, self.model, self.appearance = runtime, found.shape, found.appearance
        self._usual_familiarity, self._looks, self._verdict = found.check.familiar, 0, found.confidence
        self._surprise_m = math.inf

    def first_fit(self, prior: Prior, found: Detection, pixels: Pixels, hands: Array) -> Fit:
        """A find stays where the search put it; this is for how sure the cues are of that."""
        schedule = MATCHES_ALONE[:1] if self.model.flat else FOLLOW[-1:]
        fit = self._fit(prior, prior.mean, pixels, hands, schedule, found.matches)
        fit.cues[:, -1] = 0.0
        return fit._replace(state=prior.mean)

    def follow(self, prior: Prior, others: Sequence[Array], views: Views, hands: Array, was_seen: bool) -> Fit | None:
        """From the prediction; if that is not convincing, more widely, and from the `others` poses as well."""
        pixels = views.pixels
        if self.model.flat:
            finds = (follow_flat(self.model, pose, views) for pose in (prior.mean.poses[0], *others))
            find = next((find for find in finds if find.confidence >= ACCEPT), None)
            return find and self._fit_find(prior, find, pixels, hands, MATCHES_ALONE[:2])
        near_m = NEAR * self.model.diameter
        fit = self._fit(prior, prior.mean, pixels, hands, FINE if self._surprise_m < near_m else FOLLOW)
        if self._surprise_m < near_m and not (self._is_sure(fit) and fit.surprise_m < near_m):
            fit = self._fit(prior, prior.mean, pixels, hands, FOLLOW)
        sure, self._surprise_m = self._is_sure(fit), fit.surprise_m
        if self.model.coordinates and views.lit and fit.uncertainty > LOOK_AT[1]:
            if sure and was_seen and fit.uncertainty < LOOK_AT[0]:
                return fit._replace(confidence=self._verdict)
            return self._with_look(prior, fit, views, hands, was_seen)
        if not sure:
            fit = self._retry(prior, fit, others, pixels, hands)
        return fit if fit.confidence >= ACCEPT else None

    def find_again(self, pose: Array, views: Views, hands: Array) -> Detection | None:
        """At the pose where it was lost. The test is as strict as for a new object."""
        pixels = views.pixels
        if self.model.flat:
            find = follow_flat(self.model, pose, views)
            return Polisher(pixels, hands).of(self.model, find) if find.confidence >= 1 else None
        prior = no_prior(pose)
        near = self._fit(prior, prior.mean, pixels, hands, WIDE)
        if near.confidence < ACCEPT:
            return None
        if self.model.coordinates and views.lit and not near.matched > MEASURED_SHARE:
            look = self._look(views, near.state.poses[0])
            return Polisher(pixels, hands).of(self.model.original, _as_find(look)) if look.odds >= RETURN_ODDS else None
        found = Polisher(pixels, hands).polish(self.model.original, near.state.poses[0], self.model.scale)
        return found if found.confidence >= ACCEPT else None

    def learn(self, fit: Fit, pose: Array, pixels: Pixels, hands: Array, elapsed_s: float) -> None:
        """Take in the colours at the filtered pose. A slipped outline teaches wrongly, and so teaches less."""
        rate = 1 - math.exp(-elapsed_s / APPEARANCE_TIME_S)
        familiarity = min(1.0, max(0.1, fit.familiar / max(self._usual_familiarity, 0.1))) ** 2
        self._usual_familiarity += rate / 2 * (fit.familiar - self._usual_familiarity)
        rate *= fit.confidence * familiarity
        _learn(self.model.templates, fit.state, pose, pixels, hands, self.appearance, rate)

    def check(self, pose: Array, pixels: Pixels, hands: Array) -> Check:
        return gather(self.model.templates, pose, pixels, hands, self.appearance, LOOK, 0.0).check

    def _is_sure(self, fit: Fit) -> bool:
        return fit.confidence >= SURE and fit.familiar >= self._usual_familiarity / 2

    def _fit(
        self,
        prior: Prior,
        start: Estimate,
        pixels: Pixels,
        hands: Array,
        schedule: Array,
        matches: Matches = NO_MATCHES,
    ) -> Fit:
        scene = pixels, hands, self.appearance, shipped_verifier().follow
        return _fit(self.model.templates, prior, start, *scene, schedule, matches)

    def _fit_find(self, prior: Prior, find: Find, pixels: Pixels, hands: Array, schedule: Array) -> Fit:
        fit = self._fit(prior, placed(prior.mean, find.pose), pixels, hands, schedule, find.matches)
        return fit._replace(confidence=find.confidence)

    def _retry(self, prior: Prior, fit: Fit, others: Sequence[Array], pixels: Pixels, hands: Array) -> Fit:
        """A wide search can settle on something else, so a pose that has strayed must look as good as a new find."""
        tries, position = [fit], fit.state.poses[0, :3, 3]
        for start in (prior.mean, *(placed(prior.mean, pose) for pose in others)):
            other = self._fit(prior, start, pixels, hands, WIDE)
            near = math.dist(other.state.poses[0, :3, 3], position) < MAX_STRAY * self.model.diameter
            if near or Polisher(pixels, hands).polish(self.model, other.state.poses[0]).confidence > ACCEPT / 2:
                tries.append(other)
        return max(tries, key=lambda tried: tried.score)

    def _with_look(self, prior: Prior, fit: Fit, views: Views, hands: Array, was_seen: bool) -> Fit | None:
        # The network knows nothing of the colours that this copy has shown, so where they are gone it must be surer.
        needed = KEEP_ODDS if was_seen and fit.confidence >= ACCEPT else RETURN_ODDS
        look = self._look(views, fit.state.poses[0])
        if look.odds < needed:
            starts = prior.mean, self._fit(prior, prior.mean, views.pixels, hands, WIDE).state
            look = max((self._look(views, start.poses[0]) for start in starts), key=lambda each: each.odds)
        if look.odds < needed:
            return None
        find = _as_find(look)
        self._verdict = find.confidence
        return self._fit_find(prior, find, views.pixels, hands, FOLLOW[2:])

    def _look(self, views: Views, pose: Array) -> Alignment:
        assert views.color is not None
        self._looks += 1
        return settle(self._runtime, self.model, pose, views.color, 1, self._looks)


def _as_find(look: Alignment) -> Find:
    return Find(look.pose, sigmoid(float(look.odds) - KEEP_ODDS), look.matches)


@kernel
def _fit(
    model: Templates,
    prior: Prior,
    start: Estimate,
    pixels: Pixels,
    hands: Array,
    appearance: Array,
    weights: Weights,
    schedule: Array,
    matches: Matches,
) -> Fit:
    state, cues = refine(model, prior, start, pixels, hands, appearance, schedule, matches)
    pose, covariance = state.poses[0], posterior_covariance(prior, state, cues)
    evidence = gather(model, pose, at_color_time(pixels, state), hands, appearance, LOOK.copy(), 0.0)
    variance = 0.0
    for i in range(3):
        variance += covariance[i, i]
        if len(covariance) > SIZE_BIAS:
            variance -= covariance[i, SIZE_BIAS] ** 2 / covariance[SIZE_BIAS, SIZE_BIAS]
    uncertainty = math.sqrt(variance) / norm(column(pose, 3))
    surprise_m = norm(cross(unit(column(pose, 3)), column(prior.mean.poses[0], 3)))
    odds, result, cues = weigh(weights, evidence), evidence.check, _with_bounded_turn(cues)
    shows_turn = np.trace(inverse(block(cues, 3, 3, 3, 3), 3)) < ANY_TURN_RAD**2 / 2
    shares = result.matched, result.familiar, result.sharp
    return Fit(state, cues, sigmoid(odds.alike), odds.exact, *shares, uncertainty, surprise_m, shows_turn)


@kernel
def _with_bounded_turn(cues: Array) -> Array:
    """No turn is wrong by more than half a circle, so the variance of one that nothing shows must stop growing."""
    for i in range(3, 6):
        add_prior(cues, i, 0.0, ANY_TURN_RAD**-2)
    return cues


@kernel
def _learn(
    model: Templates, state: Estimate, pose: Array, pixels: Pixels, hands: Array, appearance: Array, rate: float
) -> None:
    if len(pixels.rgb):
        view = nearest_view(model.directions, pose)
        learn_appearance(appearance, model, view, pose, at_color_time(pixels, state), hands, rate)
