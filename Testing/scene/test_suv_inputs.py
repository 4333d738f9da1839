"""A weight supplied for the SUV, and images that no protocol uses."""

import pytest

import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.ipc.requests import SuvOverrides
from RadiomicsOutcomeLib.presenters import commands


def test_supplied_weight_equals_header_weight(session, logic, tmp_path):
    patient = logic.openPatient(dicom.write_head_and_neck_patient(tmp_path / "a", PatientWeight=84))
    expected = logic.extract(patient["images"], patient["regions"], ["ct", "pet"])["features"]
    directory = dicom.write_head_and_neck_patient(tmp_path / "b", PatientWeight=None)

    patient = logic.openPatient(directory, weightKg=84)
    assert "84 kg (supplied" in patient["conversion"]
    assert (
        logic.extract(patient["images"], patient["regions"], ["ct", "pet"])["features"] == expected
    )

    session.queue_command(
        commands.open_directory(session, str(directory), SuvOverrides(weight_kg=84))
    )
    assert session.wait_until_idle().features["features"] == expected


def test_console_refuses_unused_image_except_modality(logic, tmp_path):
    patient = logic.openPatient(dicom.write_head_and_neck_patient(tmp_path))
    images, regions = patient["images"], patient["regions"]
    assert logic.extract(images, regions, "ct")["features"]
    with pytest.raises(InputError, match="uses the image planning"):
        logic.extract(images | {"planning": images["CT"]}, regions, "ct")
