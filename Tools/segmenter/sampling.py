"""Random training patches: simulated prompts, context outside the crops, and scanner variation.

Both cohorts are cropped around the mask, so a visible crop edge would give away the lesion's
extent. No patch has one. A crop is either continued with synthetic context, or truncated at
random and mirrored, as inference does at the edge of any image.
"""

from dataclasses import dataclass
from math import pi

import torch
from torch import Tensor
from torch.nn import functional

from radiomics_outcome.segmentation.lung_ct_inputs import (
    BOX_MARGIN_MM,
    PATCH_SIZE,
    PLANAR_DEPTH_FACTOR,
    PLANAR_WIDTH_FACTOR,
    POINT_FIELD_SIDES_MM,
    PromptKind,
)

from .lesion_bank import LesionBank

_PATCH_SHAPE = (PATCH_SIZE,) * 3


@dataclass(frozen=True)
class Batch:
    """The network's inputs, with the target and the loss weight of each sample point."""

    hu: Tensor
    sides_mm: Tensor
    prompt_kind: Tensor
    target: Tensor
    weight: Tensor


def sample_batch(bank: LesionBank, indices: Tensor, kinds: Tensor, augment: bool) -> Batch:
    """Draw a patch for each lesion in `indices`, with a random prompt of the given kind.

    Args:
        bank: The lesions. Their device must be torch's default device.
        indices: Indices into `bank`.
        kinds: A `PromptKind` for each index.
        augment: Whether to vary the geometry, the context and the intensities.
    """
    count = len(indices)
    transform = torch.eye(3).expand(count, 3, 3)
    if augment:
        transform = _draw_transforms(bank.is_nodule[indices])
    centre, sides = _draw_fields_of_view(bank, indices, kinds, transform, augment)
    steps = (torch.arange(PATCH_SIZE) + 0.5) / PATCH_SIZE - 0.5
    points = centre[:, None] + torch.cartesian_prod(steps, steps, steps) * sides[:, None]
    if augment:
        amplitude = _draw_uniform(0, 0.04, count, 1, 1) * _draw_flags(0.5, count, 1, 1)
        points = points + _draw_smooth_noise(count, 3, 5) * amplitude * sides[:, None]
    points = points @ torch.linalg.inv(transform).mT
    hu, target, weight = (
        values.reshape(count, 1, *_PATCH_SHAPE)
        for values in _sample_with_context(bank, indices, points, augment)
    )
    if augment:
        hu, target = _vary_scanner(_vary_density(hu, target), target, sides / PATCH_SIZE)
    return Batch(hu, sides, functional.one_hot(kinds, len(PromptKind)).float(), target, weight)


def _draw_uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape)


def _draw_flags(probability: float, *shape: int) -> Tensor:
    return torch.rand(shape) < probability


def _draw_smooth_noise(count: int, channel_count: int, knot_count: int) -> Tensor:
    """Return a (count, sample point, channel) tensor of interpolated Gaussian noise."""
    knots = torch.randn(count, channel_count, knot_count, knot_count, knot_count)
    field = functional.interpolate(knots, _PATCH_SHAPE, mode="trilinear", align_corners=True)
    return field.flatten(2).mT


def _draw_transforms(is_nodule: Tensor) -> Tensor:
    """Return matrices from crop to patch millimetres: rotation, permutation, flips and scale."""
    count = len(is_nodule)
    generator = torch.randn(count, 3, 3) * _draw_flags(0.25, count, 1, 1)
    generator[:, 1, 2] += _draw_uniform(-pi, pi, count) * _draw_flags(0.6, count)
    rotation = torch.linalg.matrix_exp(generator - generator.mT)
    identity = torch.eye(3)
    permutation = identity[torch.rand(count, 3).argsort(dim=1)]
    permutation = torch.where(_draw_flags(0.6, count, 1, 1), permutation, identity)
    # Enlarged nodules and reduced tumours cover the sizes between the two cohorts.
    log_scale = torch.where(
        is_nodule,
        _draw_uniform(-0.15, 0.15, count) + _draw_uniform(0, 0.8, count) * _draw_flags(0.25, count),
        _draw_uniform(-0.15, 0.2, count) - _draw_uniform(0, 0.6, count) * _draw_flags(0.3, count),
    )
    scale = (log_scale[:, None] + _draw_uniform(-0.15, 0.15, count, 3)).exp()
    signs = 1 - 2 * _draw_flags(0.5, count, 3).float()
    return (scale * signs)[..., None] * (permutation @ rotation)


