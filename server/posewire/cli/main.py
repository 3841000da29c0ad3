"""The command's entry point. Commands import what they need when they run, so that small ones start quickly."""

import os

# Set before NumPy and gRPC load: Posewire's matrices are too small for BLAS threads, and its errors are one line.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")

import sys

import typer

from posewire.cli import credentials, demo, doctor, evaluate, objects, serve, stream, track
from posewire.errors import PosewireError
from posewire.service.logs import configure_logging, printable
from posewire_client import ServerError

app = typer.Typer(
    help="Real-time hand and object tracking.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (demo.demo, serve.serve, stream.publish, stream.subscribe, track.track, track.record):
    app.command()(command)
app.add_typer(objects.app, name="objects")
app.command("eval")(evaluate.evaluate)
app.command()(credentials.credentials)
app.command()(doctor.doctor)


def main() -> None:
    configure_logging()
    try:
        sys.exit(app(standalone_mode=False))
    except (PosewireError, ServerError) as error:
        message = str(error)
    except BrokenPipeError:
        os._exit(0)
    except OSError as error:
        cause = f"{error.filename or 'a file'}: {error.strerror or error}"
        message = f"{cause}; check the path, its permissions and the free space"
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
    except Exception as error:
        if not hasattr(error, "format_message"):  # typer keeps the base class of its usage errors private
            raise
        if usage := error.format_message():
            print(f"error: {printable(usage)} See --help.", file=sys.stderr)
        sys.exit(2)
    sys.exit(f"error: {printable(message)}")
