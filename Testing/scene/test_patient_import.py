"""Importing DICOM exports and cohort files, in the panel and the console."""

import json
from pathlib import Path

import numpy as np
import pytest
import slicer

import scene_nodes
import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.images.volumes import write_volume
from RadiomicsOutcomeLib.presenters import commands, formatting
from RadiomicsOutcomeLib.presenters.cohort import CohortPresenter
from RadiomicsOutcomeLib.presenters.region_sources import list_region_sources
from RadiomicsOutcomeLib.scene.segments import get_segment_names
from support import make_texture, read_rows, write_table

VOLUME = "original_shape_VoxelVolume"


def extract_with_cli(run, directory):
    images = ("--image", f"CT={directory}", "--image", f"PET={directory}")
    regions = ("--region", f"GTVp={directory}", "--region", f"GTVn={directory}")
    run("extract", *images, *regions, "--protocol", "ct", "--protocol", "pet", "--out", "f.csv")
    return {
        k: float(cell) if cell else None for k, cell in read_rows("f.csv")[0].items() if k != "id"
    }


def open_directory(session, directory):
    session.queue_command(commands.open_directory(session, str(directory)))
    return session.wait_until_idle()


@pytest.mark.parametrize("reference_role", ["CT", "PET"])
def test_interfaces_agree_on_directory(session, logic, run, tmp_path, reference_role):
    directory = dicom.write_head_and_neck_patient(tmp_path / "肺")
    if reference_role == "PET":
        import pydicom

        pet = sorted(
            map(pydicom.dcmread, (directory / "pet").iterdir()), key=lambda s: s.InstanceNumber
        )
        spans = {"GTV": (10, 18), "GTVn1": (19, 23), "GTVn2": (5, 9)}
        outlines = {
            name: dicom.create_rectangles(pet[6:10], span, span) for name, span in spans.items()
        }
        dicom.save_datasets([dicom.create_structure_set(pet, outlines)], directory / "rt", "RS")
    expected = extract_with_cli(run, directory)
    assert open_directory(session, directory).features["features"] == expected
    assert not session.error_message
    patient = logic.openPatient(directory)
    assert "70 kg" in patient["conversion"]
    assert (
        logic.extract(patient["images"], patient["regions"], ["ct", "pet"])["features"] == expected
    )
    paths = dict.fromkeys(["CT", "PET"], directory), dict.fromkeys(["GTVp", "GTVn"], directory)
    assert logic.extract(*paths, ["ct", "pet"])["features"] == expected


def test_scene_and_exports_omit_identifiers(session, scene, tmp_path):
    directory = dicom.write_head_and_neck_patient(
        tmp_path / dicom.NAME, names=["GTV", f"Cord {dicom.NAME}", f"GTVn {dicom.PATIENT_ID}"]
    )
    features = open_directory(session, directory).features["features"]
    session.queue_command(
        commands.export_results(session, str(tmp_path / "f.csv"), as_report=False)
    )
    session.wait_until_idle()
    with session.patient.edit_state() as state:
        state.model = "lung-ct-survival"
    session.queue_command(
        commands.export_results(session, str(tmp_path / "r.html"), as_report=True)
    )
    session.wait_until_idle()
    scene.SetSaveToXMLString(True)
    scene.Commit()
    names = get_segment_names(session.patient.get_node("GTVp")).values()
    file_texts = [
        (tmp_path / name).read_text("utf-8") for name in ("f.csv", "f.notes.json", "r.html")
    ]
    all_text = " ".join([scene.GetSceneXMLString(), *names, *file_texts]).lower()
    assert [identifier for identifier in dicom.IDENTIFIERS if identifier in all_text] == []
    diagnostics = json.loads(file_texts[1])["patients"]["f"]["regions"]["PET.GTVp"]
    assert (diagnostics["scanner"], "350.0 MBq" in diagnostics["conversion"]) == (
        "Simulated PT One",
        True,
    )
    assert features[f"CT.GTVn.{VOLUME}"] > 0


def test_ambiguous_structures_stay_unassigned(session, tmp_path):
    results = open_directory(
        session, dicom.write_head_and_neck_patient(tmp_path, names=["GTV1", "GTV2"])
    )
    assert "GTVp may be 'GTV1', 'GTV2'" in session.error_message
    assert not results.features
    assert [source.label for source in list_region_sources(session.patient.scene)] == [
        "GTV1",
        "GTV2",
    ]
    CohortPresenter(session).set_structure_names("GTVn", "GTV2")
    open_directory(session, tmp_path)
    assert [formatting.format_region_source(session.patient, r) for r in ("GTVp", "GTVn")] == [
        "GTV1",
        "GTV2",
    ]


