"""Grouping of volume files into patients by name: HECKTOR, nnU-Net and ad hoc layouts."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from os.path import commonpath
from pathlib import Path
from unicodedata import normalize

from ...core import limits
from ...core.errors import InputError
from ...core.structure_names import (
    infer_image_role,
    infer_region,
    is_dose_name,
    is_possible_node_name,
    is_tumour_name,
)
from ..files import read_json
from ..images.regions import BOX_SUFFIX, list_labels, list_structures
from ..images.volumes import get_volume_suffix, read_header
from .scan_results import (
    DiscoveredImage,
    DiscoveredPatient,
    DiscoveredStructure,
    to_discovered_structures,
)

UNKNOWN_ROLE = "unknown"
_IMAGE_WORDS = r"images?(tr|ts)?|imgs?|scans?|volumes?"
_MASK_WORDS = r"(masks?|labels?(tr|ts)?|labelmaps?|segs?|segmentations?|rois?|structures|contours)"
_FORMAT_WORDS = r"nifti|nii|nrrd|data|dicom|dcm|rt|rs|rtss|rtstruct"
_HECKTOR_LABELS = {1: "GTVp", 2: "GTVn"}


@dataclass(frozen=True)
class _NnUnetDataset:
    """The channel and label names in an nnU-Net `dataset.json`."""

    channels: dict[int, str] = field(default_factory=dict)
    labels: dict[int, str] = field(default_factory=dict)


@dataclass(eq=False)
class PatientFiles:
    """The volume files of one patient.

    Attributes:
        name: The patient's part of the file names, or else the directory's name.
        directory: The patient's directory, without components such as `images` or `masks`.
        images: The role and the path of each image.
        masks: Each mask's file name without the patient's part, and its path.
        labels: The names of a label map's labels.
    """

    name: str
    directory: Path
    images: list[tuple[str, Path]] = field(default_factory=list)
    masks: list[tuple[str, Path]] = field(default_factory=list)
    labels: dict[int, str] = field(default_factory=dict)


def is_volume_or_box(name: str) -> bool:
    """Return whether `name` is that of a NIfTI, NRRD, MetaImage or Markups ROI file."""
    return bool(get_volume_suffix(Path(name))) or name.lower().endswith(BOX_SUFFIX)


def _get_stem(path: Path) -> str:
    """Return the name without suffixes, in NFC: macOS's decomposed accents would split words."""
    stem = path.name[: -len(get_volume_suffix(path) or BOX_SUFFIX)].removesuffix(".seg")
    return normalize("NFC", stem)


def _find_words(text: str) -> list[re.Match[str]]:
    return list(re.finditer(r"[^\W_]+", text))


def _has_only_generic_words(text: str, pattern: str) -> bool:
    """Return whether every word of `text` matches `pattern` or names a modality."""
    return all(
        re.fullmatch(pattern, word[0].lower()) or infer_image_role(word[0])
        for word in _find_words(text)
    )


def _get_patient_directory(root: Path, directory: Path) -> Path:
    """Return `directory` without the components that only name a file type or a modality."""
    pattern = f"{_IMAGE_WORDS}|{_MASK_WORDS}|{_FORMAT_WORDS}"
    components = directory.relative_to(root).parts
    return root.joinpath(
        *(component for component in components if not _has_only_generic_words(component, pattern))
    )


def _read_nnunet_dataset(directory: Path) -> _NnUnetDataset:
    if not (path := directory / "dataset.json").is_file():
        return _NnUnetDataset()
    document = read_json(path, limits.MAX_TABLE_BYTES)
    try:
        channels = document.get("channel_names") or document.get("modality") or {}
        # Version 1 has numbers as keys, and version 2 names; a list is a union of other labels.
        pairs = [
            (key, value) if key.isdecimal() and not str(value).isdecimal() else (value, key)
            for key, value in document.get("labels", {}).items()
            if not isinstance(value, list)
        ]
        return _NnUnetDataset(
            {int(number): str(name) for number, name in channels.items()},
            {int(number): str(name) for number, name in pairs if int(number) and name != "ignore"},
        )
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"{path} is not nnU-Net's list of channels and labels; correct it."
        ) from None


