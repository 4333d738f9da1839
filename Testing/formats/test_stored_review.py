"""Each numbered directory in `review` holds a simulated cohort's review, and the features it gave."""

import shutil
from pathlib import Path

import pytest

import radiomics_outcome as ro
from radiomics_outcome.workflows.execution.patient_source import PatientSource
from review_cohorts import write_review_cohort
from support import read_rows

VOLUME = "CT.GTVp.original_shape_VoxelVolume"


@pytest.mark.parametrize(
    "version_directory", sorted(Path(__file__).parent.glob("review/*")), ids=lambda path: path.name
)
def test_stored_review_applies(version_directory, tmp_path):
    cohort = write_review_cohort(tmp_path, 5)
    shutil.copytree(version_directory, tmp_path, dirs_exist_ok=True)
    with pytest.warns(UserWarning, match="for 2 patients, 1 excluded, 1 flagged and kept, 0 not"):
        features = ro.extract_features(cohort, {"featureClass": {"shape": ["VoxelVolume"]}})
    expected = {row["id"]: float(row[VOLUME]) for row in read_rows(tmp_path / "features.csv")}
    assert features[VOLUME].to_dict() == pytest.approx(expected)
    stored_features = PatientSource(features=tmp_path / "features.csv")
    assert stored_features.load_tables().exclusions == {"p1": "at review: poor image quality"}
    ro.record_decision(cohort, "p0", "accepted", restore_originals=True)
    with pytest.raises(ro.InputError, match="out of date"):
        PatientSource(features=tmp_path / "features.csv").load_tables()
