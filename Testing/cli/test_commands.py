import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from radiomics_outcome.core import limits
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.artifacts.presets import list_presets, load_protocol
from radiomics_outcome.io.images.volumes import write_volume
from support import ROOT, get_lung_paths, make_ball, make_texture, read_rows, write_table

CASE = ("--image", "CT=ct.nii.gz", "--region", "GTVp=mask.nii.gz")


@pytest.fixture(autouse=True)
def case_files(tmp_path):
    grid = Grid.from_spacing((30, 30, 30))
    write_volume(tmp_path / "ct.nii.gz", make_texture(grid.shape), grid)
    write_volume(tmp_path / "mask.nii.gz", make_ball(grid.shape, 10).view(np.uint8), grid)


def test_extract_writes_row_and_notes(run, tmp_path):
    output = run(
        "extract", *CASE, "--region", "GTVn=none", "--protocol", "ct", "--out", "out/f.csv"
    )
    (row,) = read_rows("out/f.csv")
    notes = json.loads((tmp_path / "out" / "f.notes.json").read_text("utf-8"))
    assert (next(iter(row)), len(row)) == ("id", 1 + 2 * 107)
    assert float(row["CT.GTVp.original_firstorder_Mean"]) == pytest.approx(
        make_texture((30,) * 3)[make_ball((30,) * 3, 10)].mean(), rel=1e-14
    )
    assert {name for name, cell in row.items() if not cell} == notes["patients"]["ct"][
        "undefined"
    ].keys()
    assert notes["protocol"]["parts"][0]["setting"]["binWidth"] == 25
    assert "numba" in notes["versions"]
    assert "grey levels" in output


def test_table_and_images_get_same_score(run):
    run("extract", *CASE, "--protocol", "ct", "--out", "f.csv")
    run("predict", "--features", "f.csv", "--model", "lung-ct-survival", "--out", "table.csv")
    run("predict", *CASE, "--model", "lung-ct-survival", "--out", "images.csv")
    assert read_rows("table.csv") == read_rows("images.csv")


def test_table_of_another_protocol_is_refused(run, tmp_path):
    run("extract", *CASE, "--protocol", "pyradiomics", "--out", "f.csv")
    predict = ("predict", "--model", "lung-ct-survival", "--out", "risk.csv", "--features")
    assert "another protocol" in run(*predict, "f.csv", succeeds=False)
    (tmp_path / "bare.csv").write_text((tmp_path / "f.csv").read_text().replace("CT.GTVp.", ""))
    assert "pyradiomics' own column names" in run(*predict, "bare.csv", succeeds=False)


def test_failed_patients_are_excluded(run, tmp_path):
    (tmp_path / "broken.nii.gz").write_bytes(b"not an image")
    images = ["ct.nii.gz", "broken.nii.gz", "gone.nii.gz", "", "ct.nii.gz"]
    write_table(
        tmp_path / "c.csv",
        {"id": ["007", "b", "c", "d", "e"], "image:CT": images, "region:GTVp": ["mask.nii.gz"] * 5},
    )
    output = run(
        "extract", "--cohort", "c.csv", "--protocol", "ct", "--out", "f.csv", "--jobs", "2"
    )
    assert [row["id"] for row in read_rows("f.csv")] == ["007", "e"]
    for line in (
        "b: The path under image:CT is damaged",
        "c: The path under image:CT does not exist",
        "d: No file is given for CT",
    ):
        assert f"Left out {line}" in output


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (("extract", *CASE, "--protocol", "cx"), "neither a file nor a built-in protocol"),
        (("extract", *CASE, "--protocol", "pet"), "needs an image named PET"),
        (
            ("extract", *CASE, "--protocol", "ct", "--engine", "pyradiomic"),
            "did you mean 'pyradiomics'",
        ),
        (("extract", "--image", "ct.nii.gz", "--protocol", "ct"), "write it as NAME=ct.nii.gz"),
        (("extract", *CASE[:2], "--protocol", "ct"), "need an image and a region"),
        (("extract", "--protocol", "ct"), "Name the patients"),
        (("predict", *CASE, "--model", "lung-ct-survivl"), "did you mean 'lung-ct-survival'"),
        (
            ("predict", *CASE, "--model", "oropharynx-survival", "--value", "Age=61"),
            "did you mean 'age'",
        ),
    ],
)
def test_invalid_input_prints_one_line_and_writes_nothing(
    run, tmp_path, arguments, expected_message
):
    output = run(*arguments, "--out", "out.csv", succeeds=False)
    assert expected_message in output
    assert "\n" not in output
    assert not list(tmp_path.glob("*out*"))


def test_misspelt_setting_is_refused_everywhere(run, tmp_path):
    expected_message = "'binwidth' is not a known key; did you mean 'binWidth'?"
    extract = ("extract", *CASE, "--protocol", "p.yaml", "--out", "f.csv")
    (tmp_path / "p.yaml").write_text("setting:\n\tbinWidth: 5")
    assert "Line 2 of p.yaml" in run(*extract, succeeds=False)
    (tmp_path / "p.yaml").write_text("setting:\n  binwidth: 5")
    assert run(*extract, succeeds=False).endswith(expected_message)
    with pytest.raises(InputError, match=expected_message):
        load_protocol([{"setting": {"binwidth": 5}}])
    with (
        zipfile.ZipFile(list_presets("model")["lung-ct-survival"]) as model,
        zipfile.ZipFile(tmp_path / "m.romodel", "w") as copy,
    ):
        for name in model.namelist():
            copy.writestr(name, model.read(name).replace(b'"binWidth"', b'"binwidth"'))
    predict = ("predict", *CASE, "--model", "m.romodel", "--out", "risk.csv")
    assert expected_message in run(*predict, succeeds=False)


