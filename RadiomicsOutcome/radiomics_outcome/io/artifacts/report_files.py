"""Writing of a report to a directory that may hold an earlier report and the user's files."""

import re
from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from itertools import count
from pathlib import Path

from ..files import write_files

REPORT_PAGE = "report.html"
_EXPORT_SUFFIXES = (".csv", ".png", ".svg")
# The page ends with one such line for each table and figure file that belongs to it.
_MANIFEST_LINE = re.compile(rb"^<!-- file ([\w.-]+) sha256 ([0-9a-f]{64}) -->$", re.MULTILINE)
# A page without a manifest embeds its figures, which have these names.
_EMBEDDED_FIGURE_NAME = re.compile(
    r"(kaplan-meier|probabilities|probability-curves|nomogram|selection|stability|network-sizes"
    r"|split-\d+|box-errors|coverage)(\.\d)?\.png"
)


def write_report_files(
    output_directory: Path,
    report: Mapping[str, str | bytes],
    other_files: Mapping[Path, str | bytes],
) -> None:
    """Write a report atomically, and delete the tables and figures of the report that it replaces.

    A file belongs to the earlier report only if it is unchanged since that report was written. Any
    other file is kept, and a new file of the same name gets a number, as in `selection.2.png`.

    Args:
        output_directory: The report directory.
        report: The contents by file name.
        other_files: Contents by path, written in the same transaction.
    """
    reserved_paths = {path.resolve() for path in other_files}
    old_paths = _list_report_exports(output_directory)

    def is_available(path: Path, content: bytes) -> bool:
        return path.resolve() not in reserved_paths and (
            not path.exists()
            or path in old_paths
            or (path.is_file() and path.read_bytes() == content)
        )

    contents = {
        name: content.encode() if isinstance(content, str) else content
        for name, content in report.items()
    }
    page, files = contents.pop(REPORT_PAGE) + b"\n", {}
    for name, content in contents.items():
        path = candidate = output_directory / name
        if path.suffix in _EXPORT_SUFFIXES:
            numbers = count(2)
            while not is_available(candidate, content):
                candidate = path.with_suffix(f".{next(numbers)}{path.suffix}")
            page = page.replace(f'href="{name}"'.encode(), f'href="{candidate.name}"'.encode())
            page += (
                f"<!-- file {candidate.name} sha256 {sha256(content).hexdigest()} -->\n".encode()
            )
        files[candidate] = content
    write_files({**other_files, output_directory / REPORT_PAGE: page, **files})
    for path in old_paths - files.keys():
        if path.resolve() not in reserved_paths:
            path.unlink()


def _list_report_exports(directory: Path) -> set[Path]:
    """Return the table and figure files that the report in `directory` wrote, if unchanged."""
    page_path = directory / REPORT_PAGE
    if not page_path.is_file():
        return set()
    page = page_path.read_bytes()
    if digests := {
        directory / name.decode(): digest for name, digest in _MANIFEST_LINE.findall(page)
    }:
        return {
            path
            for path, digest in digests.items()
            if path.is_file() and sha256(path.read_bytes()).hexdigest().encode() == digest
        }
    return {
        path
        for path in directory.iterdir()
        if _EMBEDDED_FIGURE_NAME.fullmatch(path.name)
        and path.is_file()
        and b'base64,%s"' % b64encode(path.read_bytes()) in page
    }
