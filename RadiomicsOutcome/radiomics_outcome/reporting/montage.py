"""A contour on its key slice as a small JPEG. Pillow draws it, since matplotlib is too slow."""

import io
from base64 import b64encode

import numpy as np
from PIL import Image as PillowImage
from PIL import ImageColor

from ..core.arrays import Array
from ..core.structure_names import get_region_colour
from ..imaging.image import Image
from ..imaging.regions import AlignedMask

_TILE_PIXELS = 192
_MIN_FIELD_MM = 50
_FIELD_PER_DIAMETER = 1.6
_LUNG_WINDOW, _SOFT_TISSUE_WINDOW = (-1200, 240), (-160, 240)


def get_ct_window(values: Array) -> tuple[int, int]:
    """Return the lowest and highest HU to display: a lung window if `values` show much lung."""
    is_in_lung = np.mean((values > -950) & (values < -500)) > 0.15
    return _LUNG_WINDOW if is_in_lung else _SOFT_TISSUE_WINDOW


def render_tile(image: Image, aligned_mask: AlignedMask, region_name: str, is_ct: bool) -> str:
    """Draw the axial slice on which a contour is largest, and return it as base64 JPEG.

    Args:
        image: An image in the canonical orientation.
        aligned_mask: The contour on that image's grid. An empty one gives the whole middle slice.
        region_name: It selects the colour.
        is_ct: Whether the values are HU. Otherwise the window spans the displayed values.
    """
    spacing, shape = image.grid.spacing[1:], np.array(image.grid.shape[1:])
    outline = np.zeros(shape, np.uint8)
    slice_index, centre = image.grid.shape[0] // 2, shape / 2
    field_mm = float((shape * spacing).max())
    if aligned_mask.mask.size:
        key_index = int(aligned_mask.mask.sum(axis=(1, 2)).argmax())
        slice_index = aligned_mask.start[0] + key_index
        outline[aligned_mask.slices[1:]] = 255 * aligned_mask.mask[key_index]
        size = np.array(aligned_mask.mask.shape[1:])
        centre = aligned_mask.start[1:] + size / 2
        field_mm = min(field_mm, max(_MIN_FIELD_MM, _FIELD_PER_DIAMETER * (size * spacing).max()))
    (top, left), (bottom, right) = centre - field_mm / 2 / spacing, centre + field_mm / 2 / spacing
    plane = image.voxels[slice_index].astype(np.float32)
    visible = plane[max(int(top), 0) : int(bottom) + 1, max(int(left), 0) : int(right) + 1]
    visible = visible[np.isfinite(visible)] if np.isfinite(visible).any() else np.zeros(1)
    low, high = get_ct_window(visible) if is_ct else np.percentile(visible, [0.5, 99.5])
    grey = np.nan_to_num(np.clip((plane - low) / (high - low or 1), 0, 1)) * 255

    def resample_to_tile(pixels: Array) -> PillowImage.Image:
        return PillowImage.fromarray(pixels).transform(
            (_TILE_PIXELS, _TILE_PIXELS),
            PillowImage.Transform.EXTENT,
            (left, top, right, bottom),
            PillowImage.Resampling.BILINEAR,
        )

    tile = np.array(resample_to_tile(grey.astype(np.uint8)).convert("RGB"))
    inside = np.pad(np.asarray(resample_to_tile(outline)) > 127, 1)
    neighbours = np.stack(
        [inside[2:, 1:-1], inside[:-2, 1:-1], inside[1:-1, 2:], inside[1:-1, :-2]]
    )
    is_boundary = (neighbours != inside[1:-1, 1:-1]).any(axis=0)
    tile[is_boundary] = ImageColor.getrgb(get_region_colour(region_name))
    content = io.BytesIO()
    PillowImage.fromarray(tile).save(content, "jpeg", quality=80, subsampling=0)
    return b64encode(content.getvalue()).decode()
