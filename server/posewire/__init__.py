"""Real-time hand and object tracking from RGB-D frames.

Each name is imported on first use, because the trackers' libraries take seconds to load and small commands need none.
"""

import importlib

TYPE_CHECKING = False  # type checkers go by the name, and importing typing would take longer than all of this

if TYPE_CHECKING:
    from posewire.errors import InputError as InputError
    from posewire.errors import PosewireError as PosewireError
    from posewire.frames.frame import Frame as Frame
    from posewire.inference.runtime import Runtime as Runtime
    from posewire.objects.cache import load_mesh as load_mesh
    from posewire.sources.inputs import open_input as open_input
    from posewire.tracking.hints import Hints as Hints
    from posewire.tracking.poses import EventKind as EventKind
    from posewire.tracking.poses import HandPose as HandPose
    from posewire.tracking.poses import LossReason as LossReason
    from posewire.tracking.poses import ObjectPose as ObjectPose
    from posewire.tracking.poses import Poses as Poses
    from posewire.tracking.poses import State as State
    from posewire.tracking.tracker import Tracker as Tracker
    from posewire.tracking.tracker import TrackerSettings as TrackerSettings
else:
    _NAMES = {
        "errors": ["InputError", "PosewireError"],
        "frames.frame": ["Frame"],
        "inference.runtime": ["Runtime"],
        "objects.cache": ["load_mesh"],
        "sources.inputs": ["open_input"],
        "tracking.hints": ["Hints"],
        "tracking.poses": ["EventKind", "HandPose", "LossReason", "ObjectPose", "Poses", "State"],
        "tracking.tracker": ["Tracker", "TrackerSettings"],
    }
    _HOMES = {name: module for module, names in _NAMES.items() for name in names}
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