def _draw_fields_of_view(
    bank: LesionBank, indices: Tensor, kinds: Tensor, transform: Tensor, augment: bool
) -> tuple[Tensor, Tensor]:
    """Simulate a prompt for each lesion, and return the centre and sides of its field of view."""
    count = len(indices)
    surface = bank.surface_points[indices] @ transform.mT
    point_indices = torch.randint(bank.interior_points.shape[1], (count,))
    point = bank.interior_points[indices, point_indices][:, None] @ transform.mT
    half_voxel = (transform * bank.spacings[indices, None]).norm(dim=2) / 2
    is_planar = (kinds == PromptKind.PLANAR_BOX)[:, None]
    slice_distance = (surface - point)[..., 0].abs()
    is_off_slice = is_planar & (slice_distance > half_voxel[:, :1].clamp(min=0.8))
    surface = torch.where(is_off_slice[..., None], point, surface)
    errors = _draw_uniform(0, 5, 2, count, 3)
    if augment:
        extent = surface.amax(dim=1) - surface.amin(dim=1)
        style = torch.rand(count, 1)
        errors = torch.where(style < 0.08, errors * 0.3, errors)
        errors = torch.where(style > 0.8, errors * _draw_uniform(1, 3, count, 1), errors)
        errors = torch.where(style > 0.92, _draw_uniform(-0.12, 0.2, 2, count, 3) * extent, errors)
    lower = surface.amin(dim=1) - half_voxel - errors[0]
    upper = surface.amax(dim=1) + half_voxel + errors[1]
    centre, box_sides = (lower + upper) / 2, upper - lower
    planar_sides = box_sides * PLANAR_WIDTH_FACTOR
    planar_sides[:, 0] = box_sides[:, 1:].amax(dim=1) * PLANAR_DEPTH_FACTOR
    centre[:, :1] = torch.where(is_planar, point[:, 0, :1], centre[:, :1])
    sides = torch.where(is_planar, planar_sides, box_sides + 2 * BOX_MARGIN_MM)
    # Inference starts at the middle side, and then moves to the next smaller or larger one.
    side_indices = torch.where(bank.is_nodule[indices], 0, 2)
    side_indices = torch.where(_draw_flags(0.5, count), 1, side_indices)
    side_indices = torch.where(_draw_flags(0.1, count), torch.randint(3, (count,)), side_indices)
    point_sides = torch.tensor(POINT_FIELD_SIDES_MM)[side_indices, None]
    is_point = (kinds == PromptKind.POINT)[:, None]
    return torch.where(is_point, point[:, 0], centre), torch.where(is_point, point_sides, sides)


