"""Visibility and colour of the segments and boxes that are assigned to regions."""

from collections.abc import Mapping

from .geometry import Node
from .segments import get_region_rgb, is_created_by_module

# (segmentation node, segment ID), or (box node, None).
OutlineKey = tuple[Node, str | None]


class OutlineDisplay:
    """Shows the assigned segments and boxes, and hides this module's once they are unassigned."""

    def __init__(self) -> None:
        self._shown_regions: dict[OutlineKey, str] = {}

    def show_regions(self, regions: Mapping[OutlineKey, str]) -> None:
        """Update the display nodes.

        The region's colour is a display override, so a user's segment keeps its stored colour.

        Args:
            regions: The region name of each assigned segment or box.
        """
        for node, segment_id in self._shown_regions.keys() - regions.keys():
            display = node.GetScene() and node.GetDisplayNode()
            if display and segment_id is None:
                display.SetVisibility(False)
            elif display and node.GetSegmentation().GetSegment(segment_id):
                display.UnsetSegmentOverrideColor(segment_id)
                if is_created_by_module(node):
                    display.SetSegmentVisibility(segment_id, False)
        for (node, segment_id), region in regions.items() - self._shown_regions.items():
            node.CreateDefaultDisplayNodes()
            display = node.GetDisplayNode()
            display.SetVisibility(True)
            if segment_id is not None:
                display.SetSegmentVisibility(segment_id, True)
                display.SetSegmentOverrideColor(segment_id, *get_region_rgb(region))
                node.CreateClosedSurfaceRepresentation()
        self._shown_regions = dict(regions)
