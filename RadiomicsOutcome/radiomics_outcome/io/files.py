"""Reading of files within size limits, and atomic writing of results."""

import gzip
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import InputError, format_list
from .paths import is_dicom

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_CHUNK_BYTES = 1 << 24


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """Split `book.xlsx#SHEET` into the file and the sheet, unless a file has that exact name."""
    match = re.fullmatch(r"(?i)(.*?\.xls[xm]?)#(.*)", path.name)
    if match is None or path.is_file():
        return path, None
    return path.with_name(match[1]), match[2] or None


def require_file(path: Path, max_bytes: int | None = None) -> None:
    """Refuse a path that is not an existing file, or is larger than `max_bytes`."""
    if not path.is_file():
        cause = "is a directory, where a file is needed" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}; check the path.")
    if max_bytes and path.stat().st_size > max_bytes:
        raise InputError(f"{path} is past the limit of {max_bytes:,} bytes; is it the right file?")


def require_decompressed_size(path: Path, size: int, max_bytes: int) -> None:
    """Refuse an archive whose decompressed `size` in bytes exceeds `max_bytes`."""
    if size > max_bytes:
        raise InputError(
            f"{path} unpacks past the limit of {max_bytes:,} bytes; is it the right file?"
        )


def read_text(path: Path, max_bytes: int) -> str:
    """Read a UTF-8 file. A `.gz` file is decompressed, and `max_bytes` limits its content."""
    require_file(path, max_bytes)
    try:
        if path.suffix.lower() != ".gz":
            return path.read_text("utf-8-sig")
        # Measure the content before storing it, since the size in the trailer can be wrong.
        with gzip.open(path) as stream:
            while stream.read(_CHUNK_BYTES):
                require_decompressed_size(path, stream.tell(), max_bytes)
        with gzip.open(path, "rt", encoding="utf-8-sig") as text:
            return text.read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is not gzip, or is truncated; get a fresh copy.") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from None


def read_json(path: Path, max_bytes: int) -> Any:
    """Read a JSON file of at most `max_bytes`, or raise InputError."""
    text = read_text(path, max_bytes)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}); save it again.") from None


def format_json(document: object) -> str:
    """Format `document` as indented, strict JSON with a final newline."""
    return json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def require_writable(
    path: Path, input_paths: Iterable[Path | None] = (), *, replaces_dicom: bool = False
) -> None:
    """Verify that a result can be written, before the time is spent to compute it.

    Args:
        path: The output file. Its directory need not exist.
        input_paths: Files that must not be overwritten. None entries are ignored.
        replaces_dicom: Whether `path` may be an existing DICOM file.
    """
    if path.is_dir():
        raise InputError(f"{path} is a directory; name the file to write.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file; name the file to write.")
    input_files = [split_sheet(input_path)[0] for input_path in input_paths if input_path]
    if path.exists() and any(file.exists() and path.samefile(file) for file in input_files):
        raise InputError(f"{path} is also an input and would be lost; write to another file.")
    _require_replaceable(path)
    if path.exists() and not replaces_dicom and is_dicom(path):
        raise InputError(f"{path} is a DICOM file and would be lost; write to another file.")
    # On Windows, a drive may be absent too.
    directory = next(filter(Path.exists, path.absolute().parents), path.parent)
    # On Windows, os.access reports every directory as writable.
    try:
        probe_path = _get_temporary_path(directory / path.name)
        probe_path.touch()
        probe_path.unlink()
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error.strerror}); choose a writable directory."
        ) from None


def require_suffix(path: Path, suffixes: Sequence[str]) -> None:
    """Refuse an output path whose suffix names another format than the one that is written.

    Args:
        path: The output path. A name without a suffix is accepted.
        suffixes: The lowercase suffixes of the output format, such as `.csv` or `.csv.gz`.
    """
    if path.suffix and not path.name.lower().endswith(tuple(suffixes)):
        choice = f"one of {format_list(suffixes)}" if len(suffixes) > 1 else suffixes[0]
        raise InputError(f"{path} cannot be written as '{path.suffix}'; end its name in {choice}.")


def format_os_error(error: OSError) -> str:
    """Return a sentence with the cause of `error`, and its path if it has one."""
    return f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}."


def _require_replaceable(path: Path) -> None:
    """Windows cannot replace a file that is read-only, or open in a program such as Excel."""
    try:
        if path.is_file():
            path.open("r+b").close()
    except PermissionError:
        raise InputError(
            f"{path} is open in another program, or read-only; close it, or write to another file."
        ) from None


def _get_temporary_path(path: Path) -> Path:
    return path.with_name(f".{os.getpid()}.{path.name}")


def sanitise_file_name(text: str) -> str:
    """Replace the characters that some system forbids in a file name by underscores.

    On Windows, a colon would create an alternate data stream of another file.
    """
    return re.sub(r'[\0-\x1f<>:"/\\|?*]', "_", text)


def write_files(contents: dict[Path, str | bytes]) -> None:
    """Write text as UTF-8, or bytes, to each path. None is replaced until all are complete."""
    with write_atomically(list(contents)) as temporary_paths:
        for temporary_path, content in zip(temporary_paths, contents.values()):
            temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def write_atomically(paths: list[Path]) -> Iterator[list[Path]]:
    """Yield a temporary path for each of `paths`, and move them into place on success.

    Missing directories are created. On an error, the temporary files are deleted, and an OSError
    names the destination.
    """
    temporary_paths = list(map(_get_temporary_path, paths))
    try:
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_paths
        # Otherwise a report could be left half old and half new.
        for path in paths:
            _require_replaceable(path)
        for temporary_path, path in zip(temporary_paths, paths):
            temporary_path.replace(path)
    except OSError as error:
        # A failed write has no filename, and a failed open has that of a temporary file.
        destinations = {None: paths[0]} | {
            str(temporary_path): path for temporary_path, path in zip(temporary_paths, paths)
        }
        error.filename = destinations.get(error.filename, error.filename)
        raise
    finally:
        for temporary_path in temporary_paths:
            temporary_path.unlink(missing_ok=True)
