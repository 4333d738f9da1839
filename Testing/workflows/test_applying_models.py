"""A model applies its own protocol and region kinds, and reports its outcome coding."""

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.derived_regions import build_ring
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.images.volumes import write_volume
from radiomics_outcome.model.case_scoring import extract_model_features
from studies import read_report_page
from support import (
    make_ball,
    make_texture,
    read_rows,
    run_without_modules,
    simulate_survival_columns,
)

GRID = Grid.from_spacing((24, 24, 24))
VOXELS, BALL = make_texture(GRID.shape), make_ball(GRID.shape, 6)
CASE = ("--image", "CT=ct.nrrd", "--region", "GTVp=mask.nrrd")


@pytest.fixture
def case_files(tmp_path):
    write_volume(tmp_path / "ct.nrrd", VOXELS, GRID)
    write_volume(tmp_path / "mask.nrrd", BALL.view(np.uint8), GRID)


def test_other_bin_width_is_refused(case_files, run, tmp_path):
    (tmp_path / "p.yaml").write_text(
        "image: CT\nconventions: ibsi\nsetting: {removeSpecks: true, binWidth: 10, binStart: -1000}"
    )
    run("extract", *CASE, "--protocol", "p.yaml", "--out", "f.csv")
    predict = ("predict", "--model", "lung-nodule-malignancy", "--out", "risk.csv")
    for source in (("--features", "f.csv"), (*CASE, "--protocol", "p.yaml")):
        assert "with binWidth 10" in run(*predict, *source, succeeds=False)


def test_pyradiomics_features_need_no_pyradiomics(case_files, tmp_path):
    extract = ("extract", *CASE, "--protocol", "pyradiomics", "--out", "f.csv")
    run_without_modules(["radiomics"], *extract, cwd=tmp_path, check=True)
    (row,) = read_rows(tmp_path / "f.csv")
    assert float(row["CT.GTVp.original_firstorder_Mean"]) == pytest.approx(VOXELS[BALL].mean())


def test_contour_model_refuses_ring():
    case = Case(
        {"CT": Image(VOXELS, GRID)}, {"GTVp": build_ring(Region.from_mask(BALL, GRID), GRID, 5)}
    )
    with pytest.raises(InputError, match="trained on a contour for GTVp, and this is a ring"):
        extract_model_features(load_model("lung-ct-survival"), case)


def test_censored_competing_events_are_reported(train):
    columns = simulate_survival_columns(60)
    other_states = np.where(np.arange(60) % 2, "death", "well")
    columns["state"] = np.where(columns.pop("died"), "relapse", other_states)
    outcome = ("--time", "days", "--event", "state", "--event-value", "relapse")
    output = train(
        columns, "--no-event-value", "death", outcome=outcome, recipe="learner: cox\nrepeats: 1"
    )
    assert "a competing event included, was censored" in read_report_page()
    expected_count = f"death ({(columns['state'] == 'death').sum()})"
    for text in (output, read_report_page()):
        assert expected_count in text.partition("censored: ")[2].partition(".")[0]
