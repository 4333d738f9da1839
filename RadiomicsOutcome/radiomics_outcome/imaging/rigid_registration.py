"""Rigid registration of two images by maximising Mattes' mutual information."""

from contextlib import suppress

import numpy as np
import SimpleITK as sitk

from ..core.arrays import FloatArray
from ..core.errors import InputError
from .image import Image
from .itk import to_itk

_MIN_SIZE = 4
_MAX_VOXEL_COUNT = 1_000_000
_MAX_SAMPLE_COUNT = 40_000
_HISTOGRAM_BIN_COUNT = 40
# The voxel size of each level, as a multiple of the last one's.
_LEVEL_FACTORS = (4, 2, 1)
# Padding and metal would otherwise leave few histogram bins for the anatomy.
_CLIP_PERCENTILES = (0.5, 99.8)
_AIR_HU = -1000


def register_rigidly(fixed: Image, moving: Image) -> FloatArray:
    """Estimate the rotation and translation that align two images of any modalities.

    The search starts from the stored positions, from coinciding centres and from coinciding
    centres of mass, and refines the best of the three. The result is deterministic. It can be a
    local optimum, so a person must check it.

    Returns:
        The 4 x 4 matrix from the LPS coordinates of `moving` to those of `fixed`.

    Raises:
        InputError: An image is not a volume or is constant, or the search finds no overlap.
    """
    images = _convert_image(fixed, "fixed"), _convert_image(moving, "moving")
    volume_mm3 = min(np.prod(image.grid.spacing * image.grid.shape) for image in (fixed, moving))
    finest_mm = max(
        fixed.grid.spacing.min(), moving.grid.spacing.min(), np.cbrt(volume_mm3 / _MAX_VOXEL_COUNT)
    )
    transforms = _create_initial_transforms(*images)
    for factor in _LEVEL_FACTORS:
        spacing_mm = float(factor * finest_mm)
        level = [_downsample_image(image, spacing_mm) for image in images]
        results = []
        for transform in transforms:
            # ITK raises if too few samples overlap.
            with suppress(RuntimeError):
                results.append((_optimise_transform(transform, level, spacing_mm), transform))
        if not results:
            raise InputError(
                "The registration found no overlap of the two images; check that they show the "
                "same anatomy, or align them by hand in Slicer's Transforms module."
            )
        transforms = [min(results, key=lambda result: result[0])[1]]
    fixed_to_moving = np.eye(4)
    fixed_to_moving[:3, :3] = np.reshape(transforms[0].GetMatrix(), (3, 3))
    fixed_to_moving[:3, 3] = transforms[0].TransformPoint((0.0, 0.0, 0.0))
    return np.asarray(np.linalg.inv(fixed_to_moving), np.float64)


def describe_motion(matrix: FloatArray, image: Image) -> str:
    """State how far `matrix` moves the centre of `image`, and by what angle it rotates it."""
    centre = image.grid.affine @ [*(np.array(image.grid.shape) - 1) / 2, 1]
    angle = np.degrees(np.arccos(np.clip((np.trace(matrix[:3, :3]) - 1) / 2, -1, 1)))
    return f"moved by {np.linalg.norm(matrix @ centre - centre):.1f} mm and rotated by {angle:.1f}°"


def _convert_image(image: Image, description: str) -> sitk.Image:
    """Return `image` clipped, with a minimum of 0, as its centre of mass needs."""
    if min(image.grid.shape) < _MIN_SIZE:
        raise InputError(
            f"The {description} image is {min(image.grid.shape)} voxels thick, and registration "
            f"needs {_MIN_SIZE}; give each image its own contours."
        )
    voxels = image.voxels.astype(np.float32)
    sample = voxels[::2, ::2, ::2]
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, _CLIP_PERCENTILES).tolist() if sample.size else (0, 0)
    low = max(low, _AIR_HU)
    if high <= low:
        raise InputError(f"The {description} image is nearly constant; check that it is a scan.")
    np.clip(np.nan_to_num(voxels, copy=False, nan=low), low, high, out=voxels)
    voxels -= low
    return to_itk(voxels, image.grid)


def _downsample_image(image: sitk.Image, spacing_mm: float) -> sitk.Image:
    factors = [
        max(1, min(round(spacing_mm / spacing), size // _MIN_SIZE))
        for spacing, size in zip(image.GetSpacing(), image.GetSize())
    ]
    return sitk.SmoothingRecursiveGaussian(sitk.BinShrink(image, factors), spacing_mm / 2)


def _create_initial_transforms(
    fixed: sitk.Image, moving: sitk.Image
) -> list[sitk.Euler3DTransform]:
    initialiser = sitk.CenteredTransformInitializerFilter
    transforms = [
        sitk.Euler3DTransform(
            sitk.CenteredTransformInitializer(fixed, moving, sitk.Euler3DTransform(), mode)
        )
        for mode in (initialiser.GEOMETRY, initialiser.MOMENTS)
    ]
    return [sitk.Euler3DTransform(transforms[0].GetCenter()), *transforms]


def _optimise_transform(
    transform: sitk.Euler3DTransform, images: list[sitk.Image], spacing_mm: float
) -> float:
    """Refine `transform` in place, and return its cost: the negative mutual information."""
    fixed, moving = images
    method = sitk.ImageRegistrationMethod()
    # The metric sums by work unit, so its rounding would depend on the number of cores.
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMattesMutualInformation(_HISTOGRAM_BIN_COUNT)
    # A moving image that is a crop receives only a fraction of the samples.
    volumes = [image.GetNumberOfPixels() * np.prod(image.GetSpacing()) for image in images]
    overlap_count = fixed.GetNumberOfPixels() * min(1.0, float(volumes[1] / volumes[0]))
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(1.0, _MAX_SAMPLE_COUNT / overlap_count), seed=1)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        learningRate=spacing_mm / 2,
        minStep=spacing_mm / 200,
        numberOfIterations=150,
        relaxationFactor=0.6,
        gradientMagnitudeTolerance=1e-10,
    )
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(transform, inPlace=True)
    method.Execute(fixed, moving)
    return float(method.GetMetricValue())
