"""A simulated head-and-neck PET/CT with a primary tumour, lymph nodes and a survival outcome."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter

from ..core.arrays import Array, BoolArray, FloatArray
from .case import Case
from .grid import Grid, make_slices
from .image import Image
from .regions import Region

# The seed of a patient who has nodes and is in no simulated cohort.
SAMPLE_SEED = 1018
_PET_FIELD_OF_VIEW_MM = np.array([112.0, 160, 160])
_PET_SPACING = (3.0, 4.0, 4.0)
_MAX_FOLLOW_UP_DAYS = 2190


@dataclass(frozen=True, eq=False)
class SimulatedPatient:
    """A simulated case, with its follow-up time in `days` and its event indicator `died`."""

    case: Case
    days: int
    died: bool


def _make_centred_grid(shape: tuple[int, ...], spacing: tuple[float, ...]) -> Grid:
    return Grid.from_spacing(shape, spacing).get_subgrid(-(np.array(shape) - 1) / 2, shape)


def _compute_coordinates(grid: Grid) -> list[FloatArray]:
    """Return the superior, posterior and left coordinates in mm, as broadcastable arrays."""
    coordinates = [
        np.arange(size) * grid.spacing[axis] + grid.affine[2 - axis, 3]
        for axis, size in enumerate(grid.shape)
    ]
    return list(np.meshgrid(*coordinates, indexing="ij", sparse=True))


@lru_cache(maxsize=2)
def _simulate_neck(shape: tuple[int, ...], spacing: tuple[float, ...]) -> Array:
    """Return the CT of a neck in HU, without noise."""
    grid = _make_centred_grid(shape, spacing)
    z, y, x = (values.astype(np.float32) for values in _compute_coordinates(grid))
    lateral, taper = np.abs(x), np.tanh(z / 35)
    neck = np.full(shape, -1000, np.float32)

    def draw_ellipse(
        hu: float | Array, centre: tuple[float | Array, float], radii: tuple[float | Array, ...]
    ) -> None:
        """Blend `hu` into an ellipse in (posterior, lateral) mm, mirrored about the midline."""
        distance = np.hypot((y - centre[0]) / radii[0], (lateral - centre[1]) / radii[1])
        opacity = np.clip((1 - distance) * np.minimum(radii[0], radii[1]) / 1.2 + 0.5, 0, 1)
        neck[...] += opacity * (hu - neck)

    # Skin and fat.
    centre_y = -3 - 6 * taper
    draw_ellipse(20, (centre_y, 0), (64 + 6 * taper, 62 + 4 * taper))
    draw_ellipse(-95, (centre_y, 0), (62 + 6 * taper, 60 + 4 * taper))
    # Muscle.
    draw_ellipse(50, (36, 0), (19, 42))
    draw_ellipse(55, (8, 47), (17, 7))
    draw_ellipse(45, (-22 - 8 * taper, 0), (27 + 9 * taper, 29 + 4 * taper))
    draw_ellipse(50, (14, 0), (18, 25))
    # Vessels.
    draw_ellipse(190, (3, 27), (3.5, 3.5))
    draw_ellipse(150, (9, 34), (5, 4.5))
    # Spine.
    vertebra = 0.5 + 0.5 * np.tanh(6 * (np.cos(z / 2.9) + 0.65))
    draw_ellipse(60 + 560 * vertebra, (27, 0), (12, 15))
    draw_ellipse(25, (27, 0), (7.5, 10.5))
    draw_ellipse(90 + 660 * vertebra, (12, 0), (9, 13))
    draw_ellipse(90 + 230 * vertebra, (12, 0), (7, 11))
    # Airway.
    draw_ellipse(-1000, (-9, 0), (6 + np.cos(z / 14), 9 + 2 * np.sin(z / 19)))
    jaw = np.clip(3.5 - 44 * np.abs(np.hypot((y + 14) / 52, lateral / 44) - 1), 0, 1)
    return np.asarray(neck + jaw * np.clip(-y - 16, 0, 1) * np.clip(z - 16, 0, 1) * (950 - neck))


def _draw_smooth_noise(rng: np.random.Generator, grid: Grid, sigma_mm: float) -> FloatArray:
    """Return Gaussian-filtered noise with zero mean and unit variance."""
    noise = gaussian_filter(rng.standard_normal(grid.shape), sigma_mm / grid.spacing, mode="wrap")
    return np.asarray((noise - noise.mean()) / noise.std())


def _add_lesion(
    rng: np.random.Generator,
    grid: Grid,
    arrays: tuple[Array, Array, BoolArray],
    centre: FloatArray,
    radius: float,
    heterogeneity: float,
    suv: float,
) -> None:
    """Write an irregular ellipsoid into `arrays`: the CT, the uptake and the mask."""
    ct, uptake, mask = arrays
    centre_index = (centre - grid.affine[2::-1, 3]) / grid.spacing
    half_extent = 1.6 * radius / grid.spacing
    start = np.maximum(centre_index - half_extent, 0).astype(int)
    box = make_slices(start, centre_index + half_extent + 1)
    subgrid = grid.get_subgrid(start, ct[box].shape)
    radii = radius * rng.uniform(0.85, 1.15, 3)
    axes = zip(_compute_coordinates(subgrid), centre, radii)
    distance = np.sqrt(sum(((x - x0) / r) ** 2 for x, x0, r in axes))
    is_inside = distance < 1 + 0.07 * _draw_smooth_noise(rng, subgrid, radius / 3)
    texture = _draw_smooth_noise(rng, subgrid, 2.2)[is_inside]
    ct[box][is_inside] = 85 + (4 + 26 * heterogeneity) * texture
    uptake[box][is_inside] = suv * np.exp(0.5 * heterogeneity * texture)
    mask[box] |= is_inside


def _simulate_pet(rng: np.random.Generator, uptake: Array, grid: Grid) -> Image:
    """Downsample `uptake` from `grid` to the PET grid, blur it, and add noise."""
    pet_shape = tuple((_PET_FIELD_OF_VIEW_MM // _PET_SPACING).astype(int).tolist())
    pet_grid = _make_centred_grid(pet_shape, _PET_SPACING)
    matrix = pet_grid.compute_index_matrix(grid)
    for axis, size in enumerate(pet_grid.shape):
        indices = np.rint(np.arange(size) * matrix[axis, axis] + matrix[axis, 3]).astype(int)
        uptake = uptake.take(indices, axis, mode="clip")
    pet = gaussian_filter(uptake, 2.5 / pet_grid.spacing) * rng.normal(1, 0.05, pet_grid.shape)
    return Image(pet.astype(np.float32), pet_grid, "SUV")


def simulate_patient(
    seed: int,
    shape: tuple[int, ...] = (56, 160, 160),
    spacing: tuple[float, ...] = (2.0, 1.0, 1.0),
    radius: float | None = None,
) -> SimulatedPatient:
    """Simulate one patient.

    The hazard increases with the tumour's radius, heterogeneity and SUV, and with the node count.

    Args:
        seed: Seed of all random draws.
        shape: Array shape of the CT.
        spacing: Spacing of the CT in mm, in array order.
        radius: Radius of the primary tumour in mm. The default is uniform from 8 to 19.

    Returns:
        A case with `CT`, `PET`, `GTVp` and `GTVn` (None without nodes), and its outcome.
    """
    rng = np.random.default_rng(seed)
    grid = _make_centred_grid(shape, spacing)
    ct = _simulate_neck(shape, spacing).copy()
    uptake = np.where(ct > -20, np.float32(1), np.where(ct > -500, np.float32(0.4), np.float32(0)))
    primary_mask, node_mask = np.zeros(shape, bool), np.zeros(shape, bool)
    radius = radius or rng.uniform(8, 19)
    heterogeneity = rng.uniform()
    suv = rng.uniform(5, 15)
    side = rng.choice([-1, 1])
    node_count = int(rng.choice([0, 1, 1, 2]))
    centre = np.array([rng.uniform(-8, 4), -15 - radius / 2, side * (6 + radius * 0.6)])
    _add_lesion(rng, grid, (ct, uptake, primary_mask), centre, radius, heterogeneity, suv)
    for node_z in (centre[0], centre[0] - 26)[:node_count]:
        node_centre = np.array([node_z, 14, side * 41])
        node_radius = rng.uniform(6, 10)
        _add_lesion(
            rng, grid, (ct, uptake, node_mask), node_centre, node_radius, heterogeneity, 0.7 * suv
        )
    ct += 9 * rng.standard_normal(shape, dtype=np.float32)
    pet = _simulate_pet(rng, uptake, grid)

    log_hazard = 2.2 * np.log(radius / 13) + 2 * (heterogeneity - 0.5) + 0.1 * (suv - 10)
    event_time = rng.exponential(1100 * np.exp(-log_hazard - 0.4 * (node_count - 1)))
    censoring_time = rng.uniform(700, _MAX_FOLLOW_UP_DAYS)
    case = Case(
        {"CT": Image(np.rint(ct).astype(np.int16), grid, "HU"), "PET": pet},
        {
            "GTVp": Region.from_mask(primary_mask, grid),
            "GTVn": Region.from_mask(node_mask, grid) if node_count else None,
        },
    )
    days = int(min(event_time, censoring_time)) + 1
    return SimulatedPatient(case, days, bool(event_time <= censoring_time))
