"""Regions from label maps, Slicer's segmentations and boxes, RTSTRUCT, DICOM SEG and SimpleITK."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...core import limits
from ...core.arrays import Array, FloatArray
from ...core.errors import InputError, format_list
from ...features.settings import ProtocolSettings
from ...imaging.alignment import split_alignment
from ...imaging.derived_regions import merge_segments
from ...imaging.grid import crop_to_bounding_box, make_slices
from ...imaging.labels import LABEL_TOLERANCE, MAX_LABEL_COUNT, are_integer_labels
from ...imaging.regions import Region
from ..files import read_json
from ..identifiers import redact_identifiers
from ..paths import NO_REGION_SOURCES, split_sources
from .mask_alignment import align_mask, require_sitk_mask_aligned
from .structure_sets import ReferenceImages, Structure, rasterise_structures, select_structures
from .volumes import Volume, is_dicom_source, read_header, read_volume, volume_from_sitk

BOX_SUFFIX = ".mrk.json"


def read_region(
    source: str,
    base_directory: Path,
    settings: ProtocolSettings,
    name: str = "",
    references: ReferenceImages | None = None,
) -> Region | None:
    """Read a region from one or more files.

    Args:
        source: `PATH[#LABEL_OR_NAME]`, or several joined by ` + `. A mask's source may end in
            `#align=index` or `#align=physical`.
        base_directory: The directory that relative paths start from.
        settings: The protocol's `label`, `label_channel` and `correctMask`.
        name: The region's name, which selects among named structures if `source` does not.
        references: The case's images.

    Returns:
        The region, or None if `source` is `none`, for a region that the patient does not have.
    """
    if source.lower() in NO_REGION_SOURCES:
        return None
    file_sources = split_sources(source, base_directory)
    if len(file_sources) > 1 and any(
        path.name.lower().endswith(BOX_SUFFIX) for path, _ in file_sources
    ):
        raise InputError("A box cannot be joined to another file; give it as a region of its own.")
    segments = [
        _read_region_file(*file_source, settings, name, references or ReferenceImages())
        for file_source in file_sources
    ]
    patient_digests = {segment.patient_digest for segment in segments} - {""}
    frames = {segment.frame_of_reference for segment in segments} - {""}
    if len(patient_digests) > 1 or len(frames) > 1:
        raise InputError(
            "The files of one region are of different patients or frames of reference; "
            "join only structures of one examination."
        )
    return replace(
        merge_segments(segments),
        method=". ".join(dict.fromkeys(segment.method for segment in segments if segment.method)),
        frame_of_reference="".join(frames),
        patient_digest="".join(patient_digests),
    )


def region_from_sitk(
    mask: sitk.Image, settings: ProtocolSettings, references: ReferenceImages, source_name: str
) -> Region:
    """Convert a SimpleITK mask to a region, with the label and alignment checks of a mask file.

    Args:
        mask: A label image, or fractions from 0 to 1.
        settings: The protocol's `label`, `label_channel` and `correctMask`.
        references: The case's images.
        source_name: The subject of an error message.
    """
    volume = volume_from_sitk(mask, source_name)
    region = _select_labels(volume, [], settings, source_name, "mask == ")
    require_sitk_mask_aligned(volume.grid, settings, references, source_name)
    return region


def _read_region_file(
    path: Path,
    choice: str | None,
    settings: ProtocolSettings,
    name: str,
    references: ReferenceImages,
) -> Region:
    choice, alignment = split_alignment(choice)
    is_box = path.name.lower().endswith(BOX_SUFFIX)
    if not (is_box or is_dicom_source(path)):
        region = _read_structures(path, choice, settings, name, references)
        return align_mask(region, path, alignment, settings, references)
    if alignment == "index":
        raise InputError(f"{path} is positioned by its coordinates alone; remove '#align=index'.")
    return _read_box(path) if is_box else _read_structures(path, choice, settings, name, references)


def _read_structures(
    path: Path,
    choice: str | None,
    settings: ProtocolSettings,
    name: str,
    references: ReferenceImages,
) -> Region:
    structures, is_dicom = list_structures(path), is_dicom_source(path)
    if structures and (is_dicom or choice is not None or not settings.label):
        # The only segment of a file is selected whatever its name.
        name = name if is_dicom or len(structures) > 1 else ""
        selected_structures = select_structures(path, structures, choice, name)
        if path.is_dir():
            references = replace(references, paths=[*references.paths, path])
        return rasterise_structures(selected_structures, references, name)
    labels = [word.strip() for word in choice.split("+")] if choice else []
    if not all(label.isdecimal() for label in labels):
        raise InputError(f"{path} has no names for its labels; choose one by number, as in #1.")
    return _select_labels(read_volume(path), [*map(int, labels)], settings, str(path), "PATH#")


def list_structures(path: Path) -> list[Structure]:
    """List a file's named structures from its header. A plain label map has none."""
    if is_dicom_source(path):
        from ..dicom.structures import find_dicom_structures

        return find_dicom_structures(path)
    if not path.name.lower().endswith((".nrrd", ".nhdr")):
        return []
    header = read_header(path)[1]
    load_volume = cache(lambda: read_volume(path))

    def extract_segment(layer: int, label: int, references: ReferenceImages) -> Region:
        volume = load_volume()
        if layer >= len(volume.channels):
            raise InputError(f"{path} lacks the layer of that segment; save it again from Slicer.")
        return Region.from_mask(volume.channels[layer] == label, volume.grid)

    structures: list[Structure] = []
    while (name := header.get(f"Segment{len(structures)}_Name")) is not None:
        index = len(structures)
        # Old files have a layer for each segment.
        layer = int(header.get(f"Segment{index}_Layer", index))
        label = int(header.get(f"Segment{index}_LabelValue", 1))
        rasterise = partial(extract_segment, layer, label)
        structures.append(Structure(name, redact_identifiers(name), label, path, rasterise))
    return structures


