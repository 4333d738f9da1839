"""The sources of a case's images and regions: paths, SimpleITK images or a cohort file's row."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import SimpleITK as sitk

from ..core.errors import InputError, format_list
from ..core.image_names import (
    MODALITIES,
    find_region_key,
    get_modality,
    has_only_doses,
    split_region_key,
)
from ..core.region_definitions import (
    RegionDefinition,
    is_region_definition,
    merge_definitions,
    parse_region_definition,
)
from ..features.case_requirements import compute_requirements
from ..features.catalogue import FeatureColumn
from ..features.derivation import derive_regions
from ..features.protocol import Protocol
from ..features.settings import ProtocolSettings
from ..imaging.case import Case
from ..imaging.image import Image
from ..imaging.regions import Region
from ..imaging.registration import apply_registrations
from .dicom.pet_overrides import KEY_PREFIX, PetOverrides
from .images.regions import read_region, region_from_sitk
from .images.structure_sets import ReferenceImages
from .images.volumes import (
    compute_itk_grid,
    get_volume_suffix,
    image_from_volume,
    is_dicom_source,
    read_image_source,
    split_image_source,
    volume_from_sitk,
)
from .paths import (
    NO_REGION_SOURCES,
    SOURCE_SEPARATOR,
    format_relative_path,
    split_source,
    split_sources,
)
from .registrations import (
    ALIGNED_SOURCE,
    RegistrationSource,
    assign_registrations,
    load_registration,
    require_known_qualifier,
)
from .tables.table import Table

PATH_COLUMN_KINDS = ("image", "region", "registration")

# `PATH[#CHOICE]`, or an image in memory.
ImageSource: TypeAlias = str | sitk.Image


@dataclass(frozen=True)
class CaseFiles:
    """The sources of one patient's images and regions, before any is read.

    Attributes:
        id: The patient id.
        images: The source of each image, by role. An empty path is a cohort file's blank cell.
        regions: The source of each region, by name or `NAME@IMAGE`. A text such as
            `ring 5 mm around GTVp` defines a derived region.
        values: The clinical values. `suv:` entries are moved to `suv_cells`.
        base_directory: The directory that relative paths start from.
        redact_paths: Whether errors omit paths. A cohort's errors are written with its results, and
            exported directories are often named after the patient.
        suv_cells: The overrides of a DICOM PET's SUV inputs.
        registrations: The source of each registration, by image name or time point.
    """

    id: str
    images: Mapping[str, ImageSource]
    regions: Mapping[str, ImageSource]
    values: dict[str, str] = field(default_factory=dict)
    base_directory: Path = Path()
    redact_paths: bool = False
    suv_cells: dict[str, str] = field(default_factory=dict)
    registrations: Mapping[str, RegistrationSource] = field(default_factory=dict)

    def __post_init__(self) -> None:
        clinical_values, suv_cells = {}, dict(self.suv_cells)
        for name, cell in self.values.items():
            if (key := name.replace(" ", "").lower()).startswith(KEY_PREFIX):
                suv_cells[key] = cell
            else:
                clinical_values[name] = cell
        object.__setattr__(self, "values", clinical_values)
        object.__setattr__(self, "suv_cells", suv_cells)

    @property
    def image_paths(self) -> list[tuple[str, Path, str | None]]:
        """The role, path and series choice of each image that has a path, or of each summed dose."""
        return [
            (role, path, choice)
            for role, source in self.images.items()
            if isinstance(source, str) and source
            for path, choice in split_image_source(source, self.base_directory, role)
        ]

    @property
    def region_paths(self) -> list[Path]:
        """The files and directories of all regions that have a path."""
        return [
            path
            for source in self.regions.values()
            if isinstance(source, str) and source and not is_region_definition(source)
            for path, _ in split_sources(source, self.base_directory)
        ]

    @property
    def registration_paths(self) -> list[Path]:
        """The files of the registrations."""
        return [
            self.base_directory / source
            for source in self.registrations.values()
            if isinstance(source, str) and source.lower() not in ("", ALIGNED_SOURCE)
        ]

    @property
    def derived_regions(self) -> dict[str, RegionDefinition]:
        """The definitions among `regions`, by name."""
        return {
            name: parse_region_definition(str(source))
            for name, source in self.regions.items()
            if is_region_definition(source)
        }

    @property
    def paths(self) -> list[Path]:
        """All input files and directories. A DICOM slice is replaced by its series' directory."""
        image_paths = [
            path.parent if path.is_file() and is_dicom_source(path) else path
            for _, path, _ in self.image_paths
        ]
        return image_paths + self.region_paths + self.registration_paths

    def load_case(
        self, protocol: Protocol, requested_columns: Iterable[FeatureColumn] | None = None
    ) -> Case:
        """Read and register the images and regions that a protocol measures, and derive regions.

        Args:
            protocol: The protocol. Its first part's settings select the masks' labels.
            requested_columns: If given, only what these features need is read.

        Raises:
            InputError: A required image or path is missing, or a source cannot be read.
        """
        definitions = self.derived_regions
        for key in self.regions:
            if qualifier := split_region_key(key)[1]:
                require_known_qualifier(f"The region {key}", qualifier, self.images)
        # A cohort's column of definitions may be blank or `none` for a patient without the source.
        drawn_keys = [
            key
            for key, source in self.regions.items()
            if key not in definitions
            and (key not in protocol.derived_regions or not _is_keyword(source))
        ]
        requirements = compute_requirements(
            protocol, requested_columns, self.images, drawn_keys, definitions
        )
        roles = requirements.roles
        if missing_roles := roles - self.images.keys():
            raise InputError(
                f"The protocol {protocol.name} needs an image named {min(missing_roles)}, but "
                f"there is only {format_list(self.images) or 'none'}; add it, or name the image so."
            )
        image_sources = {role: source for role, source in self.images.items() if role in roles}
        region_sources = {
            key: self.regions[key]
            for key in drawn_keys
            if (name := split_region_key(key)[0]) in requirements.drawn_names
            and (
                key in (find_region_key(name, role, drawn_keys) for role in roles)
                or not _is_keyword(self.regions[key])
            )
        }
        for name, source in (image_sources | region_sources).items():
            if isinstance(source, str) and not source:
                hint = ", or 'none' if the patient has none" if name in region_sources else ""
                raise InputError(f"No file is given for {name}; fill in its path{hint}.")
        settings = protocol.parts[0].setting
        images = self._load_images(roles, bool(requirements.definitions))
        references = self.get_scans(images.values())
        regions = {name: self.load_region(name, settings, references) for name in region_sources}
        case = self.register_images(Case(images, regions, self.values))
        return derive_regions(case, requirements.definitions, settings.remove_specks)

    def _load_images(self, measured_roles: set[str], derives_regions: bool) -> dict[str, Image]:
        """Read `measured_roles`, and any image that decides where a region lies on those.

        The voxels of a derived or registered region must not depend on which features are
        requested. Otherwise, another image only shows whether a contour is aligned.
        """
        needs_all = derives_regions or bool(self._list_registered())
        # A dose comes from another system than the scan, and may be of another planning CT.
        is_one_examination = "DOSE" not in measured_roles and set(self.images).issubset(
            set(MODALITIES) - {"MR"}
        )
        images = {}
        for role, source in self.images.items():
            is_blank = isinstance(source, str) and not source
            if role in measured_roles or (needs_all and not is_blank):
                images[role] = self.load_image(role)
            elif not (is_blank or is_one_examination):
                # An unreadable image that is not measured must not fail the case.
                with suppress(InputError, OSError):
                    images[role] = self.load_image(role)
        return images

    def _list_registered(self) -> list[str]:
        return [
            qualifier
            for qualifier, source in self.registrations.items()
            if not isinstance(source, str) or source
        ]

    def register_images(self, case: Case) -> Case:
        """Apply `registrations` to the images of `case`, and to the contours drawn on them."""
        qualifier_by_role = assign_registrations(self._list_registered(), self.images)
        matrices = {}
        for role, qualifier in qualifier_by_role.items():
            reference_role = next(name for name in self.images if name not in qualifier_by_role)
            if reference_role not in case.images:
                raise InputError(f"No file is given for {reference_role}; fill in its path.")
            if role in case.images:
                source = self.registrations[qualifier]
                with self.redact_errors(f"registration:{qualifier}", str(source)):
                    matrices[role] = load_registration(
                        source, self.base_directory, case.images, role, reference_role
                    )
        return apply_registrations(case, matrices)

    def load_image(self, role: str) -> Image:
        """Read the image named `role`."""
        overrides = PetOverrides.from_cells(self.suv_cells)
        source = self.images[role]
        if any(self.suv_cells.values()):
            self._require_single_pet()
        if not isinstance(source, str):
            source_name = f"The SimpleITK image {role}"
            return image_from_volume(volume_from_sitk(source, source_name), source_name)
        with self.redact_errors(f"image:{role}", source):
            return read_image_source(source, self.base_directory, role, overrides)

    def _require_single_pet(self) -> None:
        """Each injection has its own dose, and the weight changes during treatment."""
        roles = [
            role
            for role, path, _ in self.image_paths
            if get_modality(role) == "PET" and is_dicom_source(path)
        ]
        if len(roles) > 1:
            raise InputError(
                f"{format_list(name for name, cell in self.suv_cells.items() if cell)} would apply "
                f"to each of {format_list(roles)}; convert those scans to SUV separately."
            )

    def get_scans(self, loaded_images: Iterable[Image]) -> ReferenceImages:
        """Return the images on which regions may have been drawn, loaded or not.

        Contours drawn on the CT are rasterised there even if only the PET is measured.
        """
        paths = [path for _, path, _ in self.image_paths]
        memory_grids = [
            compute_itk_grid(source)
            for source in self.images.values()
            if not isinstance(source, str)
        ]
        return ReferenceImages(
            paths, list(loaded_images), memory_grids, has_only_doses(self.images)
        )

    def load_region(
        self, name: str, settings: ProtocolSettings, references: ReferenceImages
    ) -> Region | None:
        """Read the region `name`, or return None if its source is `none`."""
        source = self.regions[name]
        if not isinstance(source, str):
            return region_from_sitk(source, settings, references, f"The SimpleITK mask {name}")
        with self.redact_errors(f"region:{name}", source):
            return read_region(source, self.base_directory, settings, name, references)

    @contextmanager
    def redact_errors(self, column: str, source: str) -> Iterator[None]:
        """If `redact_paths` is set, name the cohort file's `column` in errors, not the path."""
        try:
            yield
        except InputError as error:
            if not self.redact_paths:
                raise
            text = str(error)
            for path, _ in split_sources(source, self.base_directory):
                pattern = rf"(?<!\S){re.escape(str(path))}(?!\w)"
                text = re.sub(pattern, lambda _: f"the path under {column}", text, count=1)
            message = f"{column}: {text}" if text == str(error) else text[0].upper() + text[1:]
            raise InputError(message) from None
        except OSError as error:
            if not self.redact_paths:
                raise
            raise InputError(
                f"The path under {column} cannot be read ({error.strerror}); check its permissions."
            ) from None


