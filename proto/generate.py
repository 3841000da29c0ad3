"""Generate every client's messages from the .proto files: python proto/generate.py [ROOT]."""

import hashlib
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import csharp
from google.protobuf.descriptor_pb2 import DescriptorProto, EnumDescriptorProto, FileDescriptorSet
from grpc_tools import protoc
from schema import Field, fields_of

PROTO = Path(__file__).parent
NOTICE = "// Generated from proto/posewire/v1 by proto/generate.py. Do not edit.\n"


def generated_files() -> dict[str, str]:
    """Their text, by path from the repository's root."""
    files, sources = {}, sorted(str(path) for path in PROTO.glob("posewire/v1/*.proto"))
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"--python_out={folder}", f"--pyi_out={folder}", f"--descriptor_set_out={folder}/all"]
        if protoc.main(["protoc", f"-I{PROTO}", *outputs, *sources]):
            raise SystemExit("protoc failed")
        for path in Path(folder, "posewire/v1").iterdir():
            # The code lives in the client's package, which must import without the server's.
            text = path.read_text().replace("from posewire.v1 import", "from posewire_client.v1 import")
            files[f"clients/python/posewire_client/v1/{path.name}"] = text.replace(
                "'posewire.v1.", "'posewire_client.v1."
            )
        described = FileDescriptorSet.FromString(Path(folder, "all").read_bytes()).file
    messages = {m.name: fields_of(m) for file in described for top in file.message_type for m in _with_nested(top)}
    enums = [enum for file in described for enum in file.enum_type]
    files["clients/web/schema.js"] = NOTICE + _javascript(messages, enums)
    files["clients/unity/Runtime/Core/Messages.g.cs"] = NOTICE + csharp.source(messages, enums)
    return files | dict(_unity_meta_files())


def _with_nested(message: DescriptorProto) -> list[DescriptorProto]:
    return [message, *message.nested_type]


def _javascript(messages: dict[str, list[Field]], enums: list[EnumDescriptorProto]) -> str:
    lines = ["export const ENUMS = {"]
    for enum in enums:
        names = {value.number: value.name for value in enum.value}
        lines.append(f"  {enum.name}: {json.dumps([names.get(number) for number in range(max(names) + 1)])},")
    lines += ["};", "export const MESSAGES = {"]
    for name, fields in messages.items():
        entries = [
            {"name": f.name, "number": f.number, "type": f.type, "repeated": f.repeated, "optional": f.optional}
            for f in fields
        ]
        lines.append(f"  {name}: {json.dumps([{key: value for key, value in e.items() if value} for e in entries])},")
    return "\n".join([*lines, "};\n"])


def _unity_meta_files() -> Iterator[tuple[str, str]]:
    """Unity ignores every file of a git package that has no .meta beside it."""
    package = PROTO.parent / "clients/unity"
    paths = {*package.rglob("*"), package / "Runtime/Core/Messages.g.cs"}
    for name in sorted(path.relative_to(package).as_posix() for path in paths):
        if not name.endswith(".meta") and not name.startswith("Samples~"):
            guid = hashlib.sha256(f"posewire/{name}".encode()).hexdigest()[:32]
            folder = "folderAsset: yes\n" if (package / name).is_dir() else ""
            yield f"clients/unity/{name}.meta", f"fileFormatVersion: 2\nguid: {guid}\n{folder}"


if __name__ == "__main__":
    for relative, contents in generated_files().items():
        target = (Path(sys.argv[1]) if len(sys.argv) > 1 else PROTO.parent) / relative
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(contents, newline="\n")
