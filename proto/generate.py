"""Generate the Python client's protobuf code: python proto/generate.py [OUT]."""

import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

PROTO = Path(__file__).parent


def generate(out: Path) -> None:
    sources = sorted(str(path) for path in PROTO.glob("posewire/v1/*.proto"))
    with tempfile.TemporaryDirectory() as folder:
        if protoc.main(["protoc", f"-I{PROTO}", f"--python_out={folder}", f"--pyi_out={folder}", *sources]):
            raise SystemExit("protoc failed")
        for path in Path(folder, "posewire/v1").iterdir():
            # The code lives in the client's package, which must import without the server's.
            text = path.read_text().replace("from posewire.v1 import", "from posewire_client.v1 import")
            (out / path.name).write_text(text.replace("'posewire.v1.", "'posewire_client.v1."))


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if len(sys.argv) > 1 else PROTO.parent / "clients/python/posewire_client/v1")