def derive_case_id(source: ImageSource) -> str:
    """Return a volume file's name without its suffix, or else `case`.

    The name of a DICOM directory or file is not used, since it is often a patient identifier.
    """
    if not isinstance(source, str):
        return "case"
    path = split_source(source, Path())[0]
    return path.name[: -len(get_volume_suffix(path))] or "case"


def collect_derived_regions(cases: Iterable[CaseFiles]) -> dict[str, RegionDefinition]:
    """Return the derived regions of a cohort; raise InputError if its rows differ in one."""
    return merge_definitions(*(case.derived_regions for case in cases))


def parse_cohort_table(table: Table) -> list[CaseFiles]:
    """Create a case from each row of a cohort file.

    Args:
        table: It has `image:ROLE`, `region:NAME` and optionally `registration:ROLE` columns, with
            paths relative to its file. The other columns are clinical values.
    """
    path_columns: dict[str, dict[str, list[str]]] = {kind: {} for kind in PATH_COLUMN_KINDS}
    value_columns = {}
    for heading, cells in table.columns.items():
        if kind_and_name := parse_path_heading(heading):
            kind, name = kind_and_name
            # A cohort file written on Windows must work on other systems.
            path_columns[kind][name] = [cell.replace("\\", "/") for cell in cells]
        else:
            value_columns[heading] = table.normalise_decimal_marks(heading)
    if not (path_columns["image"] and path_columns["region"]):
        raise InputError(
            f"{table.source} is not a cohort file; it needs columns such as 'image:CT' and "
            f"'region:GTVp', and has {format_list(table.columns)}."
        )
    return [
        CaseFiles(
            patient,
            _get_row(path_columns["image"], row),
            _get_row(path_columns["region"], row),
            _get_row(value_columns, row),
            base_directory=table.source.parent,
            redact_paths=True,
            registrations=_get_row(path_columns["registration"], row),
        )
        for row, patient in enumerate(table.ids)
    ]


