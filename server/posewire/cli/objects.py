"""posewire objects"""

from pathlib import Path
from typing import Annotated

import typer

from posewire.cli.options import Remote, progress, with_groups
from posewire.errors import InputError
from posewire_client import ServerError
from posewire_client.v1 import service_pb2

app = typer.Typer(help="Manage a server's objects.", no_args_is_help=True)

Meshes = Annotated[list[Path], typer.Argument(metavar="MESH...", help="Meshes, or folders of them.")]
Units = Annotated[str | None, typer.Option(help="m, cm, mm or in; glTF and BOP folders need none.")]


@app.command()
@with_groups
def add(
    meshes: Meshes,
    remote: Remote,
    units: Units = None,
    name: Annotated[str | None, typer.Option(help="For one mesh; by default its file's stem.")] = None,
    symmetry: Annotated[
        list[str] | None, typer.Option(help="Declare AXIS or AXIS:N: z spins freely, x:2 turns by halves.")
    ] = None,
) -> None:
    """Add meshes to the library, or replace those of the same names."""
    from posewire.frames.messages import write_pose
    from posewire.objects.source import declare_symmetries, find_meshes, read_object

    paths = find_meshes(meshes)
    if name and len(paths) > 1:
        raise InputError("--name is for one mesh; add them one at a time")
    with remote.connect() as client:
        for path in progress(paths, "Adding"):
            source = read_object(path, units)
            files, symmetries = (
                source.files,
                declare_symmetries(source.files, symmetry) if symmetry else source.symmetries,
            )
            try:
                info = client.add_object(
                    name or source.name,
                    files.filename,
                    files.data,
                    units=files.units,
                    companions=files.companions,
                    symmetry_turns=[write_pose(turn) for turn in symmetries.turns],
                    symmetry_axes=[service_pb2.SymmetryAxis(direction=d, point=p) for d, p in symmetries.axes.tolist()],
                )
            except ServerError as error:
                raise InputError(f"{path}: {error}") from error
            print(_describe(info))


@app.command("list")
@with_groups
def list_objects(remote: Remote) -> None:
    """List the library."""
    with remote.connect() as client:
        for info in client.list_objects():
            print(_describe(info))


@app.command()
@with_groups
def remove(names: Annotated[list[str], typer.Argument(metavar="NAME...")], remote: Remote) -> None:
    """Remove objects from the library."""
    with remote.connect() as client:
        for name in names:
            client.remove_object(name)


def _describe(info: service_pb2.ObjectInfo) -> str:
    size = " x ".join(f"{1000 * side:.0f}" for side in info.size_m)
    return (
        f"{info.name}\t{size} mm\t{info.triangles} triangles"
        + "\tcoloured" * info.colored
        + "\tsymmetric" * info.symmetric
    )