def test_size_limits_are_checked_before_reading(run, tmp_path):
    def get_error_message(*arguments, protocol="ct"):
        return run("extract", *arguments, "--protocol", protocol, "--out", "f.csv", succeeds=False)

    # There are no voxels to read, so only the header can have been looked at.
    header = (
        "NDims = 3\nDimSize = 2000 2000 2000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    (tmp_path / "huge.mha").write_text(header)
    assert "1,000,000,000 voxels" in get_error_message("--image", "CT=huge.mha", *CASE[2:])
    (tmp_path / "bins.yaml").write_text("setting: {binWidth: 0.00001}")
    assert "limit of 4,096" in get_error_message(*CASE, protocol="bins.yaml")
    (tmp_path / "fine.yaml").write_text("setting: {resampledPixelSpacing: [0.01, 0.01, 0.01]}")
    assert "64,000,000" in get_error_message(*CASE, protocol="fine.yaml")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_TABLE_BYTES + 1)
    assert "1,000,000,000 bytes" in get_error_message("--cohort", "huge.csv")
    assert "1,000,000 bytes" in get_error_message(*CASE, protocol="huge.csv")
    assert "1,000,000,000 bytes" in run("list", "huge.csv", succeeds=False)
    (tmp_path / "huge.csv").unlink()
    with zipfile.ZipFile(tmp_path / "m.romodel", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", bytes(limits.MAX_MODEL_BYTES + 1))
    assert "unpacks past the limit" in run("list", "m.romodel", succeeds=False)


def test_input_is_not_overwritten(run, tmp_path):
    cohort = write_table(
        tmp_path / "c.csv", {"id": ["a"], "image:CT": ["ct.nii.gz"], "region:GTVp": ["mask.nii.gz"]}
    )
    assert "would be lost" in run(
        "extract", "--cohort", "c.csv", "--protocol", "ct", "--out", cohort, succeeds=False
    )
    assert "image:CT" in cohort.read_text()


def test_lung_cohort_excludes_empty_masks(run, data):
    output = run(
        "extract", "--cohort", data / "lung" / "cohort.csv", "--protocol", "ct", "--out", "f.csv"
    )
    assert len(read_rows("f.csv")) == 196
    assert output.count("Left out") == 3
    for number in ("003", "263", "327"):
        assert f"Left out patient_{number}: The mask of GTVp is empty" in output


def test_pyradiomics_model_needs_protocol_for_images(run, data):
    tables = data / "tables" / "lung1"
    files = ("--features", tables / "features.csv", "--clinical", tables / "clinical.csv")
    run(
        "train",
        *files,
        "--time",
        "Survival.time",
        "--event",
        "deadstatus.event",
        "--recipe",
        "cox",
        "--out",
        "m.romodel",
    )
    image, mask = get_lung_paths(5)
    predict = (
        "predict",
        "--image",
        f"CT={image}",
        "--region",
        f"GTVp={mask}",
        "--model",
        "m.romodel",
        "--out",
        "risk.csv",
    )
    assert "scores tables only" in run(*predict, succeeds=False)
    assert "does not make wavelet" in run(*predict, "--protocol", "pyradiomics", succeeds=False)
    assert ": score " in run(*predict, "--protocol", "pyradiomics-wavelet")


def test_demo_runs_and_is_marked_simulated(tmp_path):
    command = [sys.executable, "-m", "radiomics_outcome", "demo", "--patients", "30"]
    output = subprocess.run(
        command, cwd=tmp_path, check=True, capture_output=True, text=True
    ).stdout
    output_directory = tmp_path / "radiomics-outcome-demo"
    assert output.endswith(f"The report is {output_directory / 'report' / 'report.html'}\n")
    assert "are simulated" in (output_directory / "report" / "report.html").read_text("utf-8")
    assert {"CT.GTVp", "CT.GTVn", "PET.GTVp", "PET.GTVn"} < {
        name.rpartition(".")[0] for name in read_rows(output_directory / "features.csv")[0]
    }
    (risk_row,) = read_rows(output_directory / "risk.csv")
    assert risk_row["id"] not in (output_directory / "cohort.csv").read_text()
    assert "simulated" in risk_row["warnings"]


def test_demo_refuses_non_empty_directory(run):
    assert "already holds other files" in run("demo", "--out", ".", succeeds=False)


def test_list_and_doctor(run):
    assert "lung-ct-survival" in run("list")
    assert "HPV: negative | positive | unknown" in run("list", "oropharynx-survival")
    catalogue = run("list", "features")
    assert "| `shape_VoxelVolume` | YEKZ | mm³ |" in catalogue
    assert (ROOT / "docs" / "catalogue.md").read_text("utf-8").endswith(catalogue)
    assert "binWidth: 32" in run("list", "liu-2021")
    assert "11 reference values of IBSI's digital phantom" in run("doctor")


def test_prediction_imports_no_training_library():
    script = (
        "import sys, radiomics_outcome.workflows.prediction.runs, radiomics_outcome.cli.main\n"
        "print(*sys.modules)"
    )
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"distributed", "openpyxl", "sklearn", "scipy.stats", "matplotlib", "pandas"}.isdisjoint(
        module_names
    )
