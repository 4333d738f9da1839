"""Conversion of a 2D mask to polygons that follow the edges of its pixels."""

import numpy as np
from scipy import ndimage

from ..core.arrays import BoolArray, FloatArray

# In pixels. Vertices lie just inside the mask, so a reader that rounds them to pixel centres
# restores the same pixels as one that tests centres, and no polygon touches itself or another.
_INSET = 0.01
# The outward (row, column) normal of a pixel's top, right, bottom and left side.
_NORMALS = ((-1, 0), (0, 1), (1, 0), (0, -1))
_RIGHT, _LEFT = 1, 3

# A side of a pixel: an index into `_NORMALS`, the row and the column.
_Edge = tuple[int, int, int]


def trace_polygons(mask: BoolArray) -> list[FloatArray]:
    """Trace one simple polygon around each 4-connected component of a 2D mask.

    Each hole is joined to the outside by a channel between two pixel columns (DICOM's keyhole
    technique), so the polygons do not depend on a reader's rule for nested contours.

    Returns:
        The vertices of each polygon, as continuous (row, column) indices.
    """
    padded_mask = np.pad(mask, 1)
    is_edge = np.array(
        [padded_mask & ~np.roll(padded_mask, np.negative(normal), (0, 1)) for normal in _NORMALS]
    )
    _add_keyhole_channels(padded_mask, is_edge)
    edge_list = [(side, row, column) for side, row, column in np.argwhere(is_edge).tolist()]
    edges, visited_edges = set(edge_list), set[_Edge]()
    return [
        _trace_loop(edge, edges, visited_edges) - 1
        for edge in edge_list
        if edge not in visited_edges
    ]


def _add_keyhole_channels(mask: BoolArray, is_edge: BoolArray) -> None:
    """Mark edges from the first pixel of each hole up to the next background pixel."""
    labels = ndimage.label(~mask, np.ones((3, 3)))[0]
    # Label 1 is the background that surrounds the padded mask.
    for label, (rows, _) in enumerate(ndimage.find_objects(labels)[1:], 2):
        row, column = rows.start - 1, int(np.argmax(labels[rows.start] == label))
        while mask[row, column - 1] and mask[row, column]:
            is_edge[_RIGHT, row, column - 1] = is_edge[_LEFT, row, column] = True
            row -= 1


def _trace_loop(edge: _Edge, edges: set[_Edge], visited_edges: set[_Edge]) -> FloatArray:
    """Follow `edges` clockwise from `edge`, and return a vertex for each turn."""
    centres, directions = [], []
    while edge not in visited_edges:
        visited_edges.add(edge)
        side, row, column = edge
        next_side = (side + 1) % 4
        (normal_row, normal_column), (row_step, column_step) = _NORMALS[side], _NORMALS[next_side]
        if (edge := (next_side, row, column)) in edges:
            centres.append((row, column))
            directions.append((normal_row + row_step, normal_column + column_step))
            continue
        row, column = row + row_step, column + column_step
        if (edge := (side, row, column)) not in edges:
            centres.append((row, column))
            directions.append((normal_row - row_step, normal_column - column_step))
            edge = (side - 1) % 4, row + normal_row, column + normal_column
    return np.asarray(centres + (0.5 - _INSET) * np.array(directions))