def is_path_cell(cell: str) -> bool:
    """Return whether a cell of an image, region or registration column names a file."""
    keywords = ("", ALIGNED_SOURCE, *NO_REGION_SOURCES)
    return cell.lower() not in keywords and not is_region_definition(cell)


def _is_keyword(source: ImageSource) -> bool:
    return isinstance(source, str) and not is_path_cell(source)


def rebase_cohort_paths(table: Table, directory: Path) -> Table:
    """Return `table` with its image and region paths valid for a file in `directory`."""
    base_directory = table.source.parent
    if base_directory.resolve() == directory.resolve():
        return table

    def rebase_cell(cell: str) -> str:
        if not is_path_cell(cell):
            return cell
        cell = cell.replace("\\", "/")
        is_several = len(split_sources(cell, base_directory)) > 1
        prefix = format_relative_path(base_directory.resolve(), directory)
        return SOURCE_SEPARATOR.join(
            source if Path(source).is_absolute() else f"{prefix}/{source}"
            for source in (cell.split(SOURCE_SEPARATOR) if is_several else [cell])
        )

    columns = {
        heading: list(map(rebase_cell, cells)) if parse_path_heading(heading) else cells
        for heading, cells in table.columns.items()
    }
    return replace(table, columns=columns)


def parse_path_heading(heading: str) -> tuple[str, str] | None:
    """Return one of `PATH_COLUMN_KINDS`, and the name after it, or None for a clinical column."""
    kind, _, name = (word.strip() for word in heading.partition(":"))
    return (kind.lower(), name) if name and kind.lower() in PATH_COLUMN_KINDS else None


def _get_row(columns: dict[str, list[str]], row: int) -> dict[str, str]:
    return {name: cells[row] for name, cells in columns.items()}
