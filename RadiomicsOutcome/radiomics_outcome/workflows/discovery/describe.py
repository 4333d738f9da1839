"""A listing of the series and structures at a path, with the selector of each."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...core.errors import InputError, format_count
from ...core.structure_names import infer_region
from ...io.dicom.dose_selection import DoseSet, list_dose_sets
from ...io.dicom.images import compute_series_suv_conversion
from ...io.dicom.series import STRUCTURE_MODALITIES, DicomSeries
from ...io.dicom.series_listing import check_dicom_readable, list_series
from ...io.files import require_file
from ...io.images.regions import list_structures
from ...io.images.structure_sets import Structure
from ...io.images.volumes import is_dicom_source


def describe_path(path: Path) -> Iterator[str]:
    """Yield a line for each image series, structure file and structure at `path`.

    Args:
        path: A patient's DICOM directory, a DICOM file or a segmentation file.

    Raises:
        InputError: `path` holds neither series nor named structures.
    """
    if not path.is_dir():
        require_file(path)
    all_series = list_series(path) if is_dicom_source(path) else []
    image_series = [series for series in all_series if series.role]
    for series in image_series:
        yield f"#{series.get_selector(image_series)} {series.role}: {_describe_series(series)}"
    dose_sets = list_dose_sets(all_series)
    yield from map(_describe_dose, dose_sets)
    structure_sets = [list_structures(file) for file in _list_structure_files(path, all_series)]
    for file_number, structures in enumerate(filter(None, structure_sets), 1):
        yield f"Structure file {file_number}:"
        yield from map(_describe_structure, structures)
    if not (image_series or dose_sets or any(structure_sets)):
        check_dicom_readable(path)
        raise InputError(f"{path} holds no DICOM series and no named structures; check the path.")


def _list_structure_files(path: Path, all_series: Sequence[DicomSeries]) -> list[Path]:
    if not path.is_dir():
        is_image = any(series.modality not in STRUCTURE_MODALITIES for series in all_series)
        return [] if is_image else [path]
    return [
        Path(file)
        for series in all_series
        if series.modality in STRUCTURE_MODALITIES
        for file in series.files
    ]


def _describe_dose(dose_set: DoseSet) -> str:
    try:
        details = f"{dose_set.description}, {dose_set.voxel_size_text} mm."
    except InputError as error:
        details = str(error)
    return f"#{dose_set.key} DOSE: {details}"


def _describe_structure(structure: Structure) -> str:
    line = f"  #{structure.number} {structure.display_name}"
    annotation = "empty" if structure.is_empty else infer_region(structure.name)
    return f"{line} ({annotation})" if annotation else line


def _describe_series(series: DicomSeries) -> str:
    try:
        geometry = series.get_geometry()
        conversion = compute_series_suv_conversion(series)
    except InputError as error:
        if series.is_projection:
            return f"{format_count(len(series.files), 'image')}, and no volume."
        return f"{series.volume_description}. {error}" if series.volume_number else str(error)
    details = [
        f"{len(geometry.order)} slices",
        f"{geometry.grid.voxel_size_text} mm",
        series.scanner,
    ]
    notes = [*series.notes, *geometry.notes]
    if geometry.source_grid.is_sheared:
        notes.append("has a gantry tilt.")
    sentences = [f"{', '.join(filter(None, details))}.", *(f"It {note}" for note in notes)]
    if conversion:
        sentences.append(conversion.description)
    return " ".join(sentences)