def test_unusable_pet_is_not_assigned(session, tmp_path):
    open_directory(
        session, directory := dicom.write_head_and_neck_patient(tmp_path / "a", PatientWeight=None)
    )
    assert "weight is missing" in session.error_message
    assert list(session.patient.images) == ["CT"]
    dicom.save_datasets(dicom.create_pet_series(make_texture((20, 32, 32))), directory / "pet")
    open_directory(session, directory)
    assert "not in the structures' frame" in session.error_message
    assert list(session.patient.images) == ["CT"]


def test_suv_conversion_needs_dicom_pet(logic, tmp_path):
    with pytest.raises(InputError, match="not converted twice"):
        logic.convertToSUV(
            logic.openPatient(dicom.write_head_and_neck_patient(tmp_path))["images"]["PET"]
        )
    with pytest.raises(InputError, match="no PET from the DICOM module"):
        logic.convertToSUV(
            scene_nodes.create_volume("PET", make_texture((4, 4, 4)), Grid.from_spacing((4, 4, 4)))
        )


@pytest.fixture
def cohort(session, tmp_path):
    for patient in "abc":
        dicom.write_head_and_neck_patient(tmp_path / "export" / patient, patient)
    corrupted = tmp_path / "export" / "c" / "pet" / "IM0"
    corrupted.write_bytes(corrupted.read_bytes().replace(b"2.0\\2.0", b"2,0\\2,0"))
    cohort = CohortPresenter(session)
    cohort.id_source = "folder"
    session.queue_command(
        cohort.scan_directory(str(tmp_path / "export"), str(tmp_path / "cohort.csv"))
    )
    session.wait_until_idle()
    return cohort


def test_cohort_run_lists_failures_first(cohort, session, logic, run, tmp_path):
    assert [(row.patient_id, row.status) for row in cohort.rows] == [
        ("c", "Review"),
        ("a", "Not run"),
        ("b", "Not run"),
    ]
    session.queue_command(cohort.extract_features())
    session.wait_until_idle()
    assert cohort.status_text == "Wrote 2 of 3 patients to cohort-features.csv; 1 failed."
    assert (cohort.rows[0].status, cohort.rows[0].message.count("decimal comma")) == ("Failed", 1)
    scan = logic.scan(tmp_path / "export", tmp_path / "console.csv", "folder")
    assert scan["review"].keys() == {"c"}
    run(
        "extract",
        "--cohort",
        "console.csv",
        "--protocol",
        "ct",
        "--protocol",
        "pet",
        "--out",
        "f.csv",
    )
    assert read_rows("f.csv") == read_rows(cohort.output_path)
    cohort.set_protocol("ct")
    assert cohort.status_text == "3 patients."


def test_show_patient_removes_unedited_nodes(cohort, session, scene):
    def show_patient(patient):
        session.queue_command(cohort.review.open_patient(patient))
        assert session.wait_until_idle().features["features"][f"CT.GTVp.{VOLUME}"] == pytest.approx(
            dicom.PRIMARY_VOLUME_MM3, rel=0.1
        )
        return [
            node.GetName() for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode", scene)
        ]

    assert show_patient("a") == ["a CT", "a PET"]
    assert show_patient("b") == ["b CT", "b PET"]
    scene_nodes.apply_transform(session.patient.get_node("PET"), scene_nodes.create_translation(2))
    assert show_patient("c") == ["b CT", "b PET", "c CT"]
    assert "decimal comma" in session.error_message
    assert list(session.patient.images) == ["CT"]


def test_rotated_box_row_matches_cohort_features(session, tmp_path):
    write_volume(tmp_path / "ct.nii", make_texture((30, 30, 30)), Grid.from_spacing((30, 30, 30)))
    orientation = [0.8, -0.6, 0, 0.6, 0.8, 0, 0, 0, 1]
    box = {
        "type": "ROI",
        "coordinateSystem": "LPS",
        "orientation": orientation,
        "size": [16.1, 8.1, 6.1],
        "center": [14.03, 15, 13],
    }
    Path(tmp_path / "box.mrk.json").write_text(json.dumps({"markups": [box]}))
    columns = {
        "id": ["a"],
        "image:CT": ["ct.nii"],
        "region:GTVp": ["box.mrk.json"],
        "region:GTVn": ["none"],
    }
    cohort = CohortPresenter(session)
    for command in (
        cohort.open_cohort(str(write_table(tmp_path / "c.csv", columns))),
        cohort.extract_features(),
        cohort.review.open_patient("a"),
    ):
        session.queue_command(command)
    features, (row,) = session.wait_until_idle().features["features"], read_rows(cohort.output_path)
    assert session.patient.get_box("GTVp")
    np.testing.assert_allclose(
        np.array(list(features.values()), float),
        [float(row[name] or "nan") for name in features],
        rtol=1e-12,
    )
