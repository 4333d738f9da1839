"""The block of images and masks that is an image network's input."""

from math import prod
from typing import Annotated, Self

import numpy as np
import SimpleITK as sitk
from pydantic import Field, model_validator

from ..core import limits
from ..core.arrays import Array, FloatArray
from ..core.errors import InputError
from ..core.image_names import get_modality, split_region_key
from ..core.schema import Schema
from ..features.protocol import Protocol
from ..imaging.case import Case
from ..imaging.grid import Grid, make_slices
from ..imaging.image import Image
from ..imaging.itk import to_itk

_SideLength = Annotated[int, Field(ge=8)]
_UNITS = {"CT": "HU", "PET": "SUV", "DOSE": "Gy"}
_PRIMARY_REGION = "GTVp"


class Crop(Schema):
    """An axial block centred on the bounding box of `masks` or, with none, of GTVp.

    Attributes:
        images: The first channels: each image's intensity window, which is scaled to [0, 1].
        masks: The regions that form the remaining channels.
        size: The voxel counts in the superior, posterior and left directions.
        spacing: The voxel size in mm.
    """

    images: dict[str, tuple[float, float]] = Field({"CT": (-30, 170), "PET": (0, 25)}, min_length=1)
    masks: list[str] = []
    size: tuple[_SideLength, _SideLength, _SideLength] = (173, 191, 265)
    spacing: float = Field(1, ge=0.05, le=20)

    @model_validator(mode="after")
    def _check_windows_and_size(self) -> Self:
        if any(low >= high for low, high in self.images.values()):
            raise ValueError(
                "the lower limit of each window in 'images' must be below its upper limit"
            )
        if prod(self.size) > limits.MAX_REGION_BOX_VOXELS or self.channel_count > 16:
            raise ValueError(f"the limit is {limits.MAX_REGION_BOX_VOXELS:,} voxels in 16 channels")
        return self

    @property
    def channel_count(self) -> int:
        return len(self.images) + len(self.masks)

    @property
    def regions(self) -> list[str]:
        return self.masks or [_PRIMARY_REGION]

    @property
    def feature_names(self) -> list[str]:
        """Features that subject a case to the unit and region checks, and form its fingerprint."""
        features = "firstorder_Mean", "shape_VoxelVolume"
        return [
            f"{i}.{r}.original_{f}" for r in self.regions for f in features for i in self.images
        ]

    @property
    def protocol(self) -> Protocol:
        """The protocol that extracts `feature_names`."""
        classes = {"firstorder": ["Mean"], "shape": ["VoxelVolume"]}
        shared_settings = {"regions": self.regions, "featureClass": classes}
        parts = [
            {"image": role, "unit": _UNITS.get(get_modality(role) or role)} | shared_settings
            for role in self.images
        ]
        return Protocol.from_document({"parts": parts}, "means-and-volumes", "The network's images")

    def compute_grid(self, case: Case) -> Grid:
        """Return the crop's grid in `case`. Raises `InputError` if it has none of the regions."""
        reference_grid = Grid.from_spacing((1, 1, 1), (self.spacing,) * 3)
        for key in case.regions:
            if (name := split_region_key(key)[0]) != key and name in self.regions:
                raise InputError(
                    f"An image network crops all images around one contour, and the case has {key}; "
                    f"register the images, and give only {name}."
                )
        if not (regions := list(filter(None, map(case.regions.get, self.regions)))):
            raise InputError(f"The network's crop is centred on {self.regions[0]}; draw it.")
        corners = np.concatenate(
            [region.grid.compute_corners_in(reference_grid) for region in regions]
        )
        centre = (corners.min(axis=0) + corners.max(axis=0)) / 2
        return reference_grid.get_subgrid(centre - (np.array(self.size) - 1) / 2, self.size)

    def extract_array(self, case: Case) -> Array:
        """Return the channels as float16, as training stores them. Voxels outside a scan are 0."""
        grid = self.compute_grid(case)
        channels = np.zeros((self.channel_count, *self.size), np.float16)
        for channel, (role, window) in zip(channels, self.images.items()):
            channel[...] = _resample_and_window(case.images[role], grid, *window)
        for channel, name in zip(channels[len(self.images) :], self.masks):
            if region := case.regions[name]:
                aligned = region.resample_to_grid(grid)
                channel[make_slices(aligned.start, aligned.start + aligned.mask.shape)] = (
                    aligned.mask
                )
        return channels

    def collect_warnings(self, case: Case) -> list[str]:
        """Return a warning for each region of which at least 1% lies outside the crop."""
        grid = self.compute_grid(case)
        regions = {name: region for name in self.regions if (region := case.regions[name])}
        return [
            f"{fraction:.0%} of {name} lies outside the crop that is the network's input."
            for name, region in regions.items()
            if (fraction := region.resample_to_grid(grid).fraction_outside) >= 0.01
        ]


def _resample_and_window(image: Image, grid: Grid, low: float, high: float) -> FloatArray:
    start, stop = np.clip(grid.compute_extent_in(image.grid), 0, image.grid.shape)
    block = np.nan_to_num(image.voxels[make_slices(start, stop)].astype(np.float32), nan=low)
    if not block.size:
        return np.zeros(grid.shape)
    target = to_itk(np.zeros((1, 1, 1), np.uint8), grid)
    resampled = sitk.Resample(
        to_itk(block, image.grid.get_subgrid(start, block.shape)),
        grid.shape[::-1],
        sitk.Transform(),
        sitk.sitkLinear,
        *(target.GetOrigin(), target.GetSpacing(), target.GetDirection(), low),
    )
    return np.asarray(np.clip((sitk.GetArrayViewFromImage(resampled) - low) / (high - low), 0, 1))
