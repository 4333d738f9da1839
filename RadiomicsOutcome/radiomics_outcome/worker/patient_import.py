"""Handlers of the requests that read or simulate a patient for Slicer's scene."""

from pathlib import Path

from ..io.dicom.pet_overrides import PetOverrides
from ..ipc.replies import ImportedPatientReply, SamplePatientReply, SerialisedScan
from ..ipc.requests import (
    ConvertToSuvRequest,
    ImportDirectoryRequest,
    SamplePatientRequest,
    SuvOverrides,
)
from ..workflows.discovery.patient_import import import_patient_directory
from .serialisation import serialise_imported_patient, serialise_outline, serialise_scan


def simulate_sample_patient(request: SamplePatientRequest) -> SamplePatientReply:
    """Simulate the sample patient, who is the same on every call."""
    from ..imaging.chest_phantom import simulate_chest_patient
    from ..imaging.phantom import SAMPLE_SEED, simulate_patient

    case = simulate_chest_patient() if request.is_chest else simulate_patient(SAMPLE_SEED).case
    return {
        "images": {
            role: {"voxels": image.voxels, "affine": image.grid.affine}
            for role, image in case.images.items()
        },
        "regions": {
            name: serialise_outline(region) for name, region in case.regions.items() if region
        },
    }


def import_directory(request: ImportDirectoryRequest) -> ImportedPatientReply:
    """Read the images and structures in one patient's directory."""
    overrides = _to_pet_overrides(request.suv_overrides)
    patient = import_patient_directory(Path(request.directory), request.structure_names, overrides)
    return serialise_imported_patient(patient)


def convert_to_suv(request: ConvertToSuvRequest) -> SerialisedScan:
    """Read a PET series as body-weight SUV."""
    from ..io.dicom.images import read_series
    from ..io.dicom.volume_selection import read_series_headers

    series = read_series_headers(list(map(Path, request.dicom_paths)), "PET")
    return serialise_scan(read_series(series, _to_pet_overrides(request.suv_overrides)))


def _to_pet_overrides(overrides: SuvOverrides) -> PetOverrides:
    return PetOverrides(overrides.weight_kg, overrides.dose_mbq)
