"""A dose from RTDOSE or volume files, or from the sum of several."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from ...core.errors import InputError, format_count, format_list
from ...features.dose_preparation import require_gray
from ...imaging.dose import DOSE_UNIT, sum_doses
from ...imaging.image import Image
from ..dicom.dose_selection import (
    DoseFile,
    FractionGroup,
    find_plan_file,
    read_fraction_groups,
    select_dose_files,
)
from ..dicom.rtdose import read_rtdose
from .volumes import image_from_volume, is_dicom_source, read_volume

_GRAY_PER_UNIT = {"gy": 1.0, "cgy": 0.01}


@dataclass(frozen=True)
class _DoseOptions:
    """The text after a path's `#`. A `fraction_count` or `gray_per_unit` of 0 is not stated."""

    selector: str | None = None
    fraction_count: int = 0
    gray_per_unit: float = 0


@dataclass(frozen=True)
class _SelectedFile:
    """An RTDOSE file with the path and the options of the source that selected it."""

    file: DoseFile
    source_path: Path
    options: _DoseOptions


def read_dose(sources: Sequence[tuple[Path, str | None]], role: str = "DOSE") -> Image:
    """Read the sum of one or more doses.

    Args:
        sources: The path of each RTDOSE file, DICOM directory or volume file, and the text after
            its `#`: the keys of a directory's doses, `fractions=N` and, for a volume, `unit=cGy`.
        role: The image's name, for error messages.

    Raises:
        InputError: A source is no absolute dose, or the sum would count a plan or a beam twice.
    """
    doses, selected_files = [], []
    for path, choice in sources:
        options = _parse_options(choice)
        if not is_dicom_source(path):
            doses.append(_read_volume_dose(path, options))
            if len(sources) > 1:
                require_gray(role, doses[-1])
        elif options.gray_per_unit:
            raise InputError(f"{path} is DICOM, which states its own unit; remove '#unit='.")
        else:
            files = select_dose_files(path, options.selector)
            selected_files += [_SelectedFile(file, path, options) for file in files]
    doses += _read_plan_doses(selected_files)
    total = sum_doses(doses, is_concurrent=False)
    conversion = " + ".join(dose.metadata.conversion or "a volume file" for dose in doses)
    return replace(total, metadata=replace(total.metadata, conversion=f"Dose from {conversion}."))


def list_dose_dependencies(path: Path, choice: str | None) -> list[Path]:
    """List the RTDOSE and RTPLAN files that `read_dose` reads for one DICOM source."""
    files = select_dose_files(path, _parse_options(choice).selector)
    paths = {file.path for file in files} | {find_plan_file(file, path) for file in files}
    return sorted(map(Path, filter(None, paths)))


def _parse_options(choice: str | None) -> _DoseOptions:
    options = _DoseOptions()
    for term in filter(None, map(str.strip, (choice or "").split("#"))):
        key, separator, value = (text.strip().lower() for text in term.partition("="))
        if not separator and options.selector is None:
            options = replace(options, selector=term)
        elif key == "fractions" and re.fullmatch(r"[1-9]\d{0,2}", value):
            options = replace(options, fraction_count=int(value))
        elif key == "unit" and value in _GRAY_PER_UNIT:
            options = replace(options, gray_per_unit=_GRAY_PER_UNIT[value])
        else:
            raise InputError(
                f"'#{term}' is not an option of a dose; write #fractions=N with N from 1 to 999, "
                "#unit=Gy or #unit=cGy."
            )
    return options


def _read_volume_dose(path: Path, options: _DoseOptions) -> Image:
    if options.selector is not None:
        raise InputError(f"{path} is one dose, with none to choose; remove '#{options.selector}'.")
    dose = image_from_volume(read_volume(path), str(path))
    if options.gray_per_unit:
        voxels = (dose.voxels * np.float64(options.gray_per_unit)).astype(np.float32)
        dose = replace(dose, voxels=voxels, unit=DOSE_UNIT)
    return replace(dose, metadata=replace(dose.metadata, fraction_counts=(options.fraction_count,)))