def _infer_role(words: Sequence[str], directory_name: str) -> str | None:
    """A modality outranks `T1`, which is also a stage or a visit. Two give `UNKNOWN_ROLE`."""
    # What precedes the patient's number may be the name of the data set.
    trailing_words = list(takewhile(lambda word: not word.isdecimal(), reversed(words)))
    for include_mr_sequences in (False, True):
        for candidates in (trailing_words, words, [directory_name]):
            if roles := {
                role
                for word in candidates
                if (role := infer_image_role(word, include_mr_sequences))
            }:
                return roles.pop() if len(roles) == 1 else UNKNOWN_ROLE
    return None


def _find_patient_prefix(stem: str, directory_name: str, stems: set[str]) -> int | None:
    """Return the offset of a `pt` that means patient, as in `pt_001_image`.

    If there is also a `ct_001_image`, it means PET, and the result is None.
    """
    if not (match := re.match(r"(?i)(?:\D*[\W_])?(pt)[\W_]+\d", stem)):
        return None
    before, after = stem[: match.start(1)], stem[match.end(1) :]
    words = [word[0] for word in _find_words(f"{directory_name} {before} {after}")]
    is_bare_modality = match[1] == "PT" and not any(
        _has_only_generic_words(word, _IMAGE_WORDS) for word in words
    )
    has_other_modality = any(f"{before}{role}{after}".lower() in stems for role in ("ct", "mr"))
    return None if is_bare_modality or has_other_modality else match.start(1)


def _parse_image_name(
    path: Path, directory_names: Sequence[str], dataset: _NnUnetDataset, stems: set[str]
) -> tuple[str, str] | None:
    """Return an image's role and the part of its name that may be the patient's; None for a mask."""
    stem = _get_stem(path)
    if path.parent.name.startswith("imagesT") and (match := re.fullmatch(r"(.+)_(000\d)", stem)):
        channel = dataset.channels.get(int(match[2]), f"channel {int(match[2])}")
        channel_role = infer_image_role(channel, include_mr_sequences=False)
        return channel_role or re.sub(r"\W+", " ", channel), match[1]
    word_matches = _find_words(stem)
    words = [word[0] for word in word_matches]
    directory_name = "".join(directory_names[-1:])
    prefix_offset = _find_patient_prefix(stem, directory_name, stems)
    role_candidates = [word for word in word_matches if word.start() != prefix_offset]
    image_words = [
        word
        for word in role_candidates
        if infer_image_role(word[0]) or re.fullmatch(_IMAGE_WORDS, word[0].lower())
    ]
    # A data set may be called 'Tumor', so such a word only counts after the modality.
    remainder = stem[image_words[0].end() :] if image_words else stem
    has_mask_word = any(
        re.fullmatch(_MASK_WORDS, word.lower()) for word in (*words, directory_name)
    )
    if (
        has_mask_word
        or re.search(r"(?i)gtv|[cp]tv", stem)
        or is_tumour_name(remainder)
        or not get_volume_suffix(path)
    ):
        return None
    role = _infer_role([word[0] for word in role_candidates], directory_name)
    if is_dose_name(stem):
        role = "DOSE"
        image_words = [word for word in role_candidates if is_dose_name(word[0])]
    is_numbered = prefix_offset is not None and words[-1].isdecimal()
    if not (
        role or image_words or is_numbered or re.fullmatch(_IMAGE_WORDS, directory_name.lower())
    ):
        return None
    if len(dataset.channels) == 1:
        role = role or infer_image_role(dataset.channels[0])
    patient_name = stem
    for word in reversed(image_words):
        patient_name = patient_name[: word.start()].rstrip("_-. ") + patient_name[word.end() :]
    return role or UNKNOWN_ROLE, patient_name.strip("_-. ")


