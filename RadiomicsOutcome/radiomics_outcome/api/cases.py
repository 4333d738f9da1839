"""Describing one patient or a cohort."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path

import SimpleITK as sitk

from ..core.errors import InputError
from ..io.cases import CaseFiles, ImageSource, derive_case_id
from ..io.registrations import RegistrationSource, convert_itk_transform
from ..workflows.execution.patient_source import PatientSource
from .arguments import FilePath, TableArgument, create_patient_source


def load_case(
    images: Mapping[str, FilePath | sitk.Image],
    regions: Mapping[str, FilePath | sitk.Image | None],
    clinical: Mapping[str, object] | None = None,
    *,
    registrations: Mapping[str, FilePath | sitk.Transform] | None = None,
    case_id: str | None = None,
) -> CaseFiles:
    """Describe one patient, for `extract_features` and `predict_risk`.

    Files are read when the case is used, since the protocol decides which images and labels are
    needed. Masks are resampled to images in physical coordinates.

    Args:
        images: By name, such as `CT`, `T2` or `PET_week2`: a file, a DICOM directory or a SimpleITK
            image. CT must be in HU and PET in SUV, unless it is DICOM.
        regions: By name, such as `GTVp`: a path, optionally with `#LABEL_OR_NAME`, or a SimpleITK
            mask. None means that the patient has no such region, as GTVn in an N0 patient.
            `GTVp@week2` is the contour of one image or time point, and a text such as
            `ring 5 mm around GTVp` defines a derived region.
        clinical: Clinical values by name. None is a missing value.
        registrations: By image name or time point, its rigid alignment with the first image that
            has none: a DICOM REG file, an ITK transform or its file, or `aligned`.
        case_id: The row's id in results; by default, the first image's file name.

    Returns:
        The case. Relative paths refer to the working directory at the time of this call.
    """
    image_sources = convert_sources(images, "images")
    region_sources = convert_sources(regions, "regions")
    values = {name: "" if value is None else str(value) for name, value in (clinical or {}).items()}
    case_id = case_id or derive_case_id(next(iter(image_sources.values()), ""))
    registration_sources = {
        name: _convert_registration(name, source) for name, source in (registrations or {}).items()
    }
    return CaseFiles(
        case_id,
        image_sources,
        region_sources,
        values,
        Path.cwd(),
        registrations=registration_sources,
    )


def _convert_registration(name: str, source: object) -> RegistrationSource:
    if isinstance(source, sitk.Transform):
        return convert_itk_transform(source, f"registrations['{name}']")
    if not isinstance(source, str | PathLike):
        raise InputError(
            f"registrations['{name}'] must be a path, a SimpleITK transform or 'aligned'; got "
            f"{type(source).__name__}."
        )
    return str(fspath(source))


def convert_sources(sources: object, parameter_name: str) -> dict[str, ImageSource]:
    """Validate the argument `parameter_name`: a dictionary of paths or SimpleITK images."""
    if not isinstance(sources, Mapping):
        raise InputError(
            f"`{parameter_name}` must be a dictionary by name, got {type(sources).__name__}."
        )
    converted: dict[str, ImageSource] = {}
    for name, source in sources.items():
        if isinstance(source, sitk.Image):
            # SimpleITK copies on write, so later edits to the caller's image do not reach the case.
            converted[name] = sitk.Image(source)
        elif isinstance(source, str | PathLike):
            converted[name] = fspath(source)
        elif source is None and parameter_name == "regions":
            converted[name] = "none"
        else:
            raise InputError(
                f"{parameter_name}['{name}'] must be a path or a SimpleITK image, which has a "
                f"geometry; got {type(source).__name__}."
            )
    return converted


def load_cohort(
    cohort: TableArgument,
    *,
    clinical: "TableArgument | None" = None,
    id_column: str | None = None,
    columns: FilePath | None = None,
    rename: Mapping[str, str] | None = None,
    filters: str | Sequence[str] | None = None,
) -> PatientSource:
    """Read a cohort table. Its images are read when the cohort is used.

    Args:
        cohort: A row for each patient, with columns such as `image:CT` and `region:GTVp`. Paths are
            relative to the file or, in a DataFrame, to the working directory.
        clinical: A table of outcomes and clinical values, joined by id.
        id_column: The id column, if it is neither a file's first column nor a DataFrame's index.
        columns: A YAML file of renamed and derived columns, and of filters.
        rename: A column's heading, by its new name.
        filters: Conditions that every row must meet, such as `site == oropharynx`.

    Returns:
        The cohort, for `extract_features`, `predict_risk`, `train_model` and `validate_model`.
    """
    patients = create_patient_source(
        cohort=cohort,
        clinical=clinical,
        id_column=id_column,
        columns=columns,
        rename=rename,
        filters=filters,
    )
    patients.list_cases()
    return patients