def _read_plan_doses(selected_files: Sequence[_SelectedFile]) -> Iterator[Image]:
    """Yield a dose for each set of files that are delivered in the same fractions."""
    for first, second in combinations((selected.file for selected in selected_files), 2):
        if first.overlaps(second):
            raise InputError(
                f"Two RTDOSE files ({first.summation_type} and {second.summation_type}) hold the "
                "same plan or beam, so their sum would count it twice; give only one of them."
            )
    concurrent_files = defaultdict(list)
    for selected in selected_files:
        fraction_groups = frozenset(scope[:2] for scope in selected.file.scopes)
        concurrent_files[fraction_groups or selected.file.path].append(selected)
    all_files = [selected.file for selected in selected_files]
    for group in concurrent_files.values():
        yield _read_concurrent_doses(group, all_files)


def _read_concurrent_doses(group: Sequence[_SelectedFile], all_files: Sequence[DoseFile]) -> Image:
    files = [selected.file for selected in group]
    if len({file.is_session for file in files}) > 1:
        raise InputError(
            "The RTDOSE files of one plan mix the doses of one session and of all fractions; "
            "export all beams in the same way."
        )
    plan_file = find_plan_file(files[0], group[0].source_path)
    fraction_groups = read_fraction_groups(plan_file) if plan_file else []
    notes = list(_iter_scope_notes(group[0], all_files, fraction_groups))
    dose = sum_doses([read_rtdose(file.path) for file in files], is_concurrent=True)
    metadata = replace(
        dose.metadata,
        conversion=format_count(len(files), f"RTDOSE {files[0].summation_type} file"),
        notes=(*dose.metadata.notes, *notes),
        fraction_counts=_get_fraction_counts(group, fraction_groups),
    )
    return replace(dose, metadata=metadata)


def _get_fraction_counts(
    group: Sequence[_SelectedFile], fraction_groups: Sequence[FractionGroup]
) -> tuple[int, ...]:
    """Return a count for each plan or fraction group that the dose of `group` comprises."""
    stated_counts = sorted({selected.options.fraction_count for selected in group} - {0})
    if len(stated_counts) > 1:
        raise InputError(
            f"The beams of one plan are given different fractions ({format_list(stated_counts)}); "
            "give them one number."
        )
    file = group[0].file
    if stated_counts or file.is_session:
        return tuple(stated_counts or [1])
    if file.summation_type == "MULTI_PLAN":
        return (0,) * max(len(file.plan_uids), 2)
    numbers = {scope[1] for scope in file.scopes if len(scope) > 1}
    counts = [
        item.fraction_count for item in fraction_groups if item.number in numbers or not numbers
    ]
    return tuple(counts or [0])


def _iter_scope_notes(
    selected: _SelectedFile, all_files: Sequence[DoseFile], fraction_groups: Sequence[FractionGroup]
) -> Iterator[str]:
    """Yield a note if the selected files may be less than the whole dose of their plan.

    Raises:
        InputError: A directory lacks the dose of a beam that its RTPLAN lists.
    """
    file = selected.file
    if file.is_session or file.summation_type == "RECORD":
        yield f"is of type {file.summation_type}, and so is not the dose of a whole treatment."
    scopes = {scope for other in all_files for scope in other.scopes if scope[0] in file.plan_uids}
    missing_beams = sorted(
        beam_number
        for plan_uid in file.plan_uids
        for group in fraction_groups
        for beam_number in group.beam_numbers
        if scopes.isdisjoint((plan_uid, group.number, beam_number)[:length] for length in (1, 2, 3))
    )
    if missing_beams and selected.source_path.is_dir():
        raise InputError(
            f"The directory lacks the dose of beam {format_list(missing_beams)} of its plan; "
            "export the whole plan's dose, or name the files to add."
        )
    if missing_beams:
        yield f"lacks the dose of beam {format_list(missing_beams)} of its plan."
    elif not fraction_groups and file.summation_type.startswith(("BEAM", "BRACHY")):
        yield (
            f"holds the dose of {format_count(len(scopes) or 1, 'beam')}, and no RTPLAN shows that "
            "the plan has no other; check that the export is complete."
        )
