"""Which of a case's images and regions a protocol, or some of its features, need."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from ..core.errors import InputError
from ..core.image_names import split_region_key
from ..core.region_definitions import RegionDefinition, list_required_regions, merge_definitions
from .catalogue import FeatureColumn
from .deltas import list_measured_columns
from .protocol import Protocol


@dataclass(frozen=True)
class CaseRequirements:
    """The inputs of an extraction.

    Attributes:
        roles: The measured images.
        drawn_names: The regions that are read, without qualifiers.
        definitions: The regions that are derived, by name.
    """

    roles: set[str]
    drawn_names: set[str]
    definitions: dict[str, RegionDefinition]


def compute_requirements(
    protocol: Protocol,
    columns: Iterable[FeatureColumn] | None,
    roles: Collection[str] = (),
    region_keys: Collection[str] = (),
    definitions: Mapping[str, RegionDefinition] | None = None,
) -> CaseRequirements:
    """List what `protocol` needs of a case.

    Args:
        protocol: The protocol, which may define regions.
        columns: The features to compute. None selects all.
        roles: The case's images.
        region_keys: The case's drawn regions.
        definitions: The case's derived regions.

    Raises:
        InputError: The case and the protocol give one region in different ways.
    """
    definitions = merge_definitions(protocol.region_definitions, definitions or {})
    drawn_names = [split_region_key(key)[0] for key in region_keys]
    if columns is None:
        parts = protocol.parts
        measured_roles = {role for part in parts for role in protocol.select_images(part, roles)}
        names = [name for part in parts for name in part.regions or (*drawn_names, *definitions)]
    else:
        columns = list_measured_columns(columns)
        measured_roles = {column.image or "" for column in columns}
        names = [column.region or "" for column in columns]
    names += [name for part in protocol.parts if (name := part.setting.normalize_region)]
    required_names = set(list_required_regions(names, definitions))
    if conflicting_names := required_names & definitions.keys() & set(drawn_names):
        name = min(conflicting_names)
        raise InputError(
            f"The protocol {protocol.name} derives {name} as '{definitions[name]}', "
            "and the case also gives it as a mask; remove that mask, or rename it."
        )
    return CaseRequirements(
        measured_roles,
        required_names - definitions.keys(),
        {name: definition for name, definition in definitions.items() if name in required_names},
    )
