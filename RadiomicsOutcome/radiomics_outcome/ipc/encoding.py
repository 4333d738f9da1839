"""The wire format between Slicer and its worker: JSON, followed by the raw bytes of its arrays."""

import json
import struct
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from . import dicom_export, registration, requests, review

# The byte counts of the JSON and of the arrays that follow it.
LENGTH_PREFIX = struct.Struct("<QQ")
_ALIGNMENT_BYTES = 8
_DATACLASSES: dict[str, type] = {
    name: value
    for module in (dicom_export, registration, requests, review)
    for name, value in vars(module).items()
    if isinstance(value, type) and is_dataclass(value)
}


def encode_message(message: object) -> list[memoryview]:
    """Encode a message as the buffers to write, in order.

    Args:
        message: JSON values, numpy arrays and the dataclasses of ipc/requests.py. Contiguous arrays
            are not copied, so they must not change until the buffers have been written.

    Raises:
        TypeError: If `message` holds a value of another type.
    """
    buffers: list[memoryview] = []

    def encode_value(value: object) -> object:
        type_name = type(value).__name__
        if isinstance(value, np.generic):
            return value.item()
        if _DATACLASSES.get(type_name) is type(value):
            return {"__dataclass__": [type_name, vars(value)]}
        if not isinstance(value, np.ndarray):
            raise TypeError(f"{type_name} cannot be sent to the worker")
        offset = sum(map(len, buffers))
        buffers.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        buffers.append(memoryview(bytes(-value.nbytes % _ALIGNMENT_BYTES)))
        return {"__array__": [value.shape, value.dtype.str, offset]}

    text = json.dumps(message, default=encode_value).encode()
    text += b" " * (-len(text) % _ALIGNMENT_BYTES)
    prefix = LENGTH_PREFIX.pack(len(text), sum(map(len, buffers)))
    return [memoryview(prefix + text), *filter(len, buffers)]


def decode_message(body: bytearray, text_length: int) -> Any:
    """Decode the output of `encode_message`.

    Args:
        body: The bytes after the length prefix.
        text_length: The byte count of the JSON, from the prefix.

    Returns:
        The message, with lists in place of tuples. Its arrays are views of `body`.
    """

    def decode_object(json_object: dict[str, Any]) -> object:
        if "__array__" in json_object:
            shape, dtype, offset = json_object["__array__"]
            return np.ndarray(shape, np.dtype(dtype), body, text_length + offset)
        if "__dataclass__" in json_object:
            type_name, fields = json_object["__dataclass__"]
            return _DATACLASSES[type_name](**fields)
        return json_object

    return json.loads(body[:text_length], object_hook=decode_object)
