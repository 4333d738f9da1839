"""Checksums of compressed volume files, which ITK's readers do not verify.

Slicer's process imports this module, so it uses only the standard library and NumPy.
"""

import gzip
import os
import re
import zlib
from dataclasses import dataclass, field
from glob import escape
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from ...core import limits
from ...core.arrays import Array

TEXT_HEADER_SUFFIXES = (".mhd", ".mha", ".nhdr", ".nrrd")
STREAM_ERRORS = (EOFError, OSError, ValueError, zlib.error)
_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 20
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


@dataclass(frozen=True)
class DataLayout:
    """Where an NRRD or MetaImage header says that its voxels are.

    Attributes:
        paths: The data files. For attached data, the header's own file.
        offset: The byte offset of the data in each file.
        skipped_line_count: NRRD's `line skip`, counted from `offset`.
        is_compressed: Whether each file holds a gzip or zlib stream.
    """

    paths: list[Path] = field(default_factory=list)
    offset: int = 0
    skipped_line_count: int = 0
    is_compressed: bool = False


def is_gzip(path: Path) -> bool:
    """Return whether the content of `path` is gzip, whatever its suffix."""
    with path.open("rb") as file:
        return file.read(2) == _GZIP_MAGIC


def open_decompressed(path: Path) -> BufferedIOBase:
    """Open `path` for reading, through gzip if its content is gzip."""
    return gzip.open(path) if is_gzip(path) else path.open("rb")


def read_to_end(stream: BufferedIOBase) -> None:
    """Discard the rest of `stream`. gzip compares its checksum only at the end."""
    while stream.read(_CHUNK_BYTES):
        pass


def read_data_layout(path: Path) -> DataLayout:
    """Parse the storage fields of the NRRD or MetaImage header in `path`."""
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        is_nrrd = file.read(4) == b"NRRD"
        file.seek(0)
        while line := os.fsdecode(file.readline(limits.MAX_SETTINGS_BYTES)):
            key, _, value = line.partition(":" if is_nrrd else "=")
            key = key.strip().replace(" ", "").lower()
            fields[key] = value.strip()
            is_list = key == "datafile" and value.split()[:1] == ["LIST"]
            if is_list or key == "elementdatafile" or (is_nrrd and not line.strip()):
                break
        data_file = fields.get("datafile" if is_nrrd else "elementdatafile", "LOCAL")
        is_compressed = (
            fields.get("encoding", "").lower() in ("gz", "gzip")
            if is_nrrd
            else fields.get("compresseddata", "")[:1] in ("T", "t", "1")
        )
        line_count = int(fields.get("lineskip", 0))
        if data_file.upper() == "LOCAL":
            return DataLayout([path], file.tell(), line_count, is_compressed)
        if data_file.split()[:1] == ["LIST"]:
            names = os.fsdecode(file.read(limits.MAX_SETTINGS_BYTES)).splitlines()
            paths = [path.parent / name.strip() for name in names if name.strip()]
        else:
            paths = _find_data_files(path.parent, data_file)
    # MetaIO substitutes NAME.gz or NAME.Z for a missing data file, and decompresses it.
    is_compressed |= any(p.name in (f"{data_file}.gz", f"{data_file}.Z") for p in paths)
    offset = max(int(fields.get("headersize", 0)), 0)
    return DataLayout(paths, offset, line_count, is_compressed)


def _find_data_files(directory: Path, data_file: str) -> list[Path]:
    if pattern := re.fullmatch(r"(.*)%\d*d(\S*).*", data_file):
        first_path = directory / f"{pattern[1]}0"
        prefix, suffix = first_path.name[:-1], pattern[2]
        candidates = first_path.parent.glob(f"{escape(prefix)}*{escape(suffix)}")
        numbered_name = re.compile(rf"{re.escape(prefix)} *-?\d+{re.escape(suffix)}")
        return sorted(path for path in candidates if numbered_name.fullmatch(path.name))
    paths = [directory / f"{data_file}{suffix}" for suffix in ("", ".gz", ".Z")]
    return [next(filter(Path.is_file, paths), paths[0])]


def verify_compressed_data(layout: DataLayout, voxels: Array | None = None) -> None:
    """Verify the checksums of an NRRD or MetaImage file, if it is compressed.

    Args:
        layout: The header's storage fields.
        voxels: What ITK read. If their checksum is the stored one, nothing is decompressed again.

    Raises:
        zlib.error: A stream is corrupt.
        EOFError: A stream is truncated, or holds fewer bytes than `voxels`.
    """
    if not layout.is_compressed or (voxels is not None and _has_checksum_of(layout, voxels)):
        return
    byte_count = sum(_count_decompressed_bytes(path, layout) for path in layout.paths)
    if voxels is not None and byte_count < voxels.nbytes:
        raise EOFError(f"{byte_count} bytes of data, expected {voxels.nbytes}")


def _has_checksum_of(layout: DataLayout, voxels: Array) -> bool:
    """A gzip stream ends in its CRC-32 and size, and a zlib stream in its Adler-32."""
    if len(layout.paths) != 1:
        return False
    with layout.paths[0].open("rb") as file:
        file.seek(-8, os.SEEK_END)
        trailer = file.read()
    data = np.ascontiguousarray(voxels).data
    if int.from_bytes(trailer[4:], "little") == voxels.nbytes % 2**32:
        return int.from_bytes(trailer[:4], "little") == zlib.crc32(data)
    return int.from_bytes(trailer[4:], "big") == zlib.adler32(data)


def _count_decompressed_bytes(path: Path, layout: DataLayout) -> int:
    byte_count, decompressor = 0, zlib.decompressobj(_GZIP_OR_ZLIB)
    with path.open("rb") as file:
        file.seek(layout.offset)
        for _ in range(layout.skipped_line_count):
            file.readline()
        while True:
            data = decompressor.unconsumed_tail or file.read(_CHUNK_BYTES)
            chunk_size = len(decompressor.decompress(data, _CHUNK_BYTES))
            byte_count += chunk_size
            if decompressor.eof:
                # A gzip file may have several members. Other trailing bytes are not data.
                next_offset = file.seek(-len(decompressor.unused_data), os.SEEK_CUR)
                if file.read(2) != _GZIP_MAGIC:
                    return byte_count
                file.seek(next_offset)
                decompressor = zlib.decompressobj(_GZIP_OR_ZLIB)
            elif not data and not chunk_size:
                raise EOFError("truncated stream")
