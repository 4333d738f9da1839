"""A simulated chest CT with a lung tumour."""

import numpy as np
from scipy.ndimage import gaussian_filter

from ..core.arrays import Array
from .case import Case
from .grid import Grid
from .image import Image
from .phantom import _add_lesion, _compute_coordinates, _make_centred_grid
from .regions import Region

_LUNG_HU, _VESSEL_HU = -840, 40
_VESSEL_COUNT = 70
_BLUR_SIGMA_MM, _NOISE_HU = 0.7, 14


def simulate_chest_patient(
    seed: int = 0,
    shape: tuple[int, ...] = (80, 192, 256),
    spacing: tuple[float, ...] = (2.0, 1.25, 1.25),
    radius: float | None = None,
) -> Case:
    """Simulate a chest CT with one solid tumour in a lung.

    Args:
        seed: Seed of all random draws.
        shape: Array shape of the CT. The chest is 300 mm wide and 210 mm deep.
        spacing: Spacing of the CT in mm, in array order.
        radius: Radius of the tumour in mm. The default is uniform from 12 to 18.

    Returns:
        A case with the image `CT`, and the tumour's true extent as the region `GTVp`.
    """
    rng = np.random.default_rng(seed)
    grid = _make_centred_grid(shape, spacing)
    radius = radius or rng.uniform(12, 18)
    centre = np.array([rng.uniform(-8, 8), rng.uniform(0, 20), rng.choice([-1, 1]) * 76])
    ct = _simulate_chest(rng, grid)
    mask = np.zeros(shape, bool)
    _add_lesion(rng, grid, (ct, np.zeros(shape, np.float32), mask), centre, radius, 0.4, 0)
    # `_add_lesion` draws a contrast-enhanced lesion.
    ct[mask] -= 50
    gaussian_filter(ct, _BLUR_SIGMA_MM / grid.spacing, output=ct, truncate=2)
    for plane in ct:
        plane += _NOISE_HU * rng.standard_normal(plane.shape, dtype=np.float32)
    image = Image(np.rint(ct).astype(np.int16), grid, "HU")
    return Case({"CT": image}, {"GTVp": Region.from_mask(mask, grid)})


def _simulate_chest(rng: np.random.Generator, grid: Grid) -> Array:
    """Return the CT of a chest in HU, without noise."""
    heights, y, x = (values.astype(np.float32) for values in _compute_coordinates(grid))
    y, x = y[0], x[0]

    def compute_radii(centre: tuple[float, float], radii: tuple[float, float], x: Array) -> Array:
        return np.asarray(np.hypot((y - centre[0]) / radii[0], (x - centre[1]) / radii[1]))

    body = compute_radii((0, 0), (105, 150), x)
    wall = np.select([body < 0.92, body < 0.985, body < 1], [45, -100, 20], -1000)
    lung = compute_radii((4, 70), (74, 54), np.abs(x)) ** 2 + np.where(body < 0.82, 0, 1)
    heart = compute_radii((-30, 14), (40, 46), x) ** 2
    aorta, trachea = compute_radii((30, 18), (12, 12), x), compute_radii((2, 0), (8, 8), x)
    vertebra, canal = compute_radii((55, 0), (16, 18), x), compute_radii((78, 0), (7, 8), x)
    is_rib = np.abs(body - 0.86) < 0.025
    ct = np.empty(grid.shape, np.float32)
    for plane, z in zip(ct, heights.ravel().tolist()):
        plane[:] = wall
        plane[is_rib & (np.sin((z - 0.3 * y) / 4) > 0.2)] = 550
        plane[lung + (z / 135) ** 2 < 1] = _LUNG_HU
        plane[(heart + ((z + 45) / 60) ** 2 < 1) | (aorta < 1)] = 55
        plane[canal < 1.6], plane[canal < 1] = 500, 25
        plane[vertebra < 1] = 280 if np.cos(z / 4) > -0.8 else 80
        plane[(trachea < 1) & (z > 15)] = -1000
    _add_vessels(rng, grid, ct)
    return ct


def _add_vessels(rng: np.random.Generator, grid: Grid, ct: Array) -> None:
    """Draw curved, tapering vessels from each hilum into the lung voxels of `ct`."""
    fractions = np.linspace(0, 1, 300)[:, None]
    for _ in range(_VESSEL_COUNT):
        side = rng.choice([-1, 1])
        hilum = np.array([0, 5, side * 28]) + rng.normal(0, (10, 5, 2))
        end = rng.uniform((-120, -60, 50), (120, 70, 120)) * (1, 1, side)
        bend = rng.normal(0, 40, 3) * fractions * (1 - fractions)
        path = hilum + fractions * (end - hilum) + bend
        offsets = rng.uniform(-1, 1, (12, 300, 3)) * (1.6 - 1.5 * fractions)
        indices = np.rint((path + offsets - grid.affine[2::-1, 3]) / grid.spacing).astype(np.int64)
        index = tuple(indices[((indices >= 0) & (indices < grid.shape)).all(axis=-1)].T)
        ct[index] = np.where(ct[index] == _LUNG_HU, _VESSEL_HU, ct[index])