def group_files_by_patient(root: Path, paths: Sequence[Path]) -> list[PatientFiles]:
    """Group volume and box files into patients by their file and directory names.

    Args:
        root: The scanned directory.
        paths: The files under it.

    Returns:
        The groups. Masks that belong to no image form a group named after their directory.
    """
    read_dataset = cache(_read_nnunet_dataset)
    images = []
    masks_by_directory = defaultdict(list)
    stems = {_get_stem(path).lower() for path in paths}
    for path in paths:
        dataset = read_dataset(path.parent.parent) if path.parent != root else _NnUnetDataset()
        directory = _get_patient_directory(root, path.parent)
        if image := _parse_image_name(path, path.parent.relative_to(root).parts, dataset, stems):
            images.append((directory, *image, path, dataset))
        else:
            masks_by_directory[directory].append(path)
    patients: dict[tuple[Path, str], PatientFiles] = {}
    mask_patient_names = {
        directory: {name for path in mask_paths for name, _ in _split_mask_name(path)}
        for directory, mask_paths in masks_by_directory.items()
    }
    for directory, role, name, path, dataset in images:
        # In a patient's directory, 'planning_CT' and 'fdg_PET' are not two patients.
        is_patient_name = re.search(r"\d", name) or name in mask_patient_names.get(directory, ())
        if not is_patient_name and directory != root:
            name = ""
        patient = patients.setdefault(
            (directory, name), PatientFiles(name or directory.name, directory)
        )
        patient.images.append((role, path))
        is_hecktor = re.search(r"__(CT|PT)$", _get_stem(path))
        patient.labels = dataset.labels or (_HECKTOR_LABELS if is_hecktor else patient.labels)
    for directory, mask_paths in masks_by_directory.items():
        for path in mask_paths:
            splits = (pair for pair in _split_mask_name(path) if (directory, pair[0]) in patients)
            name, mask_name = next(splits, ("", _get_stem(path)))
            patient = patients.setdefault(
                (directory, name), PatientFiles(directory.name, directory)
            )
            patient.masks.append((mask_name, path))
    return list(patients.values())


def _split_mask_name(path: Path) -> list[tuple[str, str]]:
    """List every split into a patient name and a mask name: patient as prefix, then as suffix."""
    stem = _get_stem(path)
    words = _find_words(stem)
    splits = [(stem[: word.end()], stem[word.end() :]) for word in reversed(words)]
    # In '1_GTVn_12' the patient is named before the structure, and 12 only counts the nodes.
    mask_words = [word for word in words if _is_mask_word(word[0])]
    leading_words = [
        word[0] for word in words if mask_words and word.start() < mask_words[0].start()
    ]
    if not any(re.search(r"\d", word) and not infer_image_role(word) for word in leading_words):
        splits += [(stem[word.start() :], stem[: word.start()]) for word in words[1:]]
    return [(patient_name, mask_name.strip("_-. ")) for patient_name, mask_name in splits]


def _is_mask_word(word: str) -> bool:
    return (
        bool(re.fullmatch(_MASK_WORDS, word.lower()))
        or is_tumour_name(word)
        or is_possible_node_name(word)
    )


