"""The figure with which a user checks a registration."""

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ..core.arrays import FloatArray
from ..imaging.image import Image
from ..imaging.regions import Region
from .figures import encode_png
from .slices import PLANES, sample_at_points

_PIXELS_PER_SIDE = 320
_TILES_PER_SIDE = 8
_ROW_LABELS = ("Before", "After", "After, checkerboard")


@matplotlib.rc_context({"text.parse_math": False, "font.size": 9})
def render_registration(
    fixed: Image, moving: Image, moved: Image, title: str, region: Region | None = None
) -> bytes:
    """Render three planes before and after a registration, as one PNG.

    Args:
        fixed: The reference image, shown in magenta.
        moving: The other image where its file positions it, shown in green.
        moved: That image after registration.
        title: The figure's title.
        region: A non-empty region in the fixed image's coordinates, which the planes pass through.
    """
    smaller_grid = min(fixed.grid, moved.grid, key=lambda grid: np.prod(grid.spacing * grid.shape))
    width = float((smaller_grid.spacing * smaller_grid.shape).max())
    field_centre = smaller_grid.affine[:3] @ [*(np.array(smaller_grid.shape) - 1) / 2, 1]
    centre = field_centre
    if region:
        centre = region.grid.affine[:3] @ [*np.argwhere(region.mask).mean(axis=0), 1]
    offsets = np.linspace(-width / 2, width / 2, _PIXELS_PER_SIDE)
    tiles = np.indices((_PIXELS_PER_SIDE,) * 2) * _TILES_PER_SIDE // _PIXELS_PER_SIDE
    is_fixed_tile = tiles.sum(axis=0) % 2 == 0
    figure = Figure(figsize=(8, 8.3), layout="constrained")
    figure.suptitle(title, wrap=True)
    for column, (right, down, left_letter, top_letter) in zip(figure.subplots(3, 3).T, PLANES):
        normal = np.cross(right, down)
        origin = field_centre + normal * ((centre - field_centre) @ normal)
        points = origin + offsets[None, :, None] * right + offsets[:, None, None] * down
        reference, before, after = (
            _sample_plane(image, points) for image in (fixed, moving, moved)
        )
        pictures = (
            np.dstack([reference, before, reference]),
            np.dstack([reference, after, reference]),
            np.dstack([np.where(is_fixed_tile, reference, after)] * 3),
        )
        mask = np.zeros(reference.shape)
        if region:
            mask = sample_at_points(region.mask.view(np.uint8), region.grid, points, 0, 0)
        for axes, picture, label in zip(column, pictures, _ROW_LABELS):
            axes.imshow(picture)
            axes.set(xticks=[], yticks=[])
            if axes.get_subplotspec().is_first_col():
                axes.set_ylabel(label)
            axes.text(0.02, 0.5, left_letter, color="yellow", transform=axes.transAxes)
            axes.text(0.5, 0.94, top_letter, color="yellow", transform=axes.transAxes)
            if mask.any() and not mask.all():
                axes.contour(mask, [0.5], colors="yellow", linewidths=0.8)
    return encode_png(figure)


def _sample_plane(image: Image, points: FloatArray) -> FloatArray:
    """Return the values at `points`, scaled to 0 to 1 by a window over the whole image."""
    sample = image.voxels[::2, ::4, ::4]
    low, high = np.percentile(sample[np.isfinite(sample)], (1, 99.5))
    low = max(low, -1000)
    values = sample_at_points(image.voxels, image.grid, points, 1, low)
    return np.asarray(np.clip(np.nan_to_num((values - low) / (high - low or 1)), 0, 1))
