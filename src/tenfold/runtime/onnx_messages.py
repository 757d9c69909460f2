"""The parts of ONNX's messages that we write, declared to Protocol Buffers by the standard's field numbers.

The `onnx` package has them too, but importing it would about double the time of a first prediction.
"""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

# Each field's number and type. A list stands for a repeated field, and an enumeration is given as int32.
MESSAGES: dict[str, dict[str, tuple[int, Any]]] = {
    "Model": {
        "ir_version": (1, "int64"),
        "producer_name": (2, "string"),
        "producer_version": (3, "string"),
        "graph": (7, "Graph"),
        "opset_import": (8, ["OperatorSet"]),
        "metadata_props": (14, ["Entry"]),
    },
    "OperatorSet": {"domain": (1, "string"), "version": (2, "int64")},
    "Entry": {"key": (1, "string"), "value": (2, "string")},
    "Graph": {
        "node": (1, ["Node"]),
        "name": (2, "string"),
        "initializer": (5, ["Tensor"]),
        "input": (11, ["Value"]),
        "output": (12, ["Value"]),
    },
    "Node": {
        "input": (1, ["string"]),
        "output": (2, ["string"]),
        "op_type": (4, "string"),
        "attribute": (5, ["Attribute"]),
        "domain": (7, "string"),
    },
    "Attribute": {
        "name": (1, "string"),
        "i": (3, "int64"),
        "s": (4, "bytes"),
        "t": (5, "Tensor"),
        "ints": (8, ["int64"]),
        "strings": (9, ["bytes"]),
        "type": (20, "int32"),
    },
    "Tensor": {
        "dims": (1, ["int64"]),
        "data_type": (2, "int32"),
        "string_data": (6, ["bytes"]),
        "name": (8, "string"),
        "raw_data": (9, "bytes"),
    },
    "Value": {"name": (1, "string"), "type": (2, "Type"), "doc_string": (3, "string")},
    "Type": {"tensor_type": (1, "TensorType")},
    "TensorType": {"elem_type": (1, "int32"), "shape": (2, "Shape")},
    "Shape": {"dim": (1, ["Dimension"])},
    "Dimension": {"dim_value": (1, "int64"), "dim_param": (2, "string")},
}
ATTRIBUTE_TYPES = {"i": 2, "s": 3, "t": 4, "ints": 7, "strings": 8}  # by the field that holds the value


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="onnx.proto")
    for message, fields in MESSAGES.items():
        declared = file.message_type.add(name=message)
        for name, (number, kind) in fields.items():
            label, kind = ("LABEL_REPEATED", kind[0]) if isinstance(kind, list) else ("LABEL_OPTIONAL", kind)
            typed = {"type_name": kind} if kind in MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            declared.field.add(name=name, number=number, label=label, **typed)
    return dict(message_factory.GetMessages([file]))


Model, Tensor = map(_classes().__getitem__, ("Model", "Tensor"))
