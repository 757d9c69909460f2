import onnx

from tenfold.runtime.onnx_messages import ATTRIBUTE_TYPES, Model


def differences(ours, theirs):
    for field in ours.fields:
        other = theirs.fields_by_name[field.name]
        kind = other.TYPE_INT32 if other.type == other.TYPE_ENUM else other.type
        if (field.number, field.type, field.is_repeated) != (other.number, kind, other.is_repeated):
            yield field.full_name
        elif field.message_type:
            yield from differences(field.message_type, other.message_type)


def test_our_messages_are_those_of_the_onnx_package():
    assert list(differences(Model.DESCRIPTOR, onnx.ModelProto.DESCRIPTOR)) == []
    values = {"i": 1, "s": "a", "t": onnx.TensorProto(), "ints": [1], "strings": ["a"]}
    theirs = {field: onnx.helper.make_attribute("a", value).type for field, value in values.items()}
    assert theirs == ATTRIBUTE_TYPES
