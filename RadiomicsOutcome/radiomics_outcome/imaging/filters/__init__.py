"""Image filters. Each returns its response at a patch's usable voxels.

A filter's kernel radius is the number of voxels that it reads around the region on each array axis
(z, y, x). Per-axis names such as LHL or E5L5S5 are in x, y, z order and omit `slice_axis`, the
array axis perpendicular to the slices of a 2D filter.
"""
