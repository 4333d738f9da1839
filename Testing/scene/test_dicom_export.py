"""DICOM export of volumes in a scene, which may have changed since they were loaded."""

import zipfile

import numpy as np
import pydicom
import pytest
import slicer

import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from RadiomicsOutcomeLib.presenters import commands, dicom_export
from RadiomicsOutcomeLib.scene import dicom_sources
from RadiomicsOutcomeLib.scene.volumes import add_volume, get_volume_array


@pytest.fixture
def directory(session, tmp_path):
    directory = dicom.write_head_and_neck_patient(tmp_path / "Quillfeather")
    session.queue_command(commands.open_directory(session, str(directory)))
    session.wait_until_idle()
    return directory


def export_from_panel(session, path, *arguments):
    session.queue_command(dicom_export.export_dicom(session, str(path), *arguments))
    session.wait_until_idle()
    return session.error_message or session.confirmation


def read_frames(path):
    seg = pydicom.dcmread(path)
    groups = seg.PerFrameFunctionalGroupsSequence
    return seg.PixelData, [group.PlanePositionSequence[0].ImagePositionPatient for group in groups]


def test_transformed_patient_is_exported_in_series_coordinates(session, directory, scene, tmp_path):
    assert "patient's name" in export_from_panel(session, tmp_path / "a.dcm", "seg")
    seg = pydicom.dcmread(tmp_path / "a.dcm")
    assert 3 * seg.pixel_array.sum() == dicom.PRIMARY_VOLUME_MM3 + dicom.NODE_VOLUME_MM3
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    matrix = np.array([[0.8, -0.6, 0, 31], [0.6, 0.8, 0, -7], [0, 0, 1, 3], [0, 0, 0, 1]])
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    for name in ("CT", "PET", "GTVp"):
        session.patient.get_node(name).SetAndObserveTransformNodeID(transform.GetID())
    session.patient.get_node("CT").HardenTransform()
    assert "was transformed" in export_from_panel(session, tmp_path / "b.dcm", "seg")
    assert read_frames(tmp_path / "b.dcm") == read_frames(tmp_path / "a.dcm")
    assert "report.PET.seg.dcm" in export_from_panel(session, tmp_path / "report.dcm", "sr")
    assert read_frames(tmp_path / "report.CT.seg.dcm") == read_frames(tmp_path / "a.dcm")


def test_changed_or_foreign_volume_is_refused(session, directory, logic, scene, tmp_path):
    ct, path = session.patient.get_node("CT"), tmp_path / "a.dcm"
    region = session.patient.get_node("GTVp"), *session.patient.get_segment_ids("GTVp")
    voxels, affine = get_volume_array(ct)
    cropped = add_volume(scene, "cropped", voxels[:15, :50], affine)
    with pytest.raises(InputError, match="did not come from DICOM"):
        logic.exportDICOM(cropped, region, path)
    logic.exportDICOM(cropped, region, path, dicomDirectory=directory)
    assert 3 * pydicom.dcmread(path).pixel_array.sum() == dicom.PRIMARY_VOLUME_MM3
    voxels[0, 0, 0] += 1
    with pytest.raises(InputError, match="was edited"):
        logic.exportDICOM(ct, region, path, "rtstruct")


def test_scene_stores_no_path(session, directory, logic, scene, tmp_path, monkeypatch):
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    with zipfile.ZipFile(tmp_path / "scene.mrb") as archive:
        (name,) = [name for name in archive.namelist() if name.endswith(".mrml")]
        assert directory.name not in archive.read(name).decode()
    monkeypatch.setattr(dicom_sources, "_sources_by_key", {})
    assert dicom_export.needs_directory(session, "CT")
    with pytest.raises(InputError, match="give `dicomDirectory`"):
        logic.exportDICOM(session.patient.get_node("CT"), None, tmp_path / "a.dcm")
    message = export_from_panel(session, tmp_path / "a.dcm", "rtstruct", "PET", str(directory))
    assert message.startswith("Saved a.dcm.")
