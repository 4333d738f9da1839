"""Factories of MRML nodes for tests, in slicer-core or in the application."""

import numpy as np
import slicer

from RadiomicsOutcomeLib.scene.geometry import get_voxels
from RadiomicsOutcomeLib.scene.segments import add_segment, add_segmentation
from RadiomicsOutcomeLib.scene.volumes import add_volume


def create_volume(name, voxels, grid):
    return add_volume(slicer.mrmlScene, name, voxels, grid.affine)


def create_segmentation(grid, masks):
    node = add_segmentation(slicer.mrmlScene, "Structures", None)
    for name, mask in masks.items():
        add_segment(node, name, mask, grid.affine)
    return node


def create_box(centre_ras, size):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode")
    node.SetSize(size)
    node.SetCenter(centre_ras)
    return node


def apply_transform(node, matrix):
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.array(matrix, float)))
    node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def create_translation(right=0, superior=0):
    matrix = np.eye(4)
    matrix[:3, 3] = right, 0, superior
    return matrix


def erase_slices(node, segment_id, slices):
    segment = node.GetSegmentation().GetSegment(segment_id)
    labelmap = segment.GetRepresentation("Binary labelmap")
    voxels = get_voxels(labelmap)[slices]
    voxels[voxels == segment.GetLabelValue()] = 0
    labelmap.Modified()
