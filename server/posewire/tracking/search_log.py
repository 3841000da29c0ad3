"""How the search for each object last went, for a user who asks why one is not found."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from posewire.objects.detect.cloud import MAX_RANGE_M
from posewire.objects.detect.polish import Detection
from posewire.objects.detect.search import Findings, Search
from posewire.objects.model import ObjectModel
from posewire.objects.verifier.network import ACCEPT
from posewire.objects.verifier.reasons import main_reason, size_reason
from posewire.tracking.poses import SearchStatus


class SearchLog:
    def __init__(self) -> None:
        self._last: dict[ObjectModel, SearchStatus] = {}
        self._unit_slips: dict[ObjectModel, float] = {}
        self._asked: object = None
        self._answer: Sequence[SearchStatus] = ()

    def note(self, search: Search, findings: Findings) -> None:
        self._unit_slips |= findings.unit_slips
        for model in findings.searched:
            own = (each for each in findings.candidates if each.model is model)
            status = _status(search, model, max(own, key=lambda each: each.confidence, default=None), findings)
            last = self._last.get(model)
            # A search of only what is new says nothing against an earlier candidate elsewhere.
            if search.new_cells is not None and last and status.probability < last.probability < ACCEPT:
                status = replace(last, sought_ns=status.sought_ns)
            self._last[model] = status
        self._asked = None

    def statuses(self, models: Sequence[ObjectModel], seen: Mapping[ObjectModel, float]) -> Sequence[SearchStatus]:
        """`seen` gives the measured size of each object in sight, against its mesh's."""
        if self._asked != (asked := (list(models), seen)):
            self._last = {model: self._last[model] for model in models if model in self._last}
            self._unit_slips = {m: slip for m, slip in self._unit_slips.items() if m in self._last and m not in seen}
            self._asked, self._answer = asked, tuple(self._now(model, seen.get(model)) for model in models)
        return self._answer

    def notices(self) -> list[str]:
        return [
            f"{model.name!r} is {_slip_in_words(factor)} its mesh; load the mesh with other --units"
            for model, factor in self._unit_slips.items()
        ]

    def _now(self, model: ObjectModel, size_ratio: float | None) -> SearchStatus:
        status = self._last.get(model) or SearchStatus(model.name, None, False, "it has not been sought yet")
        if size_ratio is not None:
            return replace(status, found=True, reason=size_reason(size_ratio), size_ratio=size_ratio)
        if factor := self._unit_slips.get(model):
            return replace(status, reason=f"it is {_slip_in_words(factor)} its mesh", size_ratio=factor)
        return status


def _slip_in_words(factor: float) -> str:
    return f"{factor:g} times as large as" if factor > 1 else f"{1 / factor:g} times as small as"


def _status(search: Search, model: ObjectModel, best: Detection | None, findings: Findings) -> SearchStatus:
    views = search.views
    if best is None:
        reason = "nothing in view looks like it"
        if (
            views.depth
            and not ((views.depth.metres[::8, ::8] > 0) & (views.depth.metres[::8, ::8] < MAX_RANGE_M)).any()
        ):
            reason = f"it is out of range: there are no depth readings within {MAX_RANGE_M:g} m"
        return SearchStatus(model.name, views.time_ns, False, reason)
    reason = main_reason(best.check, best.scale)
    if not search.within(best.pose[None, :3, 3])[0]:
        reason = "it is outside the workspace"
    elif best.confidence >= ACCEPT:
        won = any(each.model is model for each in findings.found)
        reason = "later frames have not confirmed it" if won else "another object fits its place better"
    pose, world_from_camera = best.pose @ model.centred_from_mesh, views.place[1]
    pose = pose if world_from_camera is None else world_from_camera @ pose
    return SearchStatus(model.name, views.time_ns, False, reason, best.confidence, pose, best.scale)
