"""Grouping of series by patient, including exports whose identifiers an anonymiser made equal."""

from collections import defaultdict
from collections.abc import Iterable
from os.path import commonpath
from pathlib import Path

from ..identifiers import split_normalised_words
from .series import STRUCTURE_MODALITIES, DicomSeries
from .series_listing import merge_series

# The series of one row of a cohort file.
PatientSeries = list[DicomSeries]

# A PatientID with more names or birth dates than this was written by an anonymiser.
_MAX_IDENTITIES_PER_ID = 3


def group_series_by_person(all_series: Iterable[DicomSeries]) -> list[list[DicomSeries]]:
    """Group series by patient id, name and birth date.

    All three are compared, since an anonymiser may give every patient the same value of any one.
    """
    series_by_name: dict[tuple[str, ...], list[DicomSeries]] = defaultdict(list)
    for series in all_series:
        name_words = sorted(split_normalised_words(series.patient_name))
        series_by_name[series.patient_id, *name_words].append(series)
    series_by_person: dict[object, list[DicomSeries]] = defaultdict(list)
    for name_key, group in series_by_name.items():
        has_several_dates = len({series.birth_date for series in group} - {""}) > 1
        for series in group:
            birth_date = series.birth_date if has_several_dates else ""
            series_by_person[name_key, birth_date].append(series)
    _attach_structure_sets(series_by_person)
    return list(series_by_person.values())


def group_series_by_patient(fragments: Iterable[DicomSeries]) -> list[list[PatientSeries]]:
    """Group series into the rows of a cohort file.

    Args:
        fragments: The series of single directories, from `read_directory_headers`.

    Returns:
        Lists of rows. The rows of one list may be the same person, by their headers.
    """
    identities_by_id = defaultdict(list)
    for person_fragments in group_series_by_person(fragments):
        rows = [merge_series(group) for group in _split_by_directory(person_fragments)]
        identities_by_id[person_fragments[0].patient_id].append(rows)
    row_groups = []
    for patient_id, identities in identities_by_id.items():
        if patient_id and len(identities) <= _MAX_IDENTITIES_PER_ID:
            row_groups.append([row for rows in identities for row in rows])
        else:
            row_groups += identities
    return row_groups


def _attach_structure_sets(series_by_person: dict[object, list[DicomSeries]]) -> None:
    """Merge each person without images into the one with the same patient id and study.

    A planning system may change the spelling of the name, but keeps the id and the study UID.
    """
    people_by_study = defaultdict(set)
    for person, group in series_by_person.items():
        for series in group:
            if series.role and series.study_uid:
                people_by_study[series.patient_id, series.study_uid].add(person)
    for person, group in list(series_by_person.items()):
        owners = {
            owner
            for series in group
            for owner in people_by_study[series.patient_id, series.study_uid]
        }
        if len(owners) == 1 and not any(series.role for series in group):
            series_by_person[owners.pop()] += series_by_person.pop(person)


def _split_by_directory(fragments: list[DicomSeries]) -> list[list[DicomSeries]]:
    """Separate the subdirectories that each hold images and structures of a different study.

    After anonymisation, different patients may have identical headers.
    """
    depth = len(Path(commonpath([fragment.directories[0] for fragment in fragments])).parts)
    by_subdirectory = defaultdict(list)
    for fragment in fragments:
        by_subdirectory[fragment.directories[0].parts[depth : depth + 1]].append(fragment)
    if len(by_subdirectory) == 1:
        return [fragments]
    groups = [
        group for subtree in by_subdirectory.values() for group in _split_by_directory(subtree)
    ]
    # The CT and the PET of one study may each have a directory with structures.
    studies = {
        min(fragment.study_uid for fragment in group) or id(group)
        for group in groups
        if _has_images_and_structures(group)
    }
    return groups if len(studies) > 1 else [fragments]


def _has_images_and_structures(group: list[DicomSeries]) -> bool:
    has_structures = any(series.modality in STRUCTURE_MODALITIES for series in group)
    return has_structures and any(series.role for series in group)
