"""A message's fields, as the generators need them."""

from dataclasses import dataclass

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto


@dataclass(frozen=True)
class Field:
    name: str
    number: int
    kind: str  # protobuf's word: float, uint32, enum, message and so on
    type: str  # the same, or the name of the enum or message
    repeated: bool
    optional: bool  # absence differs from zero


def fields_of(message: DescriptorProto) -> list[Field]:
    fields = []
    for field in message.field:
        kind = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
        repeated = field.label == field.LABEL_REPEATED
        optional = field.proto3_optional or (kind == "message" and not repeated)
        fields.append(
            Field(field.name, field.number, kind, field.type_name.rpartition(".")[2] or kind, repeated, optional)
        )
    return fields
