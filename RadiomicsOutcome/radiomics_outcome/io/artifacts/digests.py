"""Digests of everything that a patient's result depends on: the input data and the software."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import SimpleITK as sitk

from ...core.errors import InputError
from ...core.image_names import get_modality
from ..cases import CaseFiles, ImageSource
from ..images.compression import TEXT_HEADER_SUFFIXES, read_data_layout
from ..images.volumes import is_dicom_source, to_dense_sitk
from ..tables.feature_tables import get_library_versions
from .result_store import CACHE_DIRECTORY_SUFFIX


def compute_digest(*values: object) -> str:
    """Return the SHA-256 of `values` as JSON, with `repr` for objects that JSON lacks."""
    return hashlib.sha256(json.dumps(values, default=repr).encode()).hexdigest()


@cache
def compute_code_digest() -> str:
    """Return a digest of the package's source, since checkouts of one version can differ."""
    package = Path(__file__).parents[2]
    # On a shared drive, macOS writes a binary `._NAME` for each file.
    sources = (path for path in package.rglob("[!.]*") if path.suffix in (".py", ".csv", ".txt"))
    return compute_digest(sorted(path.read_text("utf-8") for path in sources))


def compute_software_digest(engine: str) -> str:
    """Return a digest of the engine's name, the package's source and the libraries' versions."""
    return compute_digest(engine, compute_code_digest(), get_library_versions(engine))


def compute_case_digest(case: CaseFiles) -> str:
    """Return a digest of a case's sources, their content and its SUV overrides.

    It does not depend on the id, the base directory or the clinical values.
    """
    images = {role: _describe_source(source) for role, source in case.images.items()}
    regions = {name: _describe_source(source) for name, source in case.regions.items()}
    file_hashes = [(name, hash_file(path)) for name, path in _iter_input_files(case)]
    registrations = {
        qualifier: source if isinstance(source, str) else source.tolist()
        for qualifier, source in case.registrations.items()
    }
    return compute_digest(
        images, regions, registrations, case.suv_cells, case.redact_paths, file_hashes
    )


def get_file_stats(case: CaseFiles) -> list[tuple[str, int, int]]:
    """Return the name, size and modification time of each input file, to detect changes cheaply."""
    stats = ((name, path.stat()) for name, path in _iter_input_files(case))
    return [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]


def _describe_source(source: ImageSource) -> object:
    """Return a path as it is, and a SimpleITK image as its type, geometry and voxel hash."""
    if isinstance(source, str):
        return source
    image = to_dense_sitk(source)
    geometry = [image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection()]
    voxel_hash = hashlib.sha256(sitk.GetArrayViewFromImage(image).data).hexdigest()
    return [image.GetPixelIDTypeAsString(), geometry, voxel_hash]


def _iter_input_files(case: CaseFiles) -> Iterator[tuple[str, Path]]:
    """Yield each readable input file once, with a name that is independent of its directory."""
    sources = case.image_paths
    sources += [("", path, None) for path in case.region_paths]
    # Regions often share a file, and the series that they were drawn on.
    visited_paths: set[Path] = set()
    for index, (role, path, choice) in enumerate(dict.fromkeys(sources)):
        # The reader reports a file that it needs and cannot open.
        for file_path in filter(_is_readable, _list_source_files(case, role, path, choice)):
            if file_path.absolute() not in visited_paths:
                visited_paths.add(file_path.absolute())
                yield f"{index}/{file_path.name}", file_path
    for index, path in enumerate(case.registration_paths):
        if _is_readable(path):
            yield f"registration {index}/{path.name}", path


def _list_source_files(
    case: CaseFiles, role: str, path: Path, choice: str | None
) -> Iterable[Path]:
    """List the files of an image, or of a region if `role` is empty.

    A DICOM directory may hold a whole cohort, so only the files that the reader uses are listed.
    """
    with suppress(InputError, OSError):
        if is_dicom_source(path):
            from ..dicom.structures import list_structure_dependencies
            from ..dicom.volume_selection import select_series

            if get_modality(role) == "DOSE":
                from ..images.doses import list_dose_dependencies

                return list_dose_dependencies(path, choice)
            if role:
                return sorted(map(Path, set(select_series(path, choice, role).files)))
            references = case.get_scans(())
            if path.is_dir():
                references = replace(references, paths=[*references.paths, path])
            file_names = list_structure_dependencies(path, references)
            return sorted(Path(name).absolute() for name in file_names)
    if os.path.isdir(path):  # noqa: PTH112
        return _iter_directory_files(path)
    return path, *_list_data_files(path)


def _is_readable(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()


def _iter_directory_files(root: Path) -> Iterator[Path]:
    """Yield all files under `root` in sorted order, except those of result caches."""
    visited_paths = set()
    for parent, subdirectories, file_names in os.walk(root, followlinks=True):
        real_path = Path(parent).resolve()
        if parent.endswith(CACHE_DIRECTORY_SUFFIX) or real_path in visited_paths:
            subdirectories.clear()
            continue
        visited_paths.add(real_path)
        subdirectories.sort()
        yield from (Path(parent, name) for name in sorted(file_names))


def _list_data_files(path: Path) -> list[Path]:
    """List the files that a MetaImage or NRRD header names for its voxels."""
    if path.suffix.lower() in TEXT_HEADER_SUFFIXES and _is_readable(path):
        # The reader reports an invalid header.
        with suppress(ValueError):
            return read_data_layout(path).paths
    return []


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file, as `sha256sum` prints it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
