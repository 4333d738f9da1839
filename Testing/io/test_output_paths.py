"""An output never replaces an input, a file of another format, or a user's own file."""

import errno
import os
from pathlib import Path

import pytest

from radiomics_outcome.io.files import format_os_error, write_atomically
from radiomics_outcome.workflows.demo import write_cohort
from support import simulate_survival_columns

EXTRACT = ("extract", "--cohort", "c.csv", "--protocol", "ct", "--out")
PREDICT = ("predict", "--features", "f.csv", "--model", "lung-ct-survival", "--out")
TRAIN = ("train", "--features", "f.csv", "--label", "y", "--recipe", "logistic", "--out")
MASK_PATH = "images/simulated_001_GTVp.nrrd"
SELECTING_RECIPE = "learner: cox\nselection: [{method: correlation, threshold: 0.1}]"


def read_all_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        (*EXTRACT, MASK_PATH),
        (*EXTRACT, "x.dcm"),
        (*EXTRACT, "IM0001"),
        (*PREDICT, "f.notes.json"),
        (*PREDICT, MASK_PATH),
        (*TRAIN, MASK_PATH),
        (*TRAIN, "f.notes.json"),
        ("scan", "images", "--overwrite", "--out", MASK_PATH),
    ],
    ids=lambda command: f"{command[0]}-{Path(command[-1]).name}",
)
def test_output_of_another_format_is_refused(run, tmp_path, command):
    write_cohort(tmp_path / "c.csv", range(1, 2))
    run(*EXTRACT, "f.csv")
    (tmp_path / "IM0001").write_bytes(bytes(128) + b"DICM")
    expected = read_all_files(tmp_path)
    assert Path(command[-1]).name in run(*command, succeeds=False)
    assert read_all_files(tmp_path) == expected


def test_report_keeps_user_figures(train, tmp_path):
    (report := tmp_path / "report").mkdir()
    user_files = {report / f"{name}.png": name.encode() for name in ("coverage", "selection")}
    for path, content in user_files.items():
        path.write_bytes(content)
    train(simulate_survival_columns(60), recipe=SELECTING_RECIPE)
    assert (report / "selection.2.png").read_bytes().startswith(b"\x89PNG")
    train(simulate_survival_columns(60, seed=1))
    assert read_all_files(report).items() >= user_files.items()
    assert not list(report.glob("*.2.png"))


def test_write_error_names_output_path(tmp_path):
    with pytest.raises(OSError, match="No space") as caught, write_atomically([tmp_path / "f.csv"]):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert format_os_error(caught.value) == f"No space left on device: {tmp_path / 'f.csv'}."
    assert format_os_error(OSError(errno.ENOSPC, "No space left")) == "No space left."


def test_device_is_refused_as_output(run):
    assert "not a regular file" in run(*TRAIN, os.devnull, succeeds=False)
