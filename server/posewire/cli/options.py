"""Groups of options that several commands share, each declared once as a dataclass."""

import dataclasses
import functools
import inspect
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from typer.core import TyperCommand, TyperGroup

from posewire import logs
from posewire.errors import InputError
from posewire.sources.camera_mode import CameraMode
from posewire_client import Client
from posewire_client.client import DEFAULT_SERVER

if TYPE_CHECKING:
    from posewire.sources.inputs import Source

ENVIRONMENT_PREFIX = "POSEWIRE_"
InputName = Annotated[
    str, typer.Argument(metavar="INPUT", help="A BOP scene, video, .bag, .db3, .mcap, realsense or webcam.")
]
Feed = Annotated[str, typer.Option(help="The feed's name.")]


# A second of these reads as "and this one too", so it must not win in silence.
_ONLY_ONCE = (
    *("--source", "--feed", "--out", "--overlay", "--intrinsics", "--units", "--detector", "--server"),
    *("--config", "--tokens", "--add-token", "--name", "--workspace"),
)


class _PlainSwitches:
    def get_params(self, context: Any) -> list[Any]:
        parameters = super().get_params(context)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""  # or help would show a type, as if it took a value
        return parameters


class Group(_PlainSwitches, TyperGroup):
    pass


class Command(_PlainSwitches, TyperCommand):
    def parse_args(self, context: Any, words: list[str]) -> list[str]:
        single = [flag for parameter in self.params if not parameter.multiple for flag in parameter.opts]
        for flag in set(single).intersection(_ONLY_ONCE):
            if len(values := set(values_of(flag, words))) > 1:
                remedy = "send each further camera with `posewire publish`" if flag == "--source" else "give one"
                raise InputError(f"{flag} is given {len(values)} times, and takes one value; {remedy}")
        return super().parse_args(context, words)


def values_of(flag: str, words: Sequence[str]) -> list[str]:
    """For what must be known before the command line is parsed."""
    pairs = [
        word.split("=", 1) if word.startswith(flag + "=") else [word, after]
        for word, after in zip(words, [*words[1:], ""])
    ]
    return [value for name, value in pairs if name == flag]


