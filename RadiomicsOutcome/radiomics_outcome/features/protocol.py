"""A protocol: which features, from which image and region, after which preprocessing."""

from collections.abc import Collection, Iterable, Mapping
from itertools import product
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from ..core import limits
from ..core.errors import InputError
from ..core.image_names import MODALITIES, DeltaKind, DeltaName, get_modality, parse_delta_name
from ..core.region_definitions import (
    RegionDefinition,
    list_required_regions,
    merge_definitions,
    parse_region_definition,
)
from ..core.schema import Schema
from .catalogue import FeatureColumn
from .protocol_part import ProtocolPart
from .settings import find_conflicting_keys

_HEADER_KEYS = ("name", "description", "derivedRegions", "delta")
# The fields of a part that affect only defective input, as pydantic's `exclude` takes them.
_INPUT_CHECK_FIELDS: dict[str, Any] = {
    "collapsed_texture": True,
    "setting": {"remove_specks", "maximum_fraction_outside"},
}


class Delta(Schema):
    """Two images, whose common features also get columns for their change."""

    baseline: str = Field(min_length=1)
    follow_up: str = Field(alias="followUp", min_length=1)
    kinds: list[DeltaKind] = Field(["absolute", "relative"], min_length=1)


class Protocol(Schema):
    """A named list of parts, no two of which define the same column.

    Attributes:
        derived_regions: The text of each ring, rim or union, by region name.
        deltas: The pairs of images that get delta features.
    """

    name: str
    description: str = ""
    parts: list[ProtocolPart] = Field(min_length=1, max_length=limits.MAX_PROTOCOL_PARTS)
    derived_regions: dict[str, str] = Field(
        {}, alias="derivedRegions", max_length=limits.MAX_PROTOCOL_PARTS
    )
    deltas: list[Delta] = Field([], alias="delta", max_length=limits.MAX_PROTOCOL_PARTS)

    @field_validator("deltas", mode="before")
    @classmethod
    def _parse_single_delta(cls, value: Any) -> Any:
        return [value] if isinstance(value, dict) else value

    @field_validator("derived_regions")
    @classmethod
    def _normalise_definitions(cls, texts: dict[str, str]) -> dict[str, str]:
        try:
            definitions = {name: parse_region_definition(text) for name, text in texts.items()}
            list_required_regions(definitions, definitions)
        except InputError as error:
            raise ValueError(str(error)) from None
        return {name: str(definition) for name, definition in definitions.items()}

    @model_validator(mode="after")
    def _check_feature_count(self) -> Self:
        count = sum(part.feature_count for part in self.parts)
        if count > limits.MAX_PROTOCOL_FEATURES:
            raise ValueError(
                f"{count:,} features are past the limit of {limits.MAX_PROTOCOL_FEATURES:,}; "
                "ask for fewer filters, classes or lesionColumns"
            )
        return self

    @model_validator(mode="after")
    def _check_part_conflicts(self) -> Self:
        if len({(part.setting.label, part.setting.label_channel) for part in self.parts}) > 1:
            raise ValueError(
                "the parts differ in label, but share each region; use PATH#LABEL instead"
            )
        for index, part in enumerate(self.parts):
            for other in self.parts[:index]:
                if _can_share_region(part, other) and (
                    duplicates := part.features.keys() & other.features.keys()
                ):
                    raise ValueError(
                        f"two parts both make {min(duplicates)}; give one another image or a tag"
                    )
        return self

    @model_validator(mode="after")
    def _check_deltas(self) -> Self:
        for delta in self.deltas:
            roles = delta.baseline, delta.follow_up
            subject = f"the delta from {delta.baseline} to {delta.follow_up}"
            if len(set(roles)) == 1 or len(set(map(get_modality, roles)) - {None}) > 1:
                raise ValueError(f"{subject} needs two different images of one modality")
            parts_by_role = (
                [part for part in self.parts if self._measures(part, role)] for role in roles
            )
            pairs = [
                (part, other)
                for part, other in product(*parts_by_role)
                if part.features.keys() & other.features.keys() and _shares_regions(part, other)
            ]
            if not pairs:
                raise ValueError(
                    f"{subject} has no feature that both images have; add a part that measures both"
                )
            for part, other in pairs:
                if part is not other and (key := _find_differing_key(part, other)):
                    raise ValueError(
                        f"{subject} would compare features that differ in {key}; measure both "
                        "images with the same settings"
                    )
        return self

    @classmethod
    def from_document(cls, document: dict[str, Any], name: str, source: str) -> "Protocol":
        """Parse a protocol that a user wrote.

        Args:
            document: The parsed YAML. Top-level keys apply to every entry of `parts`. Without
                `parts`, they form the only part.
            name: The protocol's name, unless `document` has one.
            source: Where `document` comes from, for error messages.

        Raises:
            InputError: `document` is not a valid protocol.
        """
        header = {"name": name} | {key: document[key] for key in _HEADER_KEYS if key in document}
        shared_document = {
            key: value for key, value in document.items() if key not in (*_HEADER_KEYS, "parts")
        }
        entries = document.get("parts", [{}])
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise InputError(f"{source}: parts must be a list of blocks of 'key: value' settings.")
        if len(entries) > limits.MAX_PROTOCOL_PARTS:
            raise InputError(
                f"{source} is past the limit of {limits.MAX_PROTOCOL_PARTS} parts; "
                "split it in several."
            )
        parts = []
        for number, entry in enumerate(entries, 1):
            part_source = f"{source}, part {number}" if len(entries) > 1 else source
            parts.append(_parse_user_part(merge_documents(shared_document, entry), part_source))
        return cls.parse(header | {"parts": parts}, source)

    @classmethod
    def from_protocols(cls, protocols: Iterable["Protocol"]) -> "Protocol":
        """Concatenate the parts of one or more protocols, and join their names with `+`."""
        protocols = list(protocols)
        if len(protocols) == 1:
            return protocols[0]
        name = "+".join(protocol.name for protocol in protocols)
        parts = [part for protocol in protocols for part in protocol.parts]
        definitions = merge_definitions(*(protocol.region_definitions for protocol in protocols))
        document = {
            "name": name,
            "parts": parts,
            "derivedRegions": {name: str(definition) for name, definition in definitions.items()},
            "delta": [delta for protocol in protocols for delta in protocol.deltas],
        }
        return cls.parse(document, f"The protocol {name}")

    @property
    def region_definitions(self) -> dict[str, RegionDefinition]:
        """The parsed `derived_regions`."""
        return {name: parse_region_definition(text) for name, text in self.derived_regions.items()}

    @property
    def delta_names(self) -> list[DeltaName]:
        """The image fields of the delta columns."""
        names = (
            DeltaName(delta.follow_up, delta.baseline, kind)
            for delta in self.deltas
            for kind in delta.kinds
        )
        return list(dict.fromkeys(names))

    @property
    def delta_images(self) -> list[str]:
        """The baseline and follow-up images of all deltas."""
        roles = (role for delta in self.deltas for role in (delta.baseline, delta.follow_up))
        return list(dict.fromkeys(roles))

    def add_derived_regions(self, definitions: Mapping[str, RegionDefinition]) -> "Protocol":
        """Return a copy that also records `definitions`, so that its models can derive them."""
        merged = merge_definitions(self.region_definitions, definitions)
        texts = {name: str(definition) for name, definition in merged.items()}
        return self.model_copy(update={"derived_regions": texts})

    def select_images(self, part: ProtocolPart, roles: Collection[str]) -> list[str]:
        """Return the images that `part` needs of a case with `roles`, which may lack some."""
        candidates = dict.fromkeys([*roles, *self.delta_images])
        selected_roles = [role for role in candidates if self._measures(part, role)]
        return selected_roles or ([part.image] if part.image else [])

    def _measures(self, part: ProtocolPart, role: str) -> bool:
        """A part for a modality leaves out the images that another part names."""
        return part.image in (None, role) or (
            part.image in MODALITIES
            and get_modality(role) == part.image
            and all(other.image != role for other in self.parts)
        )

    @property
    def document(self) -> dict[str, Any]:
        """A document without the defaults, from which `from_document` restores this protocol."""
        document = self.model_dump(exclude_defaults=True)
        for part, part_document in zip(self.parts, document["parts"], strict=True):
            if part.detects_collapse_by_default:
                part_document["collapsedTexture"] = part.collapsed_texture
        return document

    def is_compatible_with(self, other: "Protocol") -> bool:
        """Return whether the parts are equal, apart from their handling of defective input."""

        def dump_parts(protocol: Protocol) -> list[dict[str, Any]]:
            return [part.model_dump(exclude=_INPUT_CHECK_FIELDS) for part in protocol.parts]

        return dump_parts(self) == dump_parts(other) and all(
            other.derived_regions.get(name, text) == text
            for name, text in self.derived_regions.items()
        )

    def find_part(self, column: FeatureColumn) -> ProtocolPart:
        """Return the part that defines `column` or, for a delta, its follow-up value.

        Raises:
            InputError: No part defines it, or it has no image and region and several parts do.
        """
        delta = parse_delta_name(column.image)
        role = delta.follow_up if delta else column.image
        parts = [
            part
            for part in self.parts
            if column.feature in part.features
            and (delta is None or delta in self.delta_names)
            and (role is None or self._measures(part, role))
            and (column.region is None or column.region in (part.regions or [column.region]))
        ]
        if len(parts) != 1:
            problem = "makes more than one" if parts else "does not make"
            raise InputError(
                f"The protocol {self.name} {problem} {column.full_name}; "
                "give the protocol that the features were extracted with."
            )
        return parts[0]


