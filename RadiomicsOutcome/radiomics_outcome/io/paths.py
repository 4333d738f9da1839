"""Parsing of source paths, directory traversal and DICOM detection."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ..core.review import REVIEW_DIRECTORY_SUFFIX

SOURCE_SEPARATOR = " + "
# The sources of a region that a patient does not have.
NO_REGION_SOURCES = ("none", "n0")
# macOS's archive metadata and Windows' system directories. The recycle bin holds deleted patients.
_HIDDEN_PREFIXES = (".", "__macosx", "$recycle.bin", "system volume information")


def split_source(source: str, base_directory: Path) -> tuple[Path, str | None]:
    """Split `PATH#CHOICE` into the path, resolved from `base_directory`, and the choice or None.

    A `#` is part of the path if a file or directory of that name exists.
    """
    for index in reversed([match.start() for match in re.finditer("#", source + "#")]):
        # Path.exists would raise on a choice that is too long to be a file's name.
        if index and os.path.exists(base_directory / source[:index]):  # noqa: PTH110
            return base_directory / source[:index], source[index + 1 :] or None
    return base_directory / source.rsplit("#", 1)[0], None


def split_sources(source: str, base_directory: Path) -> list[tuple[Path, str | None]]:
    """Apply `split_source` to each file in `A + B`, unless the `+` is part of one name."""
    sources = [
        split_source(file_source, base_directory) for file_source in source.split(SOURCE_SEPARATOR)
    ]
    are_files = all(os.path.isfile(path) for path, _ in sources)  # noqa: PTH113
    return sources if are_files else [split_source(source, base_directory)]


def format_relative_path(path: Path, directory: Path) -> str:
    """Return `path` relative to `directory`, with forward slashes. A link to a file stays a link."""
    try:
        return Path(
            os.path.relpath(path.parent.resolve() / path.name, directory.resolve())
        ).as_posix()
    except ValueError:
        # On Windows, the two may be on different drives.
        return path.absolute().as_posix()


def walk_directories(
    root: Path, on_error: Callable[[OSError], object] | None = None
) -> Iterator[tuple[Path, list[str]]]:
    """Yield each directory under `root` once, following links, with its sorted file names.

    Args:
        root: The top directory. Hidden files and directories under it are skipped, and so are
            review directories, whose corrected masks are not further patients.
        on_error: Called for a directory that cannot be listed.
    """
    visited_paths = set()
    for directory, subdirectories, file_names in os.walk(root, onerror=on_error, followlinks=True):
        if (real_path := Path(directory).resolve()) in visited_paths:
            subdirectories.clear()
            continue
        visited_paths.add(real_path)
        subdirectories[:] = sorted(
            name
            for name in subdirectories
            if not name.lower().startswith(_HIDDEN_PREFIXES)
            and not name.endswith(REVIEW_DIRECTORY_SUFFIX)
        )
        yield Path(directory), sorted(name for name in file_names if not name.startswith("."))


def has_dicom_signature(prefix: bytes) -> bool:
    """Return whether `prefix`, the first 132 bytes of a file, is that of DICOM.

    Older planning systems omit the preamble, and begin with group 0002 or 0008.
    """
    return prefix[128:132] == b"DICM" or (
        prefix[:2] in (b"\2\0", b"\10\0") and prefix[3:4] == b"\0"
    )


def is_dicom(path: Path) -> bool:
    """Return whether `path` is a DICOM file, or a directory, which is always read as DICOM."""
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as file:
        return has_dicom_signature(file.read(132))