def _reflect(positions: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    length = upper - lower
    return upper - ((positions - lower).remainder(2 * length) - length).abs()


def _sample_with_context(
    bank: LesionBank, indices: Tensor, points: Tensor, augment: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the HU, target and loss weight at `points`, which are in crop millimetres."""
    count = len(indices)
    spacing, shape = bank.spacings[indices, None], bank.shapes[indices, None]
    is_nodule = bank.is_nodule[indices, None]
    is_synthetic = _draw_flags(0.6 * augment, count, 1)
    cuts = _draw_uniform(0, 0.25, 2, count, 1, 3) * _draw_flags(0.2 * augment, 2, count, 1, 3)
    cuts = (cuts * shape * ~is_synthetic[..., None]).floor()
    lower, upper = cuts[0] - 0.5, shape - 0.5 - cuts[1]
    # Lung beside a nodule, with the nodule inpainted, is an example of a prompt on no lesion.
    is_negative = is_nodule & _draw_flags(0.05 * augment, count, 1)
    shift_mm = _draw_uniform(-15, 15, count, 1, 3) * torch.tensor([0, 1, 1])
    positions = (points + shift_mm * is_negative[..., None]) / spacing
    distance_mm = ((positions - positions.clamp(lower, upper)) * spacing).norm(dim=2)
    is_outside = distance_mm > 0
    # The warp grows with the distance from the crop, so the context is continuous but asymmetric.
    warp_mm = (
        _draw_smooth_noise(count, 3, 4) * (distance_mm.clamp(max=25) * is_synthetic)[..., None]
    )
    warped = _reflect(positions + 0.7 * warp_mm / spacing, lower, upper)
    hu, mask, background = bank.interpolate(indices, warped).unbind(dim=2)
    # The context starts over one voxel, as if the next voxel were interpolated.
    overshoot = (positions - positions.clamp(lower + 0.5, upper - 0.5)).abs().amax(dim=2)
    context_fraction = (overshoot.clamp(max=1) * is_synthetic).maximum(is_negative.float())
    hu = hu.lerp(background, context_fraction)
    if augment:
        donors = indices.roll(1)
        donor_shape = bank.shapes[donors, None]
        donor_positions = points / bank.spacings[donors, None] + torch.rand(count, 1, 3) * 200
        donor_positions = _reflect(donor_positions, 0 * donor_shape, donor_shape)
        donor_hu = bank.interpolate(donors, donor_positions)[..., 2]
        onset_mm = _draw_uniform(2, 12, count, 1) + 5 * _draw_smooth_noise(count, 1, 6)[..., 0]
        blend = ((distance_mm - onset_mm.clamp(min=0)) / 3).clamp(0, 1)
        hu = hu.lerp(donor_hu, blend * is_synthetic * _draw_flags(0.6, count, 1))
    # A mirrored lesion may touch the original, so plain mirror images have no label.
    is_unlabelled = is_outside & (~is_synthetic | (~is_nodule & (mask > 0) & (distance_mm < 5)))
    return hu, mask * (1 - context_fraction), (~is_unlabelled).float()


def _vary_density(hu: Tensor, target: Tensor) -> Tensor:
    """Simulate ground-glass lesions, contrast enhancement and calibration differences."""
    shape = (len(hu), 1, 1, 1, 1)
    lesion = functional.avg_pool3d(functional.max_pool3d(target, 3, 1, 1), 3, 1, 1)
    texture = _draw_smooth_noise(len(hu), 1, 6).reshape(hu.shape)
    fading = (_draw_uniform(0.2, 0.7, *shape) + 0.2 * texture).clamp(0, 0.8)
    hu = hu - (hu + 850).clamp(min=0) * lesion * fading * _draw_flags(0.06, *shape)
    enhancement = lesion * _draw_uniform(-20, 50, *shape) * _draw_flags(0.3, *shape)
    hu = hu + enhancement * ((hu + 200) / 200).clamp(0, 1)
    hu = hu + (hu - 50).clamp(0, 150) * _draw_uniform(-0.4, 1, *shape) * _draw_flags(0.4, *shape)
    return hu * _draw_uniform(0.93, 1.07, *shape) + 15 * torch.randn(shape)


def _apply_filters(values: Tensor, matrices: Tensor) -> Tensor:
    """Multiply each axis of each patch by its matrix of the (batch, axis, out, in) `matrices`."""
    for axis in range(3):
        values = torch.einsum("bczyx,boz->bcyxo", values, matrices[:, axis])
    return values


def _vary_scanner(hu: Tensor, target: Tensor, pitch_mm: Tensor) -> tuple[Tensor, Tensor]:
    """Simulate smooth and sharp kernels, slices of up to 6 mm along any axis, and noise."""
    count = len(hu)
    shape = (count, 1, 1, 1, 1)
    positions = torch.arange(PATCH_SIZE) * pitch_mm[..., None]
    offsets = positions[..., None] - positions[..., None, :]

    def build_gaussians(sigma_mm: Tensor) -> Tensor:
        return (-0.5 * (offsets / sigma_mm).square()).softmax(dim=-1)

    blurred = _apply_filters(hu, build_gaussians(_draw_uniform(0.4, 1.3, count, 1, 1, 1)))
    hu = hu.lerp(blurred, _draw_uniform(-1.5, 1, *shape) * _draw_flags(0.5, *shape))
    thickness = _draw_uniform(1.5, 6, count, 1, 1)
    # A slice of more than a fifth of the field of view would remove a small nodule.
    thickness = thickness.minimum(pitch_mm[..., None] * PATCH_SIZE / 5)
    slice_positions = positions / thickness + torch.rand(count, 1, 1)
    averaging = slice_positions.round()[..., None] == slice_positions.round()[..., None, :]
    slab_filters = build_gaussians(0.3 * thickness[..., None]) @ functional.normalize(
        averaging.float(), p=1, dim=-1
    )
    is_slice_axis = torch.randint(12, (count, 1)) == torch.arange(3)
    slab_filters = torch.where(is_slice_axis[..., None, None], slab_filters, torch.eye(PATCH_SIZE))
    hu, target = _apply_filters(torch.cat([hu, target], dim=1), slab_filters).split(1, dim=1)
    noise_filters = build_gaussians(_draw_uniform(0.2, 0.8, count, 1, 1, 1))
    noise = _apply_filters(torch.randn_like(hu), functional.normalize(noise_filters, dim=-1))
    return hu + noise * 70 * torch.rand(shape).square() * _draw_flags(0.7, *shape), target
