"""Reading of a series as an image in its physical unit: HU for CT, body-weight SUV for PET."""

from collections import defaultdict

import numpy as np
from pydicom import Dataset

from ...core.arrays import Array
from ...core.errors import InputError, format_list
from ...core.parallel import map_in_parallel
from ...imaging.coverage import Coverage
from ...imaging.image import Image, ImageMetadata
from ...imaging.shear import resample_sheared
from .datasets import (
    check_voxel_count,
    decode_pixels,
    get_frame_attributes,
    get_text,
    hash_patient_id,
    read_dataset,
    translate_read_errors,
)
from .geometry import SeriesGeometry
from .pet_overrides import NO_OVERRIDES, PetOverrides
from .pixel_values import convert_frame, describe_lossy_compression
from .series import DicomSeries
from .suv import SuvConversion, compute_suv_conversion

# A PET that is converted a second time is several thousand times too low.
_MIN_SUVMAX = 0.05


def read_series(series: DicomSeries, overrides: PetOverrides = NO_OVERRIDES) -> Image:
    """Read one volume onto a regular, orthogonal grid.

    Args:
        series: The volume.
        overrides: A weight or dose for the SUV of a PET.

    Returns:
        The image. Its metadata notes any resampling, and where no data was acquired.
    """
    geometry = series.get_geometry()
    check_voxel_count(geometry.grid.shape[0] * geometry.grid.shape[1] * geometry.grid.shape[2])
    with translate_read_errors(f"A file of the {series.role} series"):
        first_header = read_dataset(series.files[geometry.order[0]], pixels=False)
        conversion = compute_series_suv_conversion(series, overrides)
        is_compressed = first_header.file_meta.TransferSyntaxUID.is_compressed
        slices, mapped_unit, compression_notes = _decode_slices(series, conversion, is_compressed)
        unit = _get_unit(series, first_header, mapped_unit)
    voxels = _assemble_voxels(slices, geometry)
    if conversion and voxels.max() < _MIN_SUVMAX:
        raise InputError(
            f"The PET would reach an SUV of only {voxels.max():.2g}, so it is blank, or in SUV "
            "already under headers that say otherwise; export the original series."
        )
    notes = [*series.notes, *geometry.notes, *compression_notes]
    if is_sheared := geometry.source_grid.is_sheared:
        voxels, _, shear_note, _ = resample_sheared(voxels, geometry.source_grid)
        notes.append(shear_note)
    mapping_text = f"Real-world value mapping applied ({mapped_unit})." if mapped_unit else ""
    is_incomplete = is_sheared or geometry.gaps
    metadata = ImageMetadata(
        series.scanner,
        conversion.description if conversion else mapping_text,
        tuple(notes),
        series.frame_of_reference,
        Coverage.from_grids(geometry.source_grid, geometry.grid, geometry.gaps)
        if is_incomplete
        else None,
    )
    return Image(
        voxels, geometry.grid, unit, metadata=metadata, patient_digest=hash_patient_id(first_header)
    )


def read_unconverted_voxels(series: DicomSeries) -> Array:
    """Return the voxels of `read_series`, except that a PET is not converted to SUV."""
    geometry = series.get_geometry()
    check_voxel_count(geometry.grid.shape[0] * geometry.grid.shape[1] * geometry.grid.shape[2])
    with translate_read_errors(f"A file of the {series.role} series"):
        header = read_dataset(series.files[0], pixels=False)
        slices = _decode_slices(series, None, header.file_meta.TransferSyntaxUID.is_compressed)[0]
    voxels = _assemble_voxels(slices, geometry)
    is_sheared = geometry.source_grid.is_sheared
    return resample_sheared(voxels, geometry.source_grid)[0] if is_sheared else voxels


def compute_series_suv_conversion(
    series: DicomSeries, overrides: PetOverrides = NO_OVERRIDES
) -> SuvConversion | None:
    """Return the conversion of a PET series to SUV, or None for another modality."""
    if series.role != "PET":
        return None
    with translate_read_errors("A header of the PET series"):
        headers = {file: read_dataset(file, pixels=False) for file in dict.fromkeys(series.files)}
        return compute_suv_conversion(headers, overrides)


def _decode_slices(
    series: DicomSeries, conversion: SuvConversion | None, is_compressed: bool
) -> tuple[dict[int, Array], str, list[str]]:
    """Return the values by slice index, the unit of their mapping, and notes on compression."""
    frames_by_file = defaultdict(list)
    for slice_index, plane_index in enumerate(series.get_geometry().order):
        frames_by_file[series.files[plane_index]].append((slice_index, series.frames[plane_index]))
    slices: dict[int, Array] = {}
    mapped_units, compression_notes = set[str](), set[str]()

    def decode_file(file: str) -> None:
        dataset = read_dataset(file)
        stored_values = decode_pixels(dataset)
        compression_notes.add(describe_lossy_compression(dataset))
        for slice_index, frame in frames_by_file[file]:
            factor = conversion.get_factor(file, frame) if conversion else 1
            slices[slice_index], unit = convert_frame(
                stored_values[frame], dataset, frame, series.role, factor
            )
            mapped_units.add(unit)

    # Only decompression releases the GIL, so only it gains from threads.
    map_in_parallel(decode_file, frames_by_file, is_compressed)
    if len(mapped_units) > 1:
        units = format_list(sorted(unit or "no mapping" for unit in mapped_units))
        raise InputError(
            f"{series.title} has slices with different real-world value mappings ({units}); "
            "export the series again with complete headers."
        )
    return slices, mapped_units.pop(), sorted(compression_notes - {""})


def _assemble_voxels(slices: dict[int, Array], geometry: SeriesGeometry) -> Array:
    """Fill `geometry.source_grid`, removing each of `slices` once copied to limit peak memory."""
    dtype = np.result_type(*{plane.dtype for plane in slices.values()})
    voxels = np.empty(geometry.source_grid.shape, dtype)
    previous_index = None
    for index, source_index in enumerate(geometry.nearest_slices.tolist()):
        is_repeat = source_index == previous_index
        voxels[index] = voxels[index - 1] if is_repeat else slices.pop(source_index)
        previous_index = source_index
    return voxels


def _get_unit(series: DicomSeries, first_header: Dataset, mapped_unit: str) -> str:
    if series.role != "CT":
        return "SUV" if series.role == "PET" else "MR units"
    if mapped_unit not in ("", "no unit"):
        return mapped_unit
    rescale_type = get_text(
        get_frame_attributes(first_header, 0, "PixelValueTransformationSequence"), "RescaleType"
    ).upper()
    # A spectral CT also makes maps of iodine and of the atomic number.
    return (
        "HU"
        if rescale_type in ("", "US") or rescale_type.startswith(("HU", "HOUNSFIELD"))
        else rescale_type
    )