def list_labels(path: Path) -> list[int]:
    """Return the sorted positive labels in the first channel of a label map."""
    voxels = read_volume(path).channels[0]
    return sorted({round(label) for label in np.unique(voxels[voxels > 0.5]).tolist()})


def _select_labels(
    volume: Volume,
    labels: list[int],
    settings: ProtocolSettings,
    source_name: str,
    example_prefix: str,
) -> Region:
    """Return the voxels of `labels`, else of the protocol's label, else of the only label.

    In an error message, `example_prefix` and a label show how to select that label.
    """
    if not labels and settings.label is not None:
        labels = [settings.label]
    voxels = _select_channel(volume, settings.label_channel, source_name)
    start, cropped_mask = crop_to_bounding_box(voxels)
    voxels = voxels[make_slices(start, start + cropped_mask.shape)]
    grid = volume.grid.get_subgrid(start, cropped_mask.shape)
    notes: tuple[str, ...] = ()
    if voxels.dtype.kind == "f":
        voxels, notes = _to_integer_labels(voxels, source_name)
    foreground = voxels[voxels != 0]
    if 0 in labels:
        raise InputError(f"Label 0 is the background of {source_name}; choose a label from 1 up.")
    absent_labels = [label for label in labels if label not in foreground]
    if foreground.size and (absent_labels if labels else foreground.min() != foreground.max()):
        if len(values := np.unique(foreground)) > MAX_LABEL_COUNT and not labels:
            raise InputError(
                f"{source_name} holds {len(values)} different values, too many for a mask; "
                "check that the image and the region are not swapped."
            )
        choices = format_list(f"{value:g}" for value in values)
        cause = f"no label {absent_labels[0]}" if absent_labels else "several labels"
        raise InputError(
            f"{source_name} has {cause}; choose from {choices}, as in "
            f"{example_prefix}{foreground.min():g}."
        )
    mask = np.isin(voxels, labels) if labels else voxels
    return replace(Region.from_mask(mask, grid), notes=notes)


def _select_channel(volume: Volume, label_channel: int | None, source_name: str) -> Array:
    channel_count = len(volume.channels)
    channel = label_channel or 0
    if channel >= channel_count or (channel_count > 1 and label_channel is None):
        raise InputError(
            f"{source_name} has {channel_count} values for each voxel; save the region as a plain "
            "3D mask, or set label_channel (from 0) in the protocol."
        )
    return np.asarray(volume.channels[channel])


def _to_integer_labels(voxels: Array, source_name: str) -> tuple[Array, tuple[str, ...]]:
    """Round a floating-point mask, or threshold its fractions and return a note that says so."""
    voxels = np.where(np.isnan(voxels), 0, voxels)
    if are_integer_labels(np.unique(voxels)):
        return np.rint(voxels), ()
    if voxels.min() < -LABEL_TOLERANCE or voxels.max() > 1 + LABEL_TOLERANCE:
        raise InputError(
            f"{source_name} holds neither integer labels nor fractions from 0 to 1, so it is not "
            "a mask; check that image and mask are not swapped, or threshold it first."
        )
    return (voxels >= 0.5).view(np.uint8), ("the mask holds fractions, and was cut at 0.5.",)


def _read_box(path: Path) -> Region:
    centre, axes, lengths = read_box_geometry(path)
    return Region.from_box(centre, axes * lengths)


def read_box_geometry(path: Path) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return a Markups ROI's centre, its axes as columns and its side lengths, in LPS mm."""
    document = read_json(path, limits.MAX_SETTINGS_BYTES)
    try:
        (box,) = [markup for markup in document["markups"] if markup["type"] == "ROI"]
        to_lps = {"LPS": np.eye(3), "RAS": np.diag([-1.0, -1, 1])}[box["coordinateSystem"]]
        axes = to_lps @ np.reshape(box["orientation"], (3, 3))
        lengths = np.array(box["size"], float).reshape(3)
        centre = to_lps @ np.array(box["center"], float)
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{path} does not hold exactly one box; save a single Markups ROI."
        ) from None
    return centre, axes, lengths
