"""The console's methods that load a patient's files into the scene."""

from collections.abc import Mapping
from os import fspath
from typing import Any, TypedDict

import slicer

from radiomics_outcome.ipc.requests import ConvertToSuvRequest, ImportDirectoryRequest, SuvOverrides

from ..scene.dicom_pet import add_suv_volume, list_pet_files
from ..scene.geometry import Node
from ..scene.imported_patient import add_patient_nodes
from ..scene.volumes import get_acquisition_record
from ..worker_client import WorkerClient
from .arguments import PathArgument
from .connection import call_worker


class OpenPatientResult(TypedDict):
    """A patient's new nodes. `conversion` states the inputs to the SUV; `remarks` are warnings."""

    images: dict[str, Node]
    regions: dict[str, tuple[Any, ...]]
    conversion: str
    remarks: list[str]


class ImportMethods:
    """Methods that read DICOM or volume files in the worker, and add nodes to the scene."""

    def __init__(self, worker: WorkerClient) -> None:
        self._worker = worker

    def openPatient(
        self,
        folder: PathArgument,
        names: Mapping[str, str] | None = None,
        weightKg: float | None = None,
        doseMBq: float | None = None,
    ) -> OpenPatientResult:
        """Load a patient's directory into the scene.

        Args:
            folder: A DICOM export, or a directory of volume files.
            names: Structure name patterns by region.
            weightKg: The patient's weight for the SUV, in place of the PET header's.
            doseMBq: The injected activity for the SUV, in place of the PET header's.

        Returns:
            `images` and `regions` as `extract` and `predict` take them, `conversion` and `remarks`.
        """
        request = ImportDirectoryRequest(
            fspath(folder), dict(names or {}), SuvOverrides(weightKg, doseMBq)
        )
        reply = call_worker(self._worker, request)
        nodes = add_patient_nodes(slicer.mrmlScene, reply)
        pet = nodes.images.get("PET")
        return {
            "images": nodes.images,
            "regions": {
                name: (node, *segment_ids) for name, (node, segment_ids) in nodes.regions.items()
            },
            "conversion": get_acquisition_record(pet).get("conversion", "") if pet else "",
            "remarks": reply["warnings"],
        }

    def convertToSUV(
        self, volume: Node, weightKg: float | None = None, doseMBq: float | None = None
    ) -> Node:
        """Convert a PET from Slicer's DICOM module to body-weight SUV.

        Args:
            volume: The PET's volume node.
            weightKg: The patient's weight, in place of the header's.
            doseMBq: The injected activity, in place of the header's.

        Returns:
            A new volume node.
        """
        request = ConvertToSuvRequest(list_pet_files(volume), SuvOverrides(weightKg, doseMBq))
        return add_suv_volume(volume, call_worker(self._worker, request))
