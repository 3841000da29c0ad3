"""C# messages that are reused from frame to frame, with no reflection, so that they suit IL2CPP and never allocate."""

import re
from collections.abc import Iterator

from google.protobuf.descriptor_pb2 import EnumDescriptorProto
from schema import Field

_TYPES = {"uint32": "uint", "uint64": "ulong", "int64": "long", "bytes": "ByteBuffer"}
_WIRE_TYPES = {"double": 1, "float": 5, "string": 2, "bytes": 2, "message": 2}


def source(messages: dict[str, list[Field]], enums: list[EnumDescriptorProto]) -> str:
    lines = ["using System.Collections.Generic;", "", "namespace Posewire.V1", "{"]
    for enum in enums:
        prefix = re.sub(r"(?<!^)([A-Z])", r"_\1", enum.name).upper() + "_"
        values = ", ".join(f"{_pascal(value.name.removeprefix(prefix))} = {value.number}" for value in enum.value)
        lines.append(f"    public enum {enum.name} {{ {values} }}")
    for name, fields in messages.items():
        lines += ["", *(f"    {line}" for line in _message(name, fields))]
    return "\n".join([*lines, "}\n"])


def _pascal(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


def _message(name: str, fields: list[Field]) -> Iterator[str]:
    yield from (f"public sealed class {name} : IMessage", "{")
    yield from (f"    {_declare(field)}" for field in fields)
    yield from ("    public void Clear()", "    {", *(f"        {_clear(field)}" for field in fields), "    }")
    yield from (
        "    public void WriteTo(ByteBuffer output)",
        "    {",
        *(f"        {_write(field)}" for field in fields),
        "    }",
    )
    yield from ("    public void MergeFrom(WireReader input)", "    {", "        while (!input.Done)", "        {")
    yield from ("            var tag = input.ReadVarint();", "            switch (tag)", "            {")
    yield from (f"                {case}" for field in fields for case in _read(field))
    yield from ("                default: input.Skip(tag); break;", "            }", "        }", "    }", "}")


def _declare(field: Field) -> str:
    name, kind = _pascal(field.name), _TYPES.get(field.type, field.type)
    flag = f" public bool Has{name};" if field.optional else ""
    if field.repeated:
        kind = f"Repeated<{kind}>" if field.kind == "message" else f"List<{kind}>"
    if field.repeated or field.kind in ("message", "bytes"):
        return f"public readonly {kind} {name} = new {kind}();{flag}"
    return f"public {kind} {name}" + (' = "";' if field.kind == "string" else ";") + flag


def _clear(field: Field) -> str:
    name = _pascal(field.name)
    flag = f" Has{name} = false;" if field.optional else ""
    if field.repeated or field.kind in ("message", "bytes"):
        return f"{name}.Clear();{flag}"
    return f"{name} = " + ('"";' if field.kind == "string" else "default;") + flag


def _tag(field: Field) -> int:
    return field.number << 3 | _WIRE_TYPES.get(field.kind, 0)


def _write(field: Field) -> str:
    name = _pascal(field.name)
    value = f"{name}[i]" if field.repeated else name
    if field.kind in _WIRE_TYPES:
        write = f"output.Write{field.kind.capitalize()}({value});"
    else:
        write = (
            f"output.WriteVarint({value} ? 1u : 0u);"
            if field.kind == "bool"
            else f"output.WriteVarint((ulong){value});"
        )
    condition = (
        f"for (var i = 0; i < {name}.Count; i++) " if field.repeated else f"if (Has{name}) " if field.optional else ""
    )
    return f"{condition}{{ output.WriteVarint({_tag(field)}); {write} }}"


def _read(field: Field) -> Iterator[str]:
    name, flag = _pascal(field.name), f" Has{_pascal(field.name)} = true;" if field.optional else ""
    if field.kind == "message":
        yield f"case {_tag(field)}: {name}{'.Add()' * field.repeated}.MergeFrom(input.ReadDelimited());{flag} break;"
        return
    if field.kind == "bytes":
        yield f"case {_tag(field)}: {name}.Set(input.ReadDelimited().Rest); break;"
        return
    value = f"({_TYPES.get(field.type, field.type)})input.ReadVarint()"
    if field.kind in _WIRE_TYPES or field.kind == "bool":
        value = "input.ReadVarint() != 0" if field.kind == "bool" else f"input.Read{field.kind.capitalize()}()"
    yield (
        f"case {_tag(field)}: "
        + (f"{name}.Add({value});" if field.repeated else f"{name} = {value};")
        + f"{flag} break;"
    )
    if field.repeated and field.kind != "string":
        each = f"{name}.Add({value.replace('input', 'packed')});"
        yield f"case {field.number << 3 | 2}: for (var packed = input.ReadDelimited(); !packed.Done;) {each} break;"
