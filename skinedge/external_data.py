"""Finding out whether an ONNX file takes tensors from other files, without the onnx package."""

from pathlib import Path

from skinedge.errors import InputError

# From onnx.proto: the fields of each message that can lead to a tensor, by number.
_FIELDS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph"}
    | {22: "sparse tensor", 23: "sparse tensor"},
    "sparse tensor": {1: "tensor", 2: "tensor"},
    "tensor": {13: "external data"},
}


def require_self_contained(model_file: Path) -> None:
    """External data may name any file, and a runtime would read it. No hash covers that file."""
    if model_file.suffix != ".onnx":
        return
    model = model_file.read_bytes()
    # External data needs this key, so most models need no parsing.
    if b"location" in model and _has_external_data(model, "model"):
        raise InputError(f"{model_file} refers to another file, so skinedge did not write it.")


def _has_external_data(message: bytes, kind: str) -> bool:
    from google.protobuf import empty_pb2, unknown_fields  # slow to import

    return kind == "external data" or any(
        _has_external_data(field.data, _FIELDS[kind][field.field_number])
        for field in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
        if field.field_number in _FIELDS[kind] and isinstance(field.data, bytes)
    )
