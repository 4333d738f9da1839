"""The overview of a cohort: its order of suspicion, its statistics and its page."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import shift
from scipy.stats import iqr
from sklearn.decomposition import PCA

import radiomics_outcome as ro
from radiomics_outcome.io.images.volumes import read_volume, write_volume
from radiomics_outcome.metrics.outliers import compute_principal_components, compute_robust_z_scores
from review_cohorts import GRID, make_lesion_mask, write_review_cohort
from support import get_lung_paths, read_rows, write_table


def test_z_scores_and_components_match_scipy_and_sklearn():
    values = np.random.default_rng(0).normal(size=(41, 6))
    values[3, 1] = np.nan
    expected = (values - np.nanmedian(values, 0)) / iqr(
        values, 0, scale="normal", nan_policy="omit"
    )
    values[:, 0] = np.exp(values[:, 0])
    z_scores = compute_robust_z_scores(values, values)
    np.testing.assert_allclose(z_scores, np.nan_to_num(expected), rtol=1e-4, atol=1e-12)
    components, reference = compute_principal_components(z_scores), PCA().fit(z_scores)
    np.testing.assert_allclose(components.scores, reference.transform(z_scores), atol=1e-9)
    np.testing.assert_allclose(components.variance_fractions, reference.explained_variance_ratio_)


def test_page_orders_patients_and_shows_every_contour(run, tmp_path):
    masks = {
        "p2": np.roll(make_lesion_mask(2), 6, axis=1),
        "p5": np.zeros(GRID.shape),
        "p7": make_lesion_mask(7)[::-1],
    }
    cohort = write_review_cohort(tmp_path, 12, masks)
    (tmp_path / "p9_ct.nii").write_text("not an image")
    ro.record_decision(cohort, "p0", "excluded", reason="not eligible", note="=<b>1</b>")
    output = run("review", "--cohort", cohort, "--centre", "died", "--report", "page")
    assert "Check 4 of 12 patients: 2 failed, 2 with a contour" in output
    rows = read_rows("page/patients.csv")
    assert [row["id"] for row in (*rows[:4], rows[-1])] == ["p5", "p9", "p2", "p7", "p0"]
    assert "shifted by 9 mm" in rows[2]["reasons"]
    assert "flipped head to foot" in rows[3]["reasons"]
    page = Path("page/report.html").read_text("utf-8")
    assert (page.count("data:image/jpeg"), "<b>1</b>" in page) == (11, False)
    assert {"heat-map.png", "pca-centre.png"} <= {path.name for path in Path("page").iterdir()}


def test_outlier_is_judged_within_its_centre():
    values = np.random.default_rng(1).normal(size=(60, 12))
    values[30:] *= 1000
    values[4, 7] = 500
    features = pd.DataFrame(values, [f"p{row}" for row in range(60)], [f"f{n}" for n in range(12)])
    features = features.rename_axis("id").assign(Centre=np.repeat(["a", "b"], 30))
    findings = ro.review_cohort(features=features).query("finding != ''")
    assert findings.index.tolist() == ["p4"]
    assert findings.reasons.iloc[0].startswith("f7 is 500, where 95% of the patients of a")


def test_maastro_patient_is_first(data, tmp_path):
    with (data / "tables" / "lung-three-centres" / "Maastro.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["id"].strip()]
    path = write_table(tmp_path / "f.csv", {name: [row[name] for row in rows] for name in rows[0]})
    patients = ro.review_cohort(features=path)
    assert patients.index[0] == "LUNG1-236"
    assert "exponential_glcm_ClusterProminence is 3.5e+10" in patients.reasons.iloc[0]
    assert "square_ngtdm_Contrast is 2.73e+03" in patients.reasons["LUNG1-027"]


def test_planted_lung_masks_are_first(data, tmp_path):
    """Lesions with little contrast are missed; the benchmark `review-plants` measures how often."""
    rows = read_rows(data / "lung" / "cohort.csv")[41:65:2]
    images, masks = map(list, zip(*(get_lung_paths(int(row["id"][-3:])) for row in rows)))
    for index, change in (
        (3, lambda mask: mask[:, ::-1]),
        (5, lambda mask: shift(mask, (0, 0, 10), order=0)),
    ):
        volume = read_volume(Path(masks[index]))
        masks[index] = tmp_path / f"{index}.nrrd"
        write_volume(masks[index], change(volume.channels[0]), volume.grid)
    columns = {"id": [f"p{index}" for index in range(12)], "image:CT": images, "region:GTVp": masks}
    patients = ro.review_cohort(write_table(tmp_path / "cohort.csv", columns))
    assert set(patients.query("finding == 'mismatch'").index[:2]) == {"p3", "p5"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "Give a --cohort file"),
        (("--cohort", "cohort.csv", "--centre", "hospital"), "no column 'hospital'"),
        (("--cohort", "cohort.csv", "--features", "other.csv"), "give the features of this cohort"),
        (("--features", "other.csv"), "no column of features"),
    ],
)
def test_invalid_options_write_nothing(run, tmp_path, options, message):
    write_review_cohort(tmp_path, 1)
    write_table(tmp_path / "other.csv", {"id": ["x"], "site": ["lung"]})
    assert message in run("review", *options, "--report", "page", succeeds=False)
    assert not Path("page").exists()
