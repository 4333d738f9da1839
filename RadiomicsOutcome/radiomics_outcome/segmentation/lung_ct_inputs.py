"""The fields of view of the lung CT network, shared by training and inference."""

from enum import IntEnum

# A field of view is resampled to this many samples along each axis.
PATCH_SIZE = 32
# The field of view of a 3D box is the box plus this margin on each side.
BOX_MARGIN_MM = 1.0
# The field of view of a planar box, as multiples of its sides and, in depth, of its longer side.
PLANAR_WIDTH_FACTOR = 1.4
PLANAR_DEPTH_FACTOR = 2.0
# The field of view of a point is a cube that is centred on it, with one of these sides.
POINT_FIELD_SIDES_MM = (24.0, 56.0, 128.0)


class PromptKind(IntEnum):
    """The index of a prompt in the network's one-hot input. A planar box is normal to axis 0."""

    BOX = 0
    PLANAR_BOX = 1
    POINT = 2
