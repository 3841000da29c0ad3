"""What a feed's options ask of the tracker, given the library. It is worked out again only when either changes."""

from dataclasses import dataclass

from posewire.objects.model import ObjectModel
from posewire.tracking.hints import Hints
from posewire.tracking.tracker import TrackerSettings
from posewire.wire.frames import field
from posewire_client.v1 import service_pb2


@dataclass(frozen=True)
class Plan:
    options: service_pb2.FeedOptions
    library: tuple[ObjectModel, ...]
    settings: TrackerSettings
    sought: list[ObjectModel]
    seeks_flat_targets: bool
    notices: list[str]


def plan_for(options: service_pb2.FeedOptions, library: tuple[ObjectModel, ...], last: Plan | None) -> Plan:
    if last is not None and last.library is library and (last.options is options or last.options == options):
        return last
    chosen = set(options.objects)
    sought = [model for model in library if not options.no_objects and (not chosen or model.name in chosen)]
    absent = sorted(chosen.union(each.name for each in options.copies) - {model.name for model in library})
    notices = [f"The library has no object named {name!r}; add it with `posewire objects add`" for name in absent[:1]]
    return Plan(options, library, tracker_settings(options), sought, any(model.flat for model in sought), notices)


def tracker_settings(options: service_pb2.FeedOptions) -> TrackerSettings:
    with field("options"):
        return TrackerSettings(
            options.max_hands if options.HasField("max_hands") else TrackerSettings.max_hands,
            options.hand_length_m if options.HasField("hand_length_m") else None,
            options.stills,
            hints=Hints({each.name: each.count for each in options.copies}, tuple(options.workspace)),
        )
