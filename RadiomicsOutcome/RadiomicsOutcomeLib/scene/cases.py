"""Serialisation of MRML nodes and paths as the images and regions of a worker request."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any, cast

import numpy as np

from radiomics_outcome.core.errors import InputError, format_list
from radiomics_outcome.imaging.alignment import Alignment, split_alignment
from radiomics_outcome.imaging.labels import MAX_LABEL_COUNT, are_integer_labels
from radiomics_outcome.ipc.cases import (
    DerivedRegionSpec,
    SerialisedBox,
    SerialisedImage,
    SerialisedMasks,
    SerialisedRegion,
)

from ..worker_client import WorkerClient
from .alignment import serialise_masks
from .boxes import BOX_CLASS, get_box_geometry
from .geometry import Node
from .lesion_records import describe_segment_method
from .segments import (
    extract_label_mask,
    extract_segment_mask,
    find_segment_id,
    get_segment_names,
)
from .volumes import get_acquisition_record, get_volume_array, get_volume_unit


def is_node_of_class(source: object, node_class: str) -> bool:
    """Return whether `source` is an MRML node of `node_class`."""
    return hasattr(source, "IsA") and bool(source.IsA(node_class))


def serialise_image(worker: WorkerClient, source: Any, verify: bool) -> SerialisedImage:
    """Return a reference to an image, after sending its voxels unless `worker` has them cached.

    Args:
        worker: The client whose cache holds the voxels.
        source: A volume node or a path.
        verify: Whether to compare checksums, which detects voxel edits without a modified event.
    """
    if isinstance(source, str | PathLike):
        return {"path": fspath(source)}
    if not is_node_of_class(source, "vtkMRMLVolumeNode"):
        raise InputError(f"An image is a volume node or a path, not a {type(source).__name__}.")
    voxels, affine = get_volume_array(source)
    cache_key = source.GetID() or str(id(source))
    version = source.GetImageData().GetMTime(), voxels.strides
    worker.cache_volume(cache_key, voxels, version, verify)
    return {
        "cache_key": cache_key,
        "affine": affine,
        "unit": get_volume_unit(source),
        "record": get_acquisition_record(source),
    }


def serialise_segments(
    segmentation: Node, segment_ids: list[str], alignment: Alignment | None = None
) -> SerialisedMasks:
    """Return the region that is the union of `segment_ids`, with the console's `alignment`."""
    masks = [extract_segment_mask(segmentation, segment_id) for segment_id in segment_ids]
    methods = [
        describe_segment_method(segmentation, segment_id, *mask)
        for segment_id, mask in zip(segment_ids, masks)
    ]
    return serialise_masks(segmentation, masks, alignment, methods)


def serialise_box(box: Node) -> SerialisedBox:
    """Return the region that a Markups ROI encloses."""
    centre, sides = get_box_geometry(box)
    return {"centre": centre, "sides": sides}


def serialise_region(source: Any) -> SerialisedRegion | None:
    """Return the region that a console argument describes. docs/console.md lists the forms.

    Args:
        source: None for an absent region, a path, a derived region's definition, a node, or a
            tuple of a node, its segments or labels and optionally "align=...".

    Raises:
        InputError: `source` has another type, or its segments or labels are unknown or ambiguous.
    """
    if source is None:
        return None
    if isinstance(source, str | PathLike):
        return {"path": fspath(source)}
    if isinstance(source, Mapping) and "of" in source:
        return _serialise_derived_region(source)
    node, *selectors = source if isinstance(source, tuple | list) else (source,)
    alignment = None
    if selectors and isinstance(selectors[-1], str) and selectors[-1].startswith("align="):
        alignment = split_alignment(selectors.pop())[1]
    if is_node_of_class(node, BOX_CLASS):
        return serialise_box(node)
    if is_node_of_class(node, "vtkMRMLSegmentationNode"):
        segment_ids = [find_segment_id(node, selector) for selector in selectors]
        segment_ids = segment_ids or [_get_single_key(node, get_segment_names(node), "segment")]
        return serialise_segments(node, segment_ids, alignment)
    if is_node_of_class(node, "vtkMRMLVolumeNode"):
        return _serialise_labels(node, selectors, alignment)
    raise InputError(
        f"A region is a segmentation, a label map, a Markups ROI or a path, not a {type(node).__name__}."
    )


def _serialise_derived_region(definition: Mapping[str, Any]) -> DerivedRegionSpec:
    valid_keys = DerivedRegionSpec.__annotations__
    for key in definition.keys() - valid_keys:
        raise InputError(f"A derived region has no key '{key}'; use {format_list(valid_keys)}.")
    spec = dict(definition)
    for key in spec.keys() & {"of", "stop_at"}:
        spec[key] = [spec[key]] if isinstance(spec[key], str) else list(spec[key])
    return cast(DerivedRegionSpec, spec)


def _serialise_labels(
    volume: Node, requested_labels: list[int], alignment: Alignment | None
) -> SerialisedMasks:
    voxels, affine = get_volume_array(volume)
    labels = {label: label for label in list_mask_labels(volume)}
    if missing := [label for label in requested_labels if label not in labels]:
        raise InputError(
            f"{volume.GetName()} has no label {missing[0]}; choose from {format_list(labels)}."
        )
    selected_labels = requested_labels or [_get_single_key(volume, labels, "label")]
    masks = [extract_label_mask(voxels, label, affine) for label in selected_labels]
    return serialise_masks(volume, masks, alignment)


def list_mask_labels(volume: Node) -> list[int]:
    """Return the sorted non-zero labels of `volume`.

    Raises:
        InputError: The values are not integers, or there are more than `MAX_LABEL_COUNT`.
    """
    voxels, _ = get_volume_array(volume)
    values = np.unique(voxels[voxels != 0])
    if len(values) > MAX_LABEL_COUNT or not are_integer_labels(values):
        raise InputError(
            f"{volume.GetName()} holds fractions or too many values to be a label map; "
            "threshold it in the Segment Editor first."
        )
    return sorted({round(value) for value in values.tolist()} - {0})


def _get_single_key(node: Node, names: Mapping[Any, object], noun: str) -> Any:
    """Return the key of the only segment or label (`noun`) of `node`, or raise `InputError`."""
    if not names:
        raise InputError(f"{node.GetName()} has 0 {noun}s; draw one.")
    if len(names) > 1:
        raise InputError(
            f"{node.GetName()} has {len(names)} {noun}s ({format_list(names.values())}); "
            f"choose with (node, {noun})."
        )
    return next(iter(names))
