"""One part of a protocol: a set of features with its images, regions, filters and settings."""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import product
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ..core.errors import format_suggestion
from ..core.schema import Schema
from .catalogue import (
    FILTERED_FAMILIES,
    PYRADIOMICS_FAMILIES,
    SHAPE_FAMILIES,
    FeatureColumn,
    load_catalogue,
)
from .dose_settings import Eqd2Settings
from .dvh_names import DVH_FAMILY, normalise_dvh_name
from .image_types import (
    FILTER_KEYS,
    IBSI_IMAGE_TYPES,
    IMAGE_TYPES,
    KEYS_BY_IMAGE_TYPE,
    NAMING_KEYS,
    FilterSpec,
)
from .settings import (
    GLOBAL_PYRADIOMICS_KEYS,
    IBSI_KEYS,
    PET_KEYS,
    PREPARATION_KEYS,
    PYRADIOMICS_KEYS,
    REGION_CHOICE_KEYS,
    TEXTURE_KEYS,
    ProtocolSettings,
    VoxelSettings,
)

_SHAPE_KEYS = ("resampledPixelSpacing", "maskInterpolator", "resegmentShape")
_CHECKED_UNITS = {"hu": "HU", "suv": "SUV", "suvbw": "SUV", "gy": "Gy"}
# At this scale, integers still resolve a tenth of a standard deviation.
_MIN_SCALE_FOR_ROUNDING = 10
# A value of `featureClass`. None selects the family's default features.
FeatureSelection = list[str] | Literal["all", "ibsi"] | None
# Values of `FeatureColumn.name`, by filter and then by family.
NamesByFilter = dict[str, dict[str, list[str]]]


