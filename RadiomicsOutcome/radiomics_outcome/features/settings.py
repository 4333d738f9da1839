"""The `setting` block of a protocol, under pyradiomics' own key names."""

from collections.abc import Iterable
from math import nan
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator
from pydantic.alias_generators import to_camel

from ..core import limits
from ..core.errors import format_suggestion
from ..core.schema import Schema

Positive = Annotated[float, Field(gt=0)]
Spacing = Annotated[list[Annotated[float, Field(ge=0)]], Field(min_length=2, max_length=3)]
Interpolator = Literal[
    "sitkNearestNeighbor",
    "sitkLinear",
    "sitkBSpline",
    "sitkGaussian",
    "sitkLabelGaussian",
    "sitkHammingWindowedSinc",
    "sitkCosineWindowedSinc",
    "sitkWelchWindowedSinc",
    "sitkLanczosWindowedSinc",
    "sitkBlackmanWindowedSinc",
]
# sitkBSpline is 3 in SimpleITK's older releases, and 23 in 2.5.
_INTERPOLATOR_CODES = dict(enumerate(get_args(Interpolator), 1)) | {23: "sitkBSpline"}


class ProtocolSettings(Schema):
    """Preprocessing, filter and texture settings. A key is its field's name in camelCase."""

    model_config = ConfigDict(alias_generator=to_camel)

    label: int | None = Field(None, gt=0)
    label_channel: int | None = Field(None, ge=0, alias="label_channel")
    minimum_dimensions: int | None = Field(None, ge=1, le=3, alias="minimumROIDimensions")
    minimum_size: int | None = Field(None, gt=0, alias="minimumROISize")
    remove_specks: bool = False
    maximum_fraction_outside: float | None = Field(None, ge=0, le=1)
    correct_mask: bool | None = None
    # Accepted for pyradiomics' parameter files, and never read.
    geometry_tolerance: Positive | None = None
    additional_info: bool | None = None

    normalize: bool = False
    normalize_region: str | None = None
    normalize_scale: Positive = 1
    remove_outliers: Positive | None = None
    resampled_pixel_spacing: Spacing | None = None
    interpolator: Interpolator | None = "sitkBSpline"
    mask_interpolator: Literal["sitkLinear", "sitkNearestNeighbor"] = "sitkLinear"
    round_intensities: bool = False
    pad_distance: int = Field(5, ge=0, le=1000)
    pre_crop: bool = False
    resegment_range: Annotated[list[float], Field(min_length=1, max_length=2)] | None = None
    resegment_mode: Literal["absolute", "relative", "sigma"] = "absolute"
    resegment_sigma: Positive | None = None
    resegment_shape: bool = False

    sigma: list[Annotated[int, Field(gt=0)] | Positive] = []
    wavelet: str = "coif1"
    level: int = Field(1, ge=1, le=8)
    start_level: int = Field(0, ge=0, le=8, alias="start_level")
    boundary: Literal["mirror", "periodic", "nearest", "zero"] = "mirror"
    rotation_pooling: Literal["max", "mean"] | None = None
    riesz: (
        Annotated[list[Annotated[int, Field(ge=0, le=4)]], Field(min_length=3, max_length=3)] | None
    ) = None
    support: int = Field(3, ge=1, le=99)
    kernels: list[Annotated[str, Field(pattern="^(L3|L5|E3|E5|S3|S5|W5|R5)+$")]] = []
    energy_distance: int | None = Field(None, ge=0, le=49)
    wavelength: Positive | None = None
    ellipticity: Positive = 1
    angle: float = 0
    angle_step: float | None = Field(None, ge=1, le=180)
    orthogonal_planes: bool = False
    gradient_use_spacing: bool = True
    lbp_2d_radius: float = Field(1, gt=0, le=20, alias="lbp2DRadius")
    lbp_2d_samples: int = Field(8, ge=1, le=31, alias="lbp2DSamples")
    lbp_2d_method: Literal["default", "ror", "uniform", "var"] = Field(
        "uniform", alias="lbp2DMethod"
    )
    lbp_3d_levels: int = Field(2, ge=1, le=8, alias="lbp3DLevels")
    lbp_3d_radius: float = Field(1, gt=0, le=20, alias="lbp3DIcosphereRadius")
    lbp_3d_subdivision: int = Field(1, ge=0, le=3, alias="lbp3DIcosphereSubdivision")

    bin_width: Positive = 25
    bin_count: int | None = Field(None, ge=1, le=limits.MAX_GREY_LEVELS)
    bin_start: float | None = None
    voxel_array_shift: float = 0
    distances: list[Annotated[int, Field(ge=1, le=15)]] = Field([1], min_length=1)
    force_2d: bool = Field(False, alias="force2D")
    force_2d_dimension: int = Field(0, ge=0, le=2, alias="force2Ddimension")
    weighting_norm: Literal["manhattan", "euclidean", "infinity", "no_weighting"] | None = None
    symmetrical_glcm: bool = Field(True, alias="symmetricalGLCM")
    gldm_a: int = Field(0, ge=0, le=limits.MAX_GREY_LEVELS, alias="gldm_a")
    by_slice: bool = False
    sample_variance: bool = False
    ivh_bin_width: Positive | None = None
    ivh_bin_count: int | None = Field(None, ge=1, le=100_000)
    mtv_threshold: float = Field(0, ge=0, le=1)
    mtv_reference: Literal["max", "peak"] = "max"

    @field_validator("*", mode="before")
    @classmethod
    def _check_boolean(cls, value: Any, info: ValidationInfo) -> Any:
        """Refuse a boolean for a number, and read an empty flag as off, as pyradiomics does."""
        if value is None or isinstance(value, bool):
            field = cls.model_fields[info.field_name or ""]
            if value is None:
                return False if field.default is False else None
            if bool not in (field.annotation, *get_args(field.annotation)):
                raise ValueError(f"this setting is not a boolean, got {str(value).lower()}")
        return value

    @field_validator("sigma", mode="before")
    @classmethod
    def _parse_empty_sigma(cls, value: Any) -> Any:
        return [] if value is None else value

    @field_validator("interpolator", mode="before")
    @classmethod
    def _parse_interpolator_code(cls, value: Any) -> Any:
        if type(value) is not int:
            return "sitkBSpline" if value == "sitkBSpline3" else value
        if value not in _INTERPOLATOR_CODES:
            raise ValueError(
                f"the SimpleITK interpolator {value} is not supported; use 1 to 10, 23 or a name"
            )
        return _INTERPOLATOR_CODES[value]

    @field_validator("wavelet")
    @classmethod
    def _check_wavelet_name(cls, name: str) -> str:
        if name != cls.model_fields["wavelet"].default:
            import pywt

            if name not in (wavelet_names := pywt.wavelist(kind="discrete")):
                raise ValueError(
                    f"'{name}' is not a wavelet; {format_suggestion(name, wavelet_names)}"
                )
        return name

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.bin_count and self.bin_start is not None:
            raise ValueError("binStart goes with binWidth, not with binCount; remove one of them")
        if self.ivh_bin_width and self.ivh_bin_count:
            raise ValueError("ivhBinWidth and ivhBinCount exclude each other; remove one of them")
        if self.by_slice and not self.force_2d:
            raise ValueError("bySlice needs 'force2D: true'")
        if self.riesz and self.force_2d and self.riesz[2 - self.force_2d_dimension]:
            raise ValueError("a 2D Riesz transform has no order across its plane; make that one 0")
        if self.support % 2 == 0:
            raise ValueError("support must be an odd number of voxels")
        return self

    @property
    def changed_keys(self) -> set[str]:
        """The keys that are not at their defaults."""
        return set(self.model_dump(exclude_defaults=True))

    @property
    def slice_axis(self) -> int | None:
        """The array axis perpendicular to the slices under `force2D`, or None for 3D."""
        return self.force_2d_dimension if self.force_2d else None