def match_dicom_patients(
    root: Path, groups: Sequence[PatientFiles], dicom_directories: Sequence[list[Path]]
) -> list[int | None]:
    """Find the DICOM patient that each group of volume files belongs to.

    A group matches if it is inside a directory that holds only that patient's DICOM. So does a
    group of masks in a directory with no other patient under it.

    Args:
        root: The scanned directory.
        groups: The result of `group_files_by_patient`.
        dicom_directories: The directories of each DICOM patient.

    Returns:
        For each group, an index into `dicom_directories`, or None if it is a separate patient.
    """
    patient_directories = [
        {_get_patient_directory(root, directory) for directory in directories}
        for directories in dicom_directories
    ]
    patient_roots = [Path(commonpath(list(directories))) for directories in patient_directories]
    dicom_roots = [Path(commonpath(directories)) for directories in dicom_directories]
    # None stands for any patient without DICOM.
    patients_under: dict[Path, set[int | None]] = defaultdict(set)
    for patient_index, directories in enumerate(patient_directories):
        for directory in directories:
            for ancestor in (directory, *directory.parents):
                patients_under[ancestor].add(patient_index)
    patient_by_root = {
        directory: index
        for index, directory in enumerate(patient_roots)
        if patients_under[directory] == {index}
    }

    def find_enclosing_patient(group: PatientFiles) -> int | None:
        ancestors = (group.directory, *group.directory.parents)
        index = next((patient_by_root[path] for path in ancestors if path in patient_by_root), None)
        if (
            index is None
            or not group.images
            or group.images[0][1].is_relative_to(dicom_roots[index])
        ):
            return index
        patient_root = patient_roots[index]
        return index if (group.directory, group.name) == (patient_root, patient_root.name) else None

    matches = [find_enclosing_patient(group) for group in groups]
    # Several groups with an image are separate patients, wherever they are.
    image_group_counts = Counter(match for match, group in zip(matches, groups) if group.images)
    matches = [match if image_group_counts[match] < 2 else None for match in matches]
    for match, group in zip(matches, groups):
        if group.images and match is None:
            for ancestor in (group.directory, *group.directory.parents):
                patients_under[ancestor].add(None)
    for index, group in enumerate(groups):
        if (
            matches[index] is None
            and not group.images
            and len(patients_under[group.directory]) == 1
        ):
            (matches[index],) = patients_under[group.directory]
    return matches


def inspect_patient_files(files: PatientFiles, name_labels_by_number: bool) -> DiscoveredPatient:
    """List a patient's images and structures. Only a label map's voxels are read; else headers.

    Args:
        files: The patient's files.
        name_labels_by_number: Whether a label map's structures are named by their label values.
    """
    patient = DiscoveredPatient(files.name, files.directory, has_declared_labels=bool(files.labels))
    for role, path in files.images:
        try:
            image = DiscoveredImage(role, path, voxel_mm=read_header(path)[0].voxel_size_text)
        except InputError as error:
            message = str(error).replace(str(path), f"the {role} file")
            image = DiscoveredImage(role, path, error_message=message[0].upper() + message[1:])
        patient.images.append(image)
    for name, path in files.masks:
        try:
            patient.structures += _list_mask_structures(
                name, path, files.labels, name_labels_by_number
            )
        except InputError:
            patient.warnings.append("A mask's file cannot be read.")
    return patient


def _list_mask_structures(
    name: str, path: Path, labels: dict[int, str], name_labels_by_number: bool
) -> list[DiscoveredStructure]:
    if len(structures := list_structures(path)) > 1:
        return to_discovered_structures(structures)
    is_unnamed = _has_only_generic_words(name, _MASK_WORDS)
    if is_unnamed and get_volume_suffix(path) and (labels or name_labels_by_number):
        label_names = {
            label: str(label) if name_labels_by_number else labels.get(label, str(label))
            for label in list_labels(path)
        }
        return [
            DiscoveredStructure(label_name, label_name, path, str(label), len(labels) == 1)
            for label, label_name in label_names.items()
        ]
    # Converters put 'mask' before the structure's name.
    stripped_name = re.sub(rf"(?i)^{_MASK_WORDS}[\W_]+|[\W_]+{_MASK_WORDS}$", "", name)
    if not is_unnamed or infer_region(stripped_name):
        name = stripped_name
    return [DiscoveredStructure(name, name or "the mask", path, is_unnamed=is_unnamed)]
