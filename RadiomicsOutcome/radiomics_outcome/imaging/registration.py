"""Applying rigid transforms to a case's images and contours. No voxel is resampled."""

from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.image_names import select_images, split_region_key
from .case import Case
from .coverage import Coverage
from .grid import Grid, reorient_to_canonical
from .image import Image
from .regions import Region

# DICOM stores a matrix as decimal strings, often with six digits.
_RIGIDITY_TOLERANCE = 1e-3


def require_rigid(matrix: FloatArray, source_name: str) -> FloatArray:
    """Return the 4 x 4 `matrix` with an exactly orthonormal rotation, or raise InputError."""
    if np.isfinite(matrix).all() and np.allclose(matrix[3], (0, 0, 0, 1)):
        left, scales, right = np.linalg.svd(matrix[:3, :3])
        if np.abs(scales - 1).max() < _RIGIDITY_TOLERANCE and np.linalg.det(matrix) > 0:
            rigid_matrix = matrix.copy()
            rigid_matrix[:3, :3] = left @ right
            return rigid_matrix
    raise InputError(
        f"{source_name} is not rigid (it scales, shears or mirrors), so it would change volumes; "
        "use a rigid registration, or give each image its own contours."
    )


def is_drawn_on(region: Region, image: Image) -> bool:
    """Return whether the voxels of `region` are on the lattice of `image`, in any storage order."""
    grid = reorient_to_canonical(region.mask, region.grid)[1]
    return grid.shares_lattice_with(image.canonical.grid)


def transform_image(image: Image, matrix: FloatArray, frame_of_reference: str) -> Image:
    """Return a view of `image` that the LPS `matrix` has moved into `frame_of_reference`."""
    grid = _transform_grid(image.grid, matrix)
    coverage = image.metadata.coverage
    metadata = replace(
        image.metadata,
        frame_of_reference=frame_of_reference,
        coverage=coverage and Coverage.from_dict(asdict(coverage), grid),
    )
    cache = image.result_cache if np.array_equal(matrix, np.eye(4)) else None
    return replace(image, grid=grid, metadata=metadata, result_cache=cache)


def apply_registrations(case: Case, matrices: Mapping[str, FloatArray]) -> Case:
    """Move images into the coordinates of the reference image, each with the contours drawn on it.

    Args:
        case: The patient, before any region is derived.
        matrices: By image name, the rigid 4 x 4 matrix from its LPS coordinates to those of the
            first image that has none.
    """
    if not matrices:
        return case
    case = replace(case, aligned_images=frozenset(matrices))
    frame = case.images[case.reference_role].metadata.frame_of_reference
    images = {
        role: transform_image(image, matrices[role], frame) if role in matrices else image
        for role, image in case.images.items()
    }
    regions = dict(case.regions)
    for key, region in case.regions.items():
        if region and (role := _find_source_role(case, key, region)) in matrices:
            grid = _transform_grid(region.grid, matrices[role])
            regions[key] = replace(region, grid=grid, frame_of_reference=frame)
    return replace(case, images=images, regions=regions)


def _find_source_role(case: Case, region_key: str, region: Region) -> str:
    """Return the image in whose coordinates `region` is; an unmoved image wins a tie.

    The evidence is, in order: the frame of reference, the lattice, and the key's qualifier.
    """
    own_roles = select_images(split_region_key(region_key)[1], case.images)
    roles = sorted(
        case.images, key=lambda role: (role not in own_roles, role in case.aligned_images)
    )
    if frame := region.frame_of_reference:
        frames = {role: case.images[role].metadata.frame_of_reference for role in roles}
        roles = [role for role in roles if frames[role] == frame] or [
            role for role in roles if not frames[role]
        ]
    matching_roles = [role for role in roles if is_drawn_on(region, case.images[role])]
    return next(iter(matching_roles or roles), "")


def _transform_grid(grid: Grid, matrix: FloatArray) -> Grid:
    return Grid(grid.shape, matrix @ grid.affine)