class VoxelSettings(Schema):
    """The `voxelSetting` block, which only feature maps read."""

    model_config = ConfigDict(alias_generator=to_camel)

    kernel_radius: int = Field(1, ge=1, le=10)
    masked_kernel: bool = True
    # None represents NaN, which JSON cannot store.
    init_value: float | None = None
    # Accepted for pyradiomics' parameter files, and never read: the chunk size is fixed.
    voxel_batch: int | None = None

    @field_validator("init_value", mode="before")
    @classmethod
    def _parse_nan(cls, value: Any) -> Any:
        return None if isinstance(value, str | float) and str(value).lower() == "nan" else value

    @property
    def fill_value(self) -> float:
        """The value of a map outside the region."""
        return nan if self.init_value is None else self.init_value


# Valid only under IBSI conventions.
IBSI_KEYS = frozenset(
    {"binStart", "roundIntensities", "maskInterpolator", "resegmentSigma"}
    | {"boundary", "rotationPooling", "riesz"}
)
# Valid only under pyradiomics conventions.
PYRADIOMICS_KEYS = frozenset({"preCrop", "start_level", "padDistance"})
# These select or validate a region, and do not change how its features are computed.
REGION_CHOICE_KEYS = frozenset(
    {"label", "label_channel", "minimumROIDimensions", "minimumROISize"}
    | {"correctMask", "geometryTolerance", "additionalInfo"}
    | {"removeSpecks", "maximumFractionOutside"}
)
# pyradiomics accepts these under an image type, but reads them only from `setting`.
GLOBAL_PYRADIOMICS_KEYS = frozenset(
    {"normalize", "normalizeScale", "removeOutliers", "resampledPixelSpacing", "interpolator"}
    | {"padDistance", "preCrop", "resegmentRange", "resegmentMode", "resegmentShape"}
    | {"label_channel", "minimumROIDimensions", "minimumROISize"}
    | {"correctMask", "geometryTolerance", "additionalInfo"}
)
# These act once, before any filter, so an image type cannot have its own.
PREPARATION_KEYS = frozenset(
    {"normalize", "normalizeScale", "removeOutliers", "resampledPixelSpacing", "interpolator"}
    | {"normalizeRegion", "maskInterpolator", "roundIntensities", "padDistance", "preCrop"}
    | {"resegmentRange", "resegmentMode", "resegmentSigma", "resegmentShape"}
)
# Only the families that are measured on filtered images read these.
TEXTURE_KEYS = frozenset(
    {"binWidth", "binCount", "binStart", "distances", "weightingNorm", "symmetricalGLCM", "force2D"}
)
# These are read once, on the original image.
PET_KEYS = frozenset({"mtvThreshold", "mtvReference"})
_CONFLICTING_KEYS = {
    "binWidth": {"binCount"},
    "binCount": {"binWidth", "binStart"},
    "ivhBinWidth": {"ivhBinCount"},
    "ivhBinCount": {"ivhBinWidth"},
}


def find_conflicting_keys(keys: Iterable[str]) -> set[str]:
    """Return the keys that would override or contradict `keys` if they were inherited."""
    return {conflict for key in keys for conflict in _CONFLICTING_KEYS.get(key, ())}
