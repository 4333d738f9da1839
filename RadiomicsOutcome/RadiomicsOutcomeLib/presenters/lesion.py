"""A segment that is assigned to a region, with the record of its automatic contour."""

from dataclasses import dataclass

import numpy as np

from radiomics_outcome.ipc.lesions import Point

from ..scene.geometry import Node
from ..scene.lesion_records import LesionRecord, compute_segment_checksum, get_lesion_record
from ..scene.segments import extract_segment_mask


@dataclass(frozen=True)
class Lesion:
    """A segment that is assigned to `region`."""

    region: str
    segmentation: Node
    segment_id: str

    @property
    def exists(self) -> bool:
        """Whether the segment is still in the scene."""
        node = self.segmentation
        return bool(node.GetScene() and node.GetSegmentation().GetSegment(self.segment_id))

    @property
    def record(self) -> LesionRecord | None:
        """The prompt and method, or None if the segment is not an automatic contour."""
        return get_lesion_record(self.segmentation, self.segment_id)

    def compute_checksum(self) -> int:
        """Return the checksum of the current mask."""
        return compute_segment_checksum(self.segmentation, self.segment_id)

    def contains_point(self, point: Point) -> bool:
        """Return whether the LPS `point` lies in a voxel of the segment."""
        mask, affine = extract_segment_mask(self.segmentation, self.segment_id)
        index = np.rint(np.linalg.solve(affine, [*point, 1])[:3]).astype(int)
        return bool(((index >= 0) & (index < mask.shape)).all() and mask[tuple(index)])
