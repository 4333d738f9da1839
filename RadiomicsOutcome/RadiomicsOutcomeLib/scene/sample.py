"""The nodes of the simulated sample patients."""

from typing import Any

from radiomics_outcome.ipc.replies import SamplePatientReply

from .geometry import Node, compute_centre_ras
from .segments import add_segment, add_segmentation
from .volumes import (
    add_scan,
    add_volume,
    declare_suv,
    set_initial_position,
    set_lung_window,
    set_soft_tissue_window,
)


def add_chest_volume(scene: Any, sample: SamplePatientReply) -> Node:
    """Add the CT of `sample` to `scene` in a lung window, with the views to open on its tumour."""
    volume = add_scan(scene, "Simulated chest CT", **sample["images"]["CT"], unit="HU", record={})
    set_lung_window(volume)
    set_initial_position(volume, compute_centre_ras(**sample["regions"]["GTVp"]))
    return volume


def add_sample_nodes(
    scene: Any, sample: SamplePatientReply
) -> tuple[dict[str, Node], Node, dict[str, str]]:
    """Add `sample` to `scene`.

    Returns:
        The volume nodes by role, the segmentation node, and the segment IDs by region.
    """
    volumes = {
        role: add_volume(scene, f"Simulated {role}", **image)
        for role, image in sample["images"].items()
    }
    declare_suv(volumes["PET"])
    set_soft_tissue_window(volumes["CT"])
    segmentation = add_segmentation(scene, "Simulated GTV", volumes["CT"])
    segment_ids = {
        region: add_segment(segmentation, region, **outline)
        for region, outline in sample["regions"].items()
    }
    return volumes, segmentation, segment_ids
