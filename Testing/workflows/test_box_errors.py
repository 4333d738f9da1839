"""Liu's box-error study, on simulated discs whose intensity depends on their class."""

import numpy as np
import pytest

from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.reporting.box_errors import BoxCoverage
from radiomics_outcome.workflows.study.box_errors import sample_boxes
from studies import read_metrics, write_discs

GRID, TIGHT_BOX = Grid.from_spacing((1, 100, 50), (3, 0.5, 2)), np.array([[10.0, 20], [60, 30]])


def test_box_offsets_are_uniform_and_clipped():
    boxes, is_clipped = sample_boxes(TIGHT_BOX, GRID, 10, 20_000, np.random.default_rng(0))
    offsets_mm = (boxes - TIGHT_BOX) * [[-1], [1]] * [0.5, 2]
    assert (offsets_mm.min(), offsets_mm.max()) == pytest.approx((0, 10), abs=0.01)
    # The first side is 5 mm from the image's edge.
    assert offsets_mm.mean(axis=0).ravel() == pytest.approx([3.75, 5, 5, 5], abs=0.06)
    assert is_clipped.mean() == pytest.approx(0.5, abs=0.01)
    assert np.abs(np.corrcoef(offsets_mm.reshape(-1, 4).T) - np.eye(4)).max() < 0.03


def test_unlimited_box_coverage_falls_with_distance():
    boxes, is_clipped = sample_boxes(TIGHT_BOX, GRID, np.inf, 20_000, np.random.default_rng(0))
    fractions = BoxCoverage(
        np.zeros((100, 50)), GRID.spacing[1:], TIGHT_BOX, boxes[None]
    ).compute_fractions(0)
    assert not is_clipped.any()
    assert (fractions[10:60, 20:30] == 1).all()
    assert fractions[80, 25] == pytest.approx(19.5 / 40, abs=0.01)
    assert fractions[80, 10] == pytest.approx(19.5 / 40 * 10.5 / 20, abs=0.01)


def test_larger_box_errors_lower_auc(run, tmp_path):
    cohort = write_discs(tmp_path, 60)
    options = ("--boxes", 4, "--refits", 6, "--held-out", "set=test")
    output = run("box-errors", "--cohort", cohort, "--label", "ill", *options, "--report", "report")
    metrics = read_metrics()
    assert (metrics["training_patients"], metrics["held_out_patients"]) == (30, 30)
    assert metrics["room_mm"] == 30
    assert metrics["tight_boxes"] > 0.95
    assert metrics["levels"]["5 mm"]["median"] > metrics["levels"]["unlimited"]["median"] + 0.1
    assert [level["clipped"] for level in metrics["levels"].values()] == [0, 0, 0, None]
    assert "0.0% of boxes clipped" in output
    assert {path.name for path in (tmp_path / "report").glob("*.png")} == {
        "box-errors.png",
        "coverage.png",
    }


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (("--protocol", "ct"), "does not measure one box on a slice"),
        (("--held-out", "set=other"), "it holds test, train"),
        (("--boxes", 0), "from 1 to 1,000 boxes"),
    ],
)
def test_invalid_box_error_option_is_refused(run, tmp_path, options, expected_message):
    arguments = ("--cohort", write_discs(tmp_path, 24), "--label", "ill", "--report", "report")
    assert expected_message in run("box-errors", *arguments, *options, succeeds=False)
