"""The prompt and method of an automatic contour, stored in its segment's tags."""

import json
import zlib
from typing import TypedDict, cast

import numpy as np
import vtk

from radiomics_outcome.core.arrays import BoolArray, FloatArray
from radiomics_outcome.imaging.grid import Grid, reorient_to_canonical
from radiomics_outcome.ipc.lesions import LesionReply, SerialisedPrompt, SerialisedPromptBox

from .geometry import Node
from .segments import extract_segment_mask, get_segment_method

_RECORD_TAG = "RadiomicsOutcome.Lesion"


class LesionRecord(TypedDict):
    """How a segment was generated. It is stored as JSON, so renaming a key breaks saved scenes.

    Attributes:
        prompt: The user's input.
        box: The 3D box that the method used.
        method: The method's name.
        description: The method as text for reports.
        checksum: Of the generated mask. A different mask has been edited.
    """

    prompt: SerialisedPrompt
    box: SerialisedPromptBox
    method: str
    description: str
    checksum: int


def compute_mask_checksum(mask: BoolArray, affine: FloatArray) -> int:
    """Return a checksum of a cropped mask. Saving a scene may flip its axes, so that has no effect."""
    voxels, _ = reorient_to_canonical(mask, Grid(mask.shape, affine))
    return zlib.crc32(np.packbits(voxels).tobytes() + repr(voxels.shape).encode())


def compute_segment_checksum(segmentation: Node, segment_id: str) -> int:
    """Return the checksum of a segment's current mask."""
    return compute_mask_checksum(*extract_segment_mask(segmentation, segment_id))


def build_lesion_record(prompt: SerialisedPrompt, reply: LesionReply) -> LesionRecord:
    """Return the record of the contour in `reply`."""
    return {
        "prompt": prompt,
        "box": reply["box"],
        "method": reply["method"],
        "description": reply["description"],
        "checksum": compute_mask_checksum(**reply["outline"]),
    }


def get_lesion_record(segmentation: Node, segment_id: str) -> LesionRecord | None:
    """Return the record of a segment, or None if it is not an automatic contour."""
    text = vtk.reference("")
    segmentation.GetSegmentation().GetSegment(segment_id).GetTag(_RECORD_TAG, text)
    return cast(LesionRecord, json.loads(str(text))) if str(text) else None


def set_lesion_record(segmentation: Node, segment_id: str, record: LesionRecord) -> None:
    """Store `record` in a segment."""
    segmentation.GetSegmentation().GetSegment(segment_id).SetTag(_RECORD_TAG, json.dumps(record))


def describe_segment_method(
    segmentation: Node, segment_id: str, mask: BoolArray, affine: FloatArray
) -> str:
    """Return how a segment with this `mask` was created, and for an automatic one whether it was edited."""
    if not (record := get_lesion_record(segmentation, segment_id)):
        return get_segment_method(segmentation, segment_id)
    is_edited = compute_mask_checksum(mask, affine) != record["checksum"]
    return f"{record['description']}, {'edited manually' if is_edited else 'not edited'}"