def merge_documents(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Merge two protocol documents.

    Each key of `overrides` replaces that of `base`, except `setting`, which is merged key by key.
    An inherited setting that conflicts with an override, as `binCount` does with `binWidth`, is
    dropped.
    """
    base_settings, new_settings = base.get("setting"), overrides.get("setting")
    if not (isinstance(base_settings, dict) and isinstance(new_settings, dict)):
        return base | overrides
    conflicting_keys = find_conflicting_keys(
        key for key, value in new_settings.items() if value is not None
    )
    inherited = {key: value for key, value in base_settings.items() if key not in conflicting_keys}
    return base | overrides | {"setting": inherited | new_settings}


def _can_share_region(part: ProtocolPart, other: ProtocolPart) -> bool:
    """Return whether both parts can apply to the same region on the same image."""
    return _shares_regions(part, other) and (
        part.image is None or other.image is None or part.image == other.image
    )


def _shares_regions(part: ProtocolPart, other: ProtocolPart) -> bool:
    return not (part.regions and other.regions and set(part.regions).isdisjoint(other.regions))


def _find_differing_key(part: ProtocolPart, other: ProtocolPart) -> str | None:
    """Return a key under which the parts define one of their common features differently."""
    common_columns = (column for name, column in part.features.items() if name in other.features)
    for column in {(column.filter, column.family): column for column in common_columns}.values():
        expected, actual = part.get_definition(column), other.get_definition(column)
        for key, value in expected.items():
            if actual.get(key) != value:
                return key
    return None


def _parse_user_part(document: dict[str, Any], source: str) -> ProtocolPart:
    """Parse a part that a user wrote, with the checks and defaults that stored parts do not get."""
    part = ProtocolPart.parse(document, source)
    if part.rounding_problem:
        raise InputError(f"{source}: {part.rounding_problem}.")
    if part.detects_collapse_by_default and "collapsedTexture" not in document:
        return part.model_copy(update={"collapsed_texture": "undefined"})
    return part
