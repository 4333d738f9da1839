"""The DICOM series that volume nodes were read from.

A path may name the patient, and scenes are shared. A node therefore stores only a random key, and
the path is known until Slicer exits.
"""

from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

import slicer

from radiomics_outcome.io.paths import is_dicom
from radiomics_outcome.ipc.dicom_export import DicomSource

from .geometry import Node

INSTANCE_UIDS_ATTRIBUTE = "DICOM.instanceUIDs"
_KEY_ATTRIBUTE = "RadiomicsOutcome.DicomSource"

_sources_by_key: dict[str, DicomSource] = {}


def record_dicom_source(volume: Node, source: DicomSource) -> None:
    """Record that `volume` was read from `source`. An empty `source` is not DICOM."""
    if source:
        key = uuid4().hex
        volume.SetAttribute(_KEY_ATTRIBUTE, key)
        _sources_by_key[key] = source


def list_database_files(volume: Node) -> list[str]:
    """Return the files of a volume from the DICOM module, or none if its database lacks any."""
    instance_uids = (volume.GetAttribute(INSTANCE_UIDS_ATTRIBUTE) or "").split()
    if not (instance_uids and slicer.dicomDatabase.isOpen):
        return []
    paths = [slicer.dicomDatabase.fileForInstance(uid) for uid in instance_uids]
    return paths if all(paths) else []


def find_dicom_source(volume: Node) -> DicomSource:
    """Return the series of `volume`, or an empty value if it is unknown."""
    if source := _sources_by_key.get(volume.GetAttribute(_KEY_ATTRIBUTE)):
        return source
    if files := list_database_files(volume):
        return files
    storage = volume.GetStorageNode()
    file_name = storage and storage.GetFileName()
    return (
        file_name if file_name and Path(file_name).is_file() and is_dicom(Path(file_name)) else ""
    )


def is_source_missing(volume: Node) -> bool:
    """Return whether `volume` came from DICOM whose location is unknown, as in a reopened scene."""
    attributes = map(volume.GetAttribute, (_KEY_ATTRIBUTE, INSTANCE_UIDS_ATTRIBUTE))
    return any(attributes) and not find_dicom_source(volume)


def collect_dicom_sources(
    volumes: Mapping[str, Node], directory: str | None = None
) -> dict[str, DicomSource]:
    """Return the series of each of `volumes` that has one, by role.

    Args:
        volumes: Volume nodes by role.
        directory: Holds the series of the volumes whose own is unknown.
    """
    sources = {role: find_dicom_source(volume) or directory for role, volume in volumes.items()}
    return {role: source for role, source in sources.items() if source}