class ProtocolPart(Schema):
    """A pyradiomics parameter file, extended with the images, regions and conventions to use.

    An `image` or `regions` of None selects all of a case's, and an `image` that is a modality
    selects those of that modality. The defaults are those of stored protocols, and never change.
    `Protocol.from_document` applies the stricter defaults of a protocol that a user writes.
    """

    image: str | None = None
    unit: str | None = None
    regions: list[str] | None = None
    tag: str = Field("", pattern=r"^\w*$")
    conventions: Literal["pyradiomics", "ibsi"] = "pyradiomics"
    bias_correction: Literal["n4"] | None = Field(None, alias="biasCorrection")
    eqd2: Eqd2Settings | None = None
    outside_dose_grid: Literal["undefined", "zero"] = Field("undefined", alias="outsideDoseGrid")
    outline: Literal["drawn", "sliceBox", "sliceBoxLessRegion"] = "drawn"
    lesions: Literal["union", "largest", "weighted", "each"] = "union"
    lesion_columns: int = Field(5, ge=1, le=100, alias="lesionColumns")
    collapsed_texture: Literal["compute", "undefined"] = Field("compute", alias="collapsedTexture")
    undefined_values: Literal["undefined", "pyradiomics"] = Field(
        "undefined", alias="undefinedValues"
    )
    setting: ProtocolSettings = Field(default_factory=lambda: ProtocolSettings.model_validate({}))
    voxel_setting: VoxelSettings = Field(
        default_factory=lambda: VoxelSettings.model_validate({}), alias="voxelSetting"
    )
    image_types: dict[str, dict[str, Any]] = Field({"Original": {}}, alias="imageType")
    feature_classes: dict[str, FeatureSelection] = Field({}, alias="featureClass")

    @field_validator("setting", "voxel_setting", "feature_classes", mode="before")
    @classmethod
    def _parse_empty_block(cls, value: Any) -> Any:
        return {} if value is None else value

    @field_validator("unit")
    @classmethod
    def _normalise_unit(cls, unit: str | None) -> str | None:
        """Normalise the spelling of HU, SUV and Gy, since any other unit disables the unit checks."""
        return unit and _CHECKED_UNITS.get(unit.strip().lower(), unit)

    @field_validator("image_types", mode="before")
    @classmethod
    def _parse_image_types(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {"Original": {}} if value is None else value
        for name in value:
            if name not in IMAGE_TYPES:
                raise ValueError(
                    f"'{name}' is not an image type; {format_suggestion(str(name), IMAGE_TYPES)}"
                )
        return {name: overrides or {} for name, overrides in value.items()} or {"Original": {}}

    @field_validator("feature_classes")
    @classmethod
    def _check_feature_names(
        cls, selections: dict[str, FeatureSelection]
    ) -> dict[str, FeatureSelection]:
        catalogue = load_catalogue()
        for family, selection in selections.items():
            if family not in catalogue:
                suggestion = format_suggestion(family, catalogue)
                raise ValueError(f"'{family}' is not a class; {suggestion}")
            if not isinstance(selection, list):
                continue
            if family == DVH_FAMILY:
                names = list(dict.fromkeys(map(normalise_dvh_name, selection)))
                selections = selections | {family: names}
                continue
            for name in selection:
                if name not in catalogue[family]:
                    suggestion = format_suggestion(name, catalogue[family])
                    raise ValueError(f"{family} has no feature '{name}'; {suggestion}")
        return selections

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        for image_type in self.image_types:
            self._check_overrides(image_type)
        if not self.feature_count:
            raise ValueError("LoG has no sigma, so there is no feature; add 'sigma: [1.0, 3.0]'")
        changed_keys = self.changed_keys
        self._check_conventions(changed_keys)
        if self.setting.normalize_region and not self.setting.normalize:
            raise ValueError("normalizeRegion needs 'normalize: true'")
        families = self.feature_classes.keys()
        if DVH_FAMILY in families:
            self._check_dvh_options(changed_keys)
        if self.outline != "drawn" and (self.lesions != "union" or "lesions" in families):
            raise ValueError(
                f"'outline: {self.outline}' measures a single box, which has no separate lesions; "
                "remove the lesions rule and the lesions class"
            )
        texture_options = (changed_keys & TEXTURE_KEYS) | (self.image_types.keys() - {"Original"})
        if texture_options and families and all(family.startswith("itk") for family in families):
            raise ValueError(
                f"the itk families always use 64 bins, and have no use for {min(texture_options)}"
            )
        return self

    def _check_dvh_options(self, changed_keys: set[str]) -> None:
        keys = changed_keys & {"normalize", "resegmentRange", "resegmentSigma"}
        if keys := keys | ({"outline"} if self.outline != "drawn" else set()):
            raise ValueError(
                f"the dvh class measures the whole region in Gy, and has no use for {min(keys)}; "
                "give it a part of its own"
            )

    def _check_overrides(self, image_type: str) -> None:
        """Check the settings that are listed under one image type."""
        keys = self.image_types[image_type].keys() - self._find_ignored_keys(image_type)
        if global_keys := keys & (PREPARATION_KEYS | REGION_CHOICE_KEYS | PET_KEYS):
            raise ValueError(
                f"{min(global_keys)} cannot differ for {image_type}; put it in setting"
            )
        if self.setting.bin_count and "binWidth" in keys and "binCount" not in keys:
            raise ValueError(
                f"the shared binCount overrules {image_type}'s binWidth; "
                "give it 'binCount: null' too"
            )
        if unused_keys := keys & _find_unused_filter_keys(image_type):
            raise ValueError(f"{image_type} has no use for {min(unused_keys)}; remove it")

    def _check_conventions(self, changed_keys: set[str]) -> None:
        if self.is_ibsi:
            if pyradiomics_options := changed_keys & PYRADIOMICS_KEYS:
                raise ValueError(f"{min(pyradiomics_options)} needs pyradiomics conventions")
            return
        ibsi_options = (changed_keys & IBSI_KEYS) | (self.image_types.keys() & IBSI_IMAGE_TYPES)
        if self.outline != "drawn":
            ibsi_options.add(self.outline)
        if ibsi_options:
            raise ValueError(f"{min(ibsi_options)} needs 'conventions: ibsi'")

    @property
    def is_ibsi(self) -> bool:
        """Whether IBSI conventions apply."""
        return self.conventions == "ibsi"

    @property
    def measures_dose(self) -> bool:
        """Whether the image must be a dose in Gy."""
        return self.unit == "Gy" or bool(self.eqd2) or DVH_FAMILY in self.feature_classes

    def _find_ignored_keys(self, image_type: str) -> set[str]:
        """Return the keys under `image_type` that pyradiomics accepts and does not apply."""
        if self.is_ibsi:
            return set()
        keys = self.image_types[image_type].keys()
        ignored_keys = keys & (
            GLOBAL_PYRADIOMICS_KEYS | (_find_unused_filter_keys(image_type) - IBSI_KEYS)
        )
        if self.setting.bin_count and "binCount" not in keys:
            ignored_keys |= keys & {"binWidth"}
        return ignored_keys

    @cached_property
    def ignored_settings(self) -> list[str]:
        """A warning for each entry that has no effect, here as in pyradiomics."""
        warnings = [
            f"The protocol's {key} under {image_type} is ignored, as in pyradiomics."
            for image_type in self.image_types
            for key in sorted(self._find_ignored_keys(image_type))
        ]
        if "LoG" in self.image_types.keys() - {spec.image_type for spec in self.filters}:
            warnings.append(
                "The protocol's LoG has no sigma, so it is skipped, as in pyradiomics; "
                "add 'sigma: [1.0, 3.0]' to compute it."
            )
        return warnings

    @property
    def rounding_problem(self) -> str:
        """A clause on why `roundIntensities` destroys the normalised image, or an empty string."""
        setting = self.setting
        is_rounded = setting.round_intensities and setting.resampled_pixel_spacing
        if not (is_rounded and setting.normalize) or (
            setting.normalize_scale >= _MIN_SCALE_FOR_ROUNDING
        ):
            return ""
        return (
            f"the image is normalised with normalizeScale={setting.normalize_scale:g} and then "
            "rounded to whole numbers, which loses most of its detail; set "
            "'roundIntensities: false', or a normalizeScale of 100"
        )

    @property
    def fills_undefined_values(self) -> bool:
        """Whether a degenerate region gets pyradiomics' constants, and one slice a 3D shape."""
        return self.undefined_values == "pyradiomics"

    @property
    def detects_collapse_by_default(self) -> bool:
        """Whether `collapsedTexture` is `undefined` if a user's document omits it."""
        return self.is_ibsi and self.image_types.keys() != {"Original"}

    @property
    def changed_keys(self) -> set[str]:
        """The keys that are not at their defaults, in `setting` or under any image type."""
        filter_keys = (spec.settings.changed_keys for spec in self.filters)
        return self.setting.changed_keys.union(*filter_keys)

    @cached_property
    def filters(self) -> list[FilterSpec]:
        """The filtered images that `imageType` defines, each with its effective settings."""
        filters: list[FilterSpec] = []
        for image_type, overrides in self.image_types.items():
            inherited = self.setting.model_dump()
            if image_type != "Original":
                # These bounds are in the original image's unit, which filtering does not preserve.
                inherited |= {"binStart": None, "resegmentRange": None}
            applied_keys = overrides.keys() - self._find_ignored_keys(image_type)
            document = inherited | {key: overrides[key] for key in applied_keys}
            settings = ProtocolSettings.parse(document, f"imageType.{image_type}")
            filters += IMAGE_TYPES[image_type](settings, self.is_ibsi)
        return filters

    def _iter_feature_groups(self) -> Iterator[tuple[str, str, list[str], list[str]]]:
        """Yield a filter name and a family, with their feature names and column suffixes."""
        selections = self.feature_classes or {
            family: None
            for family in PYRADIOMICS_FAMILIES
            if family != "shape2D" or self.setting.force_2d
        }
        names_by_family = {
            family: _resolve_feature_names(family, selection)
            for family, selection in selections.items()
        }
        groups = [
            ("original", family)
            for family in load_catalogue()
            if family in names_by_family and family not in FILTERED_FAMILIES
        ]
        filtered_families = [family for family in names_by_family if family in FILTERED_FAMILIES]
        groups += product((spec.name for spec in self.filters), filtered_families)
        tag = f"_{self.tag}" if self.tag else ""
        lesion_suffixes = [f"{tag}_lesion{rank + 1}" for rank in range(self.lesion_columns)]
        for filter_name, family in groups:
            suffixes = lesion_suffixes if self.lesions == "each" and family != "lesions" else [tag]
            yield filter_name, family, names_by_family[family], suffixes

    @property
    def feature_count(self) -> int:
        """The number of features, without building `features`, which could hold millions."""
        groups = self._iter_feature_groups()
        return sum(len(names) * len(suffixes) for _, _, names, suffixes in groups)

    @cached_property
    def features(self) -> dict[str, FeatureColumn]:
        """The columns by feature name, without image or region, in pyradiomics' output order."""
        columns = (
            FeatureColumn(None, None, filter_name, family, name, suffix)
            for filter_name, family, names, suffixes in self._iter_feature_groups()
            for suffix, name in product(suffixes, names)
        )
        return {column.feature: column for column in columns}

    def group_by_filter(self, features: Collection[str]) -> NamesByFilter:
        """Group distinct keys of `self.features`. The result may be cached: do not modify it."""
        if len(features) == len(self.features):
            return self._all_names_by_filter
        return self._group_names(features)

    @cached_property
    def _all_names_by_filter(self) -> NamesByFilter:
        return self._group_names(self.features)

    def _group_names(self, features: Collection[str]) -> NamesByFilter:
        names: NamesByFilter = {}
        for column in map(self.features.__getitem__, features):
            names.setdefault(column.filter, {}).setdefault(column.family, []).append(column.name)
        return names

    def get_definition(self, column: FeatureColumn) -> dict[str, Any]:
        """Return every option that the value of `column` can depend on, by protocol key."""
        shared_settings = self.setting.model_dump()
        options: dict[str, Any] = {
            "conventions": self.conventions,
            "outline": self.outline,
            "lesions": self.lesions,
        }
        if column.family in SHAPE_FAMILIES and not self.setting.resegment_shape:
            can_resample = bool(self.setting.interpolator)
            return (
                options
                | {key: shared_settings[key] if can_resample else None for key in _SHAPE_KEYS}
                | {"resegmentShape": False}
            )
        options["eqd2"] = self.eqd2 and self.eqd2.model_dump()
        if column.family == DVH_FAMILY:
            return options | {"outsideDoseGrid": self.outside_dose_grid}
        options["biasCorrection"] = self.bias_correction
        settings, unrelated_keys = shared_settings, REGION_CHOICE_KEYS | FILTER_KEYS
        for spec in self.filters:
            if spec.name == column.filter and column.family in FILTERED_FAMILIES:
                preprocessing = {key: shared_settings[key] for key in PREPARATION_KEYS}
                settings = spec.settings.model_dump() | preprocessing
                unrelated_keys -= KEYS_BY_IMAGE_TYPE.get(spec.image_type, set())
        return options | {
            key: value for key, value in settings.items() if key not in unrelated_keys
        }


def _find_unused_filter_keys(image_type: str) -> frozenset[str]:
    naming_keys = {key for key, image_types in NAMING_KEYS.items() if image_type in image_types}
    return FILTER_KEYS - KEYS_BY_IMAGE_TYPE.get(image_type, set()) - naming_keys


def _resolve_feature_names(family: str, selection: FeatureSelection) -> list[str]:
    if selection and isinstance(selection, list):
        return selection
    entries = load_catalogue()[family]
    if selection == "all":
        return list(entries)
    if selection == "ibsi":
        return [name for name, entry in entries.items() if entry.ibsi]
    return [name for name, entry in entries.items() if entry.default]
