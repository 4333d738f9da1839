"""Review decisions: how they are stored, and how they reach extraction and studies."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import radiomics_outcome as ro
from radiomics_outcome.imaging.itk import to_itk
from radiomics_outcome.io.paths import walk_directories
from radiomics_outcome.workflows.execution.patient_source import PatientSource
from review_cohorts import GRID, make_lesion_mask, write_review_cohort
from studies import read_metrics, read_report_page
from support import read_rows, write_table

VOLUME = "CT.GTVp.original_shape_VoxelVolume"
PROTOCOL = "featureClass: {shape: [VoxelVolume], firstorder: [Mean]}"
EXTRACT = ("extract", "--cohort", "cohort.csv", "--protocol", "p.yaml", "--out", "f.csv")
NEW_MASK = make_lesion_mask(3)
NEW_VOLUME = NEW_MASK.sum() * GRID.spacing.prod()


@pytest.fixture
def cohort(tmp_path):
    (tmp_path / "p.yaml").write_text(PROTOCOL)
    return write_review_cohort(tmp_path, 4)


def correct_contour(cohort, patient_id="p0", mask=NEW_MASK, grid=GRID):
    contours = {"GTVp": to_itk(mask.astype(np.uint8), grid)}
    ro.record_decision(cohort, patient_id, "accepted", contours=contours)


def load_tables(features, **options):
    return PatientSource(features=Path(features), **options).load_tables()


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_extraction_uses_review_and_keeps_originals(run, cohort, tmp_path):
    originals = read_files(tmp_path)
    run(*EXTRACT)
    before = read_rows("f.csv")
    correct_contour(cohort, mask=make_lesion_mask(1))
    correct_contour(cohort)
    ro.record_decision(cohort, "p0", "flagged", note="A later decision keeps the correction.")
    ro.record_decision(cohort, "p1", "excluded", reason="image artefact")
    output = run(*EXTRACT)
    assert "corrected contours for 1 patient, 1 excluded, 1 flagged" in output
    assert "2 of 3 patients were unchanged" in output
    corrected, *others = read_rows("f.csv")
    assert (float(corrected[VOLUME]), others) == (NEW_VOLUME, before[2:])
    assert read_files(tmp_path).items() >= originals.items()
    assert len(list(tmp_path.glob("cohort.review/contours/*"))) == 2
    assert [path for path, _ in walk_directories(tmp_path)] == [tmp_path]
    assert "review is ignored" in run(*EXTRACT, "--ignore-review")
    assert read_rows("f.csv") == before
    assert len(load_tables("f.csv", clinical=cohort).ids) == 4


def test_correction_on_another_grid_overrides_protocol_label(cohort):
    correct_contour(
        cohort, mask=NEW_MASK[2:], grid=GRID.get_subgrid(np.array([2.2, 0, 0]), (22, 28, 28))
    )
    protocol = {"featureClass": {"shape": ["VoxelVolume"]}, "setting": {"label": 2}}
    with pytest.warns(UserWarning, match="Using the review"):
        features = ro.extract_features(ro.load_cohort(cohort, filters="id == p0"), protocol)
    assert features[VOLUME].tolist() == [NEW_VOLUME]


def test_stale_features_are_refused(run, cohort, tmp_path):
    ro.record_decision(cohort, "p1", "excluded", reason="not eligible")
    run(*EXTRACT)
    run("stack", "--table", "a=f.csv", "--table", "b=f.csv", "--prefix-ids", "--out", "x/both.csv")
    without_notes = shutil.copy("f.csv", "plain.csv")
    correct_contour(cohort)
    for features, options in (
        ("f.csv", {}),
        ("x/both.csv", {}),
        (without_notes, {"clinical": cohort}),
    ):
        with pytest.raises(ro.InputError, match=r"out of date.* of (a-)?p0;"):
            load_tables(features, **options)
    ro.record_decision(cohort, "p0", "accepted", restore_originals=True)
    ro.record_decision(cohort, "p2", "excluded", reason="prior treatment")
    assert load_tables("x/both.csv").ids == ["a-p0", "a-p3", "b-p0", "b-p3"]
    assert load_tables(without_notes, clinical=cohort).ids == ["p0", "p3"]
    ro.record_decision(cohort, "p1", "accepted")
    with pytest.raises(ro.InputError, match="lifted the exclusion of p1"):
        load_tables("f.csv")
    (tmp_path / "cohort.review").rename(tmp_path / "moved.review")
    with pytest.raises(ro.InputError, match="lifted the exclusion of p1"):
        load_tables("f.csv", clinical=cohort.rename(tmp_path / "moved.csv"))
    assert "cannot be checked" in " ".join(load_tables("f.csv").warnings)


def test_decisions_reach_patient_flow_without_names(run, tmp_path):
    cohort = write_review_cohort(tmp_path, 30)
    ro.record_decision(cohort, "p21", "excluded", reason="image artefact", note="Secret name")
    ro.record_decision(cohort, "p22", "flagged", note="Secret name")
    correct_contour(cohort, "p20")
    with pytest.warns(UserWarning, match="1 excluded"):
        features = ro.extract_features(cohort, {"featureClass": {"shape": ["VoxelVolume"]}})
    ro.record_decision(cohort, "p23", "excluded", reason="image artefact")
    options = {"clinical": cohort, "time": "days", "event": "died", "recipe": "cox"}
    ro.write_report(ro.train_model(features, **options), "report")
    assert [tuple(row.values()) for row in read_rows("report/patient-flow.csv")] == [
        ("In the tables", "30"),
        ("Excluded, at review: image artefact", "2"),
        ("Analysed", "28"),
        ("Of those, not reviewed", "26"),
        ("Of those, accepted with a corrected contour", "1"),
        ("Of those, flagged at review", "1"),
    ]
    text = read_report_page() + json.dumps(read_metrics()) + Path("report/rerun.json").read_text()
    assert not [word for word in ("Secret", " p21", '"p21', '"p23') if word in text]
    correct_contour(cohort, "p24")
    with pytest.raises(ro.InputError, match="out of date"):
        ro.train_model(features, **options)


def test_failed_write_keeps_earlier_decision(cohort, monkeypatch, tmp_path):
    ro.record_decision(cohort, "p0", "excluded", reason="not eligible")
    replace = os.replace

    def fail_for_decision(source, target):
        if str(target).endswith(".json"):
            raise OSError(28, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fail_for_decision)
        with pytest.raises(OSError, match="No space"):
            correct_contour(cohort)
    # What a killed process leaves.
    (tmp_path / "cohort.review" / ".123.p0.json").write_text('{"format_ver')
    assert [case.id for case in ro.load_cohort(cohort).list_cases()] == ["p1", "p2", "p3"]


def test_decisions_follow_patients_in_edited_cohort(cohort):
    correct_contour(cohort)
    ro.record_decision(cohort, "p1", "excluded", reason="not eligible")
    rows = read_rows(cohort)[::-1]
    columns = {name: [row[name] for row in rows] for name in rows[0]} | {"code": list("dcba")}
    write_table(cohort, columns)
    cases = {case.id: case for case in ro.load_cohort(cohort, id_column="code").list_cases()}
    assert (list(cases), "contours/p0" in cases["a"].regions["GTVp"]) == (["d", "c", "a"], True)
    write_table(cohort, columns | {"id": ["p3", "p2", "P1", "p0"]})
    assert "decisions on p1" in " ".join(ro.load_cohort(cohort).warnings)
    write_table(cohort, columns | {"id": ["p0", "p2", "p1", "p3"]})
    with pytest.raises(ro.InputError, match="names other files for p0"):
        ro.load_cohort(cohort)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:40], "not valid JSON"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "newer release"),
        (lambda text: text.replace("contours/", "../"), "corrections.GTVp"),
    ],
)
def test_damaged_decision_is_refused(cohort, tmp_path, change, message):
    correct_contour(cohort)
    (path,) = tmp_path.glob("cohort.review/*.json")
    path.write_text(change(path.read_text()))
    with pytest.raises(ro.InputError, match=message):
        ro.load_cohort(cohort)


@pytest.mark.parametrize(
    ("patient_id", "decision", "options", "message"),
    [
        ("p9", "accepted", {}, "no patient 'p9'"),
        ("p0", "exclude", {}, "not a review decision"),
        ("p0", "excluded", {"reason": "John moved"}, "standard reason"),
        ("p0", "flagged", {}, "needs a note"),
        ("p0", "accepted", {"contours": {"GTVn": None}}, "no column 'region:GTVn'"),
        ("p0", "accepted", {"contours": {"GTVp": to_itk(np.zeros(GRID.shape), GRID)}}, "is empty"),
    ],
)
def test_invalid_decision_saves_nothing(cohort, tmp_path, patient_id, decision, options, message):
    with pytest.raises(ro.InputError, match=message):
        ro.record_decision(cohort, patient_id, decision, **options)
    assert not (tmp_path / "cohort.review").exists()
