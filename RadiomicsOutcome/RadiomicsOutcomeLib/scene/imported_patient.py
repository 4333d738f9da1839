"""The nodes of a patient that the worker has read from a directory or a cohort file."""

from dataclasses import dataclass, field
from typing import Any

from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.ipc.replies import ImportedPatientReply

from .boxes import add_box, set_box_geometry
from .dicom_sources import record_dicom_source
from .geometry import Node
from .segments import add_segment, add_segmentation, get_region_rgb
from .volumes import add_scan, get_volume_grid

_UNASSIGNED_SEGMENT_OPACITY = 0.25


@dataclass
class PatientNodes:
    """The nodes that `add_patient_nodes` added to the scene.

    Attributes:
        images: The selected volume of each role.
        regions: The node of each assigned region, with its segment IDs (none for a box).
        nodes: Every added node, selected or not.
    """

    images: dict[str, Node] = field(default_factory=dict)
    regions: dict[str, tuple[Node, list[str]]] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)


def add_patient_nodes(scene: Any, patient: ImportedPatientReply, title: str = "") -> PatientNodes:
    """Add the images and structures of `patient` to `scene`.

    Args:
        scene: The MRML scene.
        patient: The worker's reply.
        title: The prefix of the node names. No other identifier is used, since scenes are shared.
    """
    added = PatientNodes()
    for image in patient["images"]:
        name = f"{title} {image['role']}".strip()
        if image["label"]:
            name += f" ({image['label']})"
        volume = add_scan(scene, name, **image["volume"])
        record_dicom_source(volume, image["dicom_source"])
        added.nodes.append(volume)
        if image["is_selected"]:
            added.images[image["role"]] = volume
    volumes = list(added.nodes)
    segmentations: list[tuple[Grid, Node]] = []

    def find_or_add_segmentation(grid: Grid) -> Node:
        """Slicer saves a segmentation on one grid, so each voxel lattice needs a separate node."""
        for segmentation_grid, segmentation in segmentations:
            if grid.shares_lattice_with(segmentation_grid):
                return segmentation
        matches = (node for node in volumes if grid.shares_lattice_with(get_volume_grid(node)))
        segmentation = add_segmentation(scene, f"{title} structures".strip(), next(matches, None))
        added.nodes.append(segmentation)
        segmentations.append((grid, segmentation))
        return segmentation

    for structure in patient["structures"]:
        region, outline = structure["region"], structure["outline"]
        if structure["is_box"]:
            box = add_box(scene, structure["name"])
            set_box_geometry(box, outline["affine"])
            added.nodes.append(box)
            if region:
                added.regions[region] = box, []
            continue
        # All segments of a region must be in one segmentation node.
        if region in added.regions:
            node, segment_ids = added.regions[region]
        else:
            node = find_or_add_segmentation(Grid(outline["mask"].shape, outline["affine"]))
            segment_ids = []
        segment_id = add_segment(node, structure["name"], **outline)
        node.GetSegmentation().GetSegment(segment_id).SetColor(get_region_rgb(region))
        if region:
            added.regions[region] = node, [*segment_ids, segment_id]
        else:
            node.GetDisplayNode().SetSegmentOpacity3D(segment_id, _UNASSIGNED_SEGMENT_OPACITY)
    return added
