"""Groups of options that several commands share, each declared once as a dataclass."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from posewire.errors import InputError
from posewire_client import Client
from posewire_client.client import DEFAULT_SERVER

if TYPE_CHECKING:
    from posewire.sources.inputs import Source

ENVIRONMENT_PREFIX = "POSEWIRE_"
Item = TypeVar("Item")
InputName = Annotated[
    str, typer.Argument(metavar="INPUT", help="A BOP scene, video, .bag, .db3, .mcap, realsense or webcam.")
]
Feed = Annotated[str, typer.Option(help="The feed's name.")]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each dataclass parameter into one option a field. A field is Annotated[type, help]."""
    own = inspect.signature(command).parameters
    groups = {
        name: p.annotation
        for name, p in own.items()
        if isinstance(p.annotation, type) and dataclasses.is_dataclass(p.annotation)
    }

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            given = {field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            values[name] = group(**{key: value for key, value in given.items() if value is not None})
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

    def open(self, name: str) -> "Source":
        from posewire.sources.inputs import open_input

        if self.no_color and self.no_depth:
            raise InputError("--no-color and --no-depth together leave nothing to track; drop one")
        source = open_input(name, self._pinhole())
        return dataclasses.replace(source, no_color=self.no_color, no_depth=self.no_depth, mirrored=self.mirrored)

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


def check_rate(fps: float | None) -> None:
    if fps is not None and not 0 < fps < math.inf:
        raise InputError("--fps must be a positive number")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """A bar on standard error, if that is a terminal."""
    console = Console(stderr=True)
    columns = TextColumn(description), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=console, disable=not console.is_terminal, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        yield from bar.track(items, total)