@dataclasses.dataclass(frozen=True)
class Logging:
    FROM_ENVIRONMENT = True

    log_level: Annotated[logs.LogLevel, "The least that is logged."] = logs.LogLevel.INFO
    log_format: Annotated[logs.LogFormat, "Of standard error."] = logs.LogFormat.TEXT

    def apply(self) -> None:
        logs.configure(logs.Settings(self.log_format, self.log_level), owns_stderr=True)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each dataclass parameter into one option a field. A field is Annotated[type, help].

    Every command gets the options of Logging.
    """
    own = inspect.signature(command).parameters
    groups = {
        name: p.annotation
        for name, p in own.items()
        if isinstance(p.annotation, type) and dataclasses.is_dataclass(p.annotation)
    } | {"logging": Logging}

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in reversed(groups.items()):  # logging first, for the errors of the rest
            given = {field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            values[name] = group(**{key: value for key, value in given.items() if value is not None})
            if group is Logging:
                values.pop(name).apply()
        command(**values)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for name, p in own.items() if name not in groups]
    parameters += [_option(group, field) for group in groups.values() for field in dataclasses.fields(group)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _option(group: Any, field: dataclasses.Field[Any]) -> inspect.Parameter:
    kind, text = get_args(field.type)
    variable = ENVIRONMENT_PREFIX + field.name.upper() if getattr(group, "FROM_ENVIRONMENT", False) else None
    option = typer.Option("--" + field.name.replace("_", "-"), help=text, envvar=variable)
    default = None if field.default is dataclasses.MISSING else field.default
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


@dataclasses.dataclass(frozen=True)
class Remote:
    FROM_ENVIRONMENT = True

    server: Annotated[str | None, f"HOST:PORT of the server; by default {DEFAULT_SERVER}."] = None
    token: Annotated[str | None, "A bearer token. Prefer the variable: other users can see flags."] = None
    tls: Annotated[bool, "Use TLS with the system's authorities."] = False
    ca: Annotated[Path | None, "Use TLS, and trust this PEM certificate."] = None
    cert: Annotated[Path | None, "A client certificate."] = None
    key: Annotated[Path | None, "Its private key."] = None

    def connect(self) -> Client:
        """Fails at once, with the reason, if the server cannot be used."""
        client = Client(
            self.server or DEFAULT_SERVER, token=self.token, tls=self.tls, ca=self.ca, cert=self.cert, key=self.key
        )
        client.round_trip_s()
        return client


@dataclasses.dataclass(frozen=True)
class Capture:
    intrinsics: Annotated[str | None, "fx,fy,cx,cy in pixels, for a video or webcam; else 60° is assumed."] = None
    no_color: Annotated[bool, "Ignore colour."] = False
    no_depth: Annotated[bool, "Ignore depth."] = False
    mirrored: Annotated[bool, "The input is flipped left to right, like a selfie."] = False
    size: Annotated[str | None, "A camera's image size, such as 1280x720."] = None
    camera_fps: Annotated[float | None, "A camera's frames a second."] = None
    exposure_ms: Annotated[float | None, "The camera's exposure; by default it is automatic."] = None

    def open(self, name: str) -> Source:
        from posewire.sources.inputs import open_input

        if self.no_color and self.no_depth:
            raise InputError("--no-color and --no-depth together leave nothing to track; drop one")
        source = open_input(name, self._pinhole(), CameraMode(self._size(), self.camera_fps, self.exposure_ms))
        return dataclasses.replace(source, no_color=self.no_color, no_depth=self.no_depth, mirrored=self.mirrored)

    def _size(self) -> tuple[int, int] | None:
        if self.size is None:
            return None
        if not (match := re.fullmatch(r"\s*(\d{1,5})\s*[xX×,]\s*(\d{1,5})\s*", self.size)):
            raise InputError("--size takes a width and a height in pixels, such as 1280x720")
        return int(match[1]), int(match[2])

    def _pinhole(self) -> tuple[float, float, float, float] | None:
        if self.intrinsics is None:
            return None
        try:
            fx, fy, cx, cy = map(float, self.intrinsics.replace(",", " ").split())
        except ValueError as error:
            raise InputError("--intrinsics takes fx,fy,cx,cy in pixels, such as 926,926,356.1,355.2") from error
        return fx, fy, cx, cy


@dataclasses.dataclass(frozen=True)
class Hands:
    no_hands: Annotated[bool, "Do not track hands."] = False
    max_hands: Annotated[int, "The most hands to track."] = 2
    hand_length: Annotated[float | None, "In metres, as reported earlier in length_m."] = None

    @property
    def count(self) -> int:
        if self.max_hands < 0:
            raise InputError("--max-hands cannot be negative")
        return 0 if self.no_hands else self.max_hands


@dataclasses.dataclass(frozen=True)
class Extras:
    openxr: Annotated[bool, "Add the 26 OpenXR joints."] = False
    hand_mesh: Annotated[bool, "Add each hand's mesh."] = False
    searches: Annotated[bool, "Add how the search for each object went, and why it is not found."] = False

    @property
    def wanted(self) -> dict[str, Any]:
        return {"openxr": self.openxr, "mesh": self.hand_mesh, "searches": self.searches}


@dataclasses.dataclass(frozen=True)
class Bench:
    copies: Annotated[list[str], "NAME=COUNT: the most copies of an object that there are."] = dataclasses.field(
        default_factory=list
    )
    workspace: Annotated[str | None, "x,y,z,x,y,z in metres: two corners of the box to search in."] = None

    @property
    def hints(self) -> dict[str, Any]:
        pairs = [re.fullmatch(r"(.+)=(\d{1,4})", text) for text in self.copies]
        if not all(pairs):
            raise InputError("--copies takes a name and a count, such as mug=2")
        try:
            corners = [float(number) for number in self.workspace.split(",")] if self.workspace else []
        except ValueError as error:
            raise InputError("--workspace takes six numbers, such as -0.3,-0.2,0.4,0.3,0.2,1") from error
        return {"copies": {pair[1]: int(pair[2]) for pair in pairs if pair}, "workspace": corners}


def check_rate(fps: float | None) -> None:
    if fps is not None and not 0 < fps < math.inf:
        raise InputError("--fps must be a positive number")


def progress[Item](items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """A bar on standard error, if that is a terminal."""
    console = Console(stderr=True)
    columns = TextColumn(description), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=console, disable=not console.is_terminal, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        yield from bar.track(items, total)
