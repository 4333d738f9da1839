"""The scene's nodes that can be assigned to a region, and the marks on a previous patient's nodes."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import slicer

from radiomics_outcome.core.structure_names import infer_region

from ..scene.boxes import BOX_CLASS
from ..scene.geometry import Node, is_user_node
from ..scene.roles import is_mask
from ..scene.segments import get_segment_names, is_created_by_module

VOLUME_CLASS = "vtkMRMLScalarVolumeNode"
SEGMENTATION_CLASS = "vtkMRMLSegmentationNode"
# Marks the nodes that were in the scene with a previous patient; they are never auto-assigned.
_PREVIOUS_PATIENT_ATTRIBUTE = "RadiomicsOutcome.Former"
# Its values: the node was assigned to that patient, or was only present.
_WAS_ASSIGNED, _WAS_PRESENT = "in use", "present"
_LESION_NAME = re.compile(r"nodule|lesion|tumou?r", re.IGNORECASE)


@dataclass(frozen=True)
class RegionSource:
    """A segment, a box or a mask volume that can be assigned to a region.

    Attributes:
        label: The text of its menu entry.
        node: The segmentation, box or volume node.
        segment_id: The segment's ID, or None for a box or a volume.
        suggested_region: The region that the segment's name implies, if any.
    """

    label: str
    node: Node
    segment_id: str | None = None
    suggested_region: str | None = None


def is_from_previous_patient(node: Node) -> bool:
    """Return whether `node` was in the scene with a previous patient."""
    return bool(node.GetAttribute(_PREVIOUS_PATIENT_ATTRIBUTE))


def mark_as_previous(node: Node, was_assigned: bool) -> None:
    """Exclude `node` from automatic assignment, and if it `was_assigned` from suggestions too."""
    node.SetAttribute(_PREVIOUS_PATIENT_ATTRIBUTE, _WAS_ASSIGNED if was_assigned else _WAS_PRESENT)


def mark_nodes_as_previous(scene: Any) -> None:
    """Exclude every volume, segmentation and box in `scene` from automatic assignment."""
    for node_class in (VOLUME_CLASS, SEGMENTATION_CLASS, BOX_CLASS):
        for node in list_user_nodes(scene, node_class):
            if not is_from_previous_patient(node):
                mark_as_previous(node, was_assigned=False)


def list_user_nodes(scene: Any, node_class: str) -> list[Node]:
    """Return the nodes of `node_class` that are not hidden or temporary."""
    nodes = slicer.util.getNodesByClass(node_class, scene)
    return [node for node in nodes if is_user_node(node)]


def list_region_sources(scene: Any) -> list[RegionSource]:
    """Return every segment, box and mask volume in the scene, in that order."""
    sources = []
    segmentations = list_user_nodes(scene, SEGMENTATION_CLASS)
    for node in segmentations:
        is_ambiguous = len(segmentations) > 1 or is_from_previous_patient(node)
        was_assigned = node.GetAttribute(_PREVIOUS_PATIENT_ATTRIBUTE) == _WAS_ASSIGNED
        for segment_id, name in get_segment_names(node).items():
            label = f"{node.GetName()}: {name}" if is_ambiguous else name
            suggested_region = None if was_assigned else infer_region(name)
            sources.append(RegionSource(label, node, segment_id, suggested_region))
    sources += [RegionSource(box.GetName(), box) for box in list_user_nodes(scene, BOX_CLASS)]
    masks = filter(is_mask, list_user_nodes(scene, VOLUME_CLASS))
    return sources + [RegionSource(f"{mask.GetName()} (import)", mask) for mask in masks]


def find_external_segment(scene: Any, assigned_nodes: Collection[Node]) -> RegionSource | None:
    """Return the segment from another module that is most likely a lesion, if there is one.

    It is the only segment outside `assigned_nodes`, or the only one named as a lesion.
    """
    sources = [
        source
        for source in list_region_sources(scene)
        if source.segment_id
        and source.node not in assigned_nodes
        and not (is_created_by_module(source.node) or is_from_previous_patient(source.node))
    ]
    if len(sources) > 1:
        sources = [
            source
            for source in sources
            if _LESION_NAME.search(get_segment_names(source.node)[source.segment_id or ""])
        ]
    return sources[0] if len(sources) == 1 else None
