"""The transform node that registers an image, with the contours that were drawn on it."""

from collections.abc import Iterable

import numpy as np
import slicer

from radiomics_outcome.core.arrays import FloatArray
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.alignment import has_same_extent
from radiomics_outcome.imaging.grid import Grid

from .alignment import get_source_grid
from .geometry import RAS_TO_LPS, Node, get_world_matrix
from .volumes import get_volume_grid

_REGISTRATION_ATTRIBUTE = "RadiomicsOutcome.Registration"


def get_registration_node(node: Node) -> Node:
    """Return the parent transform of `node` if `add_registration` created it, or else None."""
    parent = node.GetParentTransformNode()
    return parent if parent and parent.GetAttribute(_REGISTRATION_ATTRIBUTE) else None


def require_untransformed(nodes: Iterable[Node]) -> None:
    """Raise InputError if one of `nodes` has a parent transform."""
    for node in nodes:
        if parent := node.GetParentTransformNode():
            raise InputError(
                f"{node.GetName()} is already under the transform {parent.GetName()}; declare it "
                "aligned, or harden or remove that transform first."
            )


def add_registration(name: str, lps_matrix: FloatArray, nodes: list[Node]) -> Node:
    """Put `nodes` under a new linear transform node called `name`, and return that node."""
    require_untransformed(nodes)
    transform = nodes[0].GetScene().AddNewNodeByClass("vtkMRMLLinearTransformNode", name)
    ras_matrix = RAS_TO_LPS @ lps_matrix @ RAS_TO_LPS
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(ras_matrix))
    transform.SetAttribute(_REGISTRATION_ATTRIBUTE, "1")
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def remove_registration(volume: Node) -> None:
    """Remove any registration of `volume`, which returns its nodes to their own positions."""
    if transform := get_registration_node(volume):
        scene = volume.GetScene()
        for node in slicer.util.getNodesByClass("vtkMRMLTransformableNode", scene):
            if node.GetParentTransformNode() is transform:
                node.SetAndObserveTransformNodeID(None)
        scene.RemoveNode(transform)


def follow_registration(segmentation: Node, volume: Node) -> None:
    """Register `segmentation` with `volume`, if it has the geometry of that volume's file."""
    transform = get_registration_node(volume)
    if not transform or segmentation.GetParentTransformNode():
        return
    grid, mask_grid = get_volume_grid(volume), get_source_grid(segmentation)
    to_file = np.linalg.inv(RAS_TO_LPS @ get_world_matrix(volume) @ RAS_TO_LPS)
    file_grid = Grid(grid.shape, to_file @ grid.affine)
    if mask_grid and (
        has_same_extent(mask_grid, file_grid) or mask_grid.shares_lattice_with(file_grid)
    ):
        segmentation.SetAndObserveTransformNodeID(transform.GetID())
