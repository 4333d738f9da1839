"""Decoding of selected frames of a DICOM SEG. All frames together can take gigabytes."""

import zlib
from collections.abc import Iterator, Sequence
from copy import copy
from io import BytesIO

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames

from ...core.arrays import Array
from .datasets import check_voxel_count, decode_pixels, get_frame_count

# Deflated Image Frame Compression, which pydicom 3.0 does not list.
_DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
_RLE_HEADER_BYTES = 64


def iter_frames(dataset: Dataset, frame_indices: Sequence[int]) -> Iterator[Array]:
    """Yield the stored values of some frames of a SEG, in any transfer syntax.

    Args:
        dataset: The SEG with its pixel data.
        frame_indices: Zero-based indices of the frames.
    """
    syntax, is_binary = dataset.file_meta.TransferSyntaxUID, dataset.BitsAllocated == 1
    shape = dataset.Rows, dataset.Columns
    pixel_count = shape[0] * shape[1]
    check_voxel_count(pixel_count)
    if syntax != _DEFLATED_FRAMES and not syntax.is_compressed:
        if not is_binary:
            frames = decode_pixels(dataset)
            yield from (frames[index] for index in frame_indices)
            return
        for index in frame_indices:
            yield _unpack_bits(dataset.PixelData, index * pixel_count, shape)
        return
    encoded = list(generate_frames(dataset.PixelData, number_of_frames=get_frame_count(dataset)))
    for index in frame_indices:
        if syntax == _DEFLATED_FRAMES:
            yield _inflate_frame(encoded[index], dataset.BitsAllocated, shape)
        elif not is_binary:
            yield _decode_frame(encoded[index], dataset)
        elif syntax == uid.RLELossless:
            yield _decode_binary_rle(encoded[index], shape)
        elif syntax in uid.JPEG2000TransferSyntaxes:
            with Image.open(BytesIO(encoded[index]), formats=["JPEG2000"]) as image:
                yield np.asarray(image).reshape(shape) != 0
        else:
            yield _decode_frame(encoded[index], dataset) != 0


def _unpack_bits(content: bytes, first_bit: int, shape: tuple[int, int]) -> Array:
    """A frame of native pixel data may start within a byte."""
    (byte, bit), pixel_count = divmod(first_bit, 8), shape[0] * shape[1]
    packed = np.frombuffer(content, np.uint8)[byte : byte + pixel_count // 8 + 2]
    bits = np.unpackbits(packed, bitorder="little")
    return bits[bit : bit + pixel_count].reshape(shape).view(bool)


def _inflate_frame(content: bytes, bit_count: int, shape: tuple[int, int]) -> Array:
    byte_count = -(-shape[0] * shape[1] * bit_count // 8)
    # The standard requires raw deflate. A zlib header's first byte cannot start a raw stream.
    window_bits = zlib.MAX_WBITS if content[0] == 0x78 else -zlib.MAX_WBITS
    inflated = zlib.decompressobj(window_bits).decompress(content, byte_count)
    if bit_count == 1:
        return _unpack_bits(inflated, 0, shape)
    return np.frombuffer(inflated, f"<u{bit_count // 8}").reshape(shape)


def _decode_binary_rle(content: bytes, shape: tuple[int, int]) -> Array:
    """An RLE segment is PackBits. Writers store either one pixel or eight in each byte."""
    pixel_count = shape[0] * shape[1]

    def decode_bytes(count: int) -> bytes:
        segment = content[_RLE_HEADER_BYTES:]
        return Image.frombytes("L", (count, 1), segment, "packbits", "L").tobytes()

    try:
        return np.frombuffer(decode_bytes(pixel_count), np.uint8).reshape(shape).astype(bool)
    except ValueError:
        return _unpack_bits(decode_bytes(-(-pixel_count // 8)), 0, shape)


def _decode_frame(content: bytes, dataset: Dataset) -> Array:
    frame = Dataset({element.tag: copy(element) for element in dataset.group_dataset(0x0028)})
    frame.file_meta, frame.Modality, frame.NumberOfFrames = dataset.file_meta, "SEG", 1
    if dataset.BitsAllocated == 1:
        frame.BitsAllocated, frame.BitsStored, frame.HighBit = 8, 8, 7
    frame.add_new("PixelData", "OB", encapsulate([content]))
    frame["PixelData"].is_undefined_length = True
    return np.asarray(decode_pixels(frame)[0])
