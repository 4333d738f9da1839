"""File system behaviour of Windows and macOS, and files without read permission."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest
from pydicom import uid

import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.artifacts.digests import compute_code_digest
from radiomics_outcome.io.files import require_writable, write_files
from radiomics_outcome.io.images.volumes import read_image, write_volume
from radiomics_outcome.workflows.discovery.scan import scan_directory
from support import ROOT, make_ball, make_texture, read_rows

GRID = Grid.from_spacing((8, 8, 8))
VOXELS, MASK = make_texture(GRID.shape), make_ball(GRID.shape, 3).astype(np.uint8)
NOBODY_UID = 65534
posix_only = pytest.mark.skipif(os.name != "posix", reason="it sets POSIX permissions")


def write_patient(directory, image="CT", mask="GTVp"):
    write_volume(directory / f"{image}.nii.gz", VOXELS, GRID)
    write_volume(directory / f"{mask}.nii.gz", MASK, GRID)


@pytest.fixture
def public_directory():
    """A directory that any user may access, unlike pytest's."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


@contextmanager
def drop_root_privileges():
    """Permissions do not apply to root."""
    is_root = os.name == "posix" and os.getuid() == 0
    if is_root:
        os.setresuid(NOBODY_UID, NOBODY_UID, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_unicode_image_path(tmp_path, suffix):
    write_volume(path := tmp_path / "肺 Sättiger" / f"Ørn{suffix}", VOXELS, GRID)
    np.testing.assert_array_equal(read_image(path).voxels, VOXELS)


def test_unicode_temporary_directory(tmp_path, monkeypatch):
    slices = dicom.create_series(VOXELS)
    for plane in slices:
        plane.compress(uid.RLELossless)
    monkeypatch.setattr(tempfile, "tempdir", str(dicom.save_datasets([], tmp_path / "肺 Müller")))
    np.testing.assert_array_equal(
        read_image(dicom.save_datasets(slices, tmp_path / "ct")).voxels, VOXELS
    )


def test_read_only_output_is_refused(public_directory):
    model_path, locked_path = public_directory / "model", public_directory / "risk.csv"
    with drop_root_privileges():
        write_files({model_path: "old", locked_path: "old"})
        locked_path.chmod(0o444)
        with pytest.raises(InputError, match=r"risk\.csv is open in another program, or read-only"):
            require_writable(locked_path)
        with pytest.raises(InputError, match=r"risk\.csv is open"):
            write_files({model_path: "new", locked_path: "new"})
    assert [path.read_text() for path in public_directory.iterdir()] == ["old", "old"]


def test_write_probe_leaves_no_file(tmp_path):
    require_writable(tmp_path / "new" / "f.csv")
    assert list(tmp_path.iterdir()) == []
    # The name is within the length limit, and that of its temporary file is not.
    with pytest.raises(InputError, match="cannot be written"):
        require_writable(tmp_path / ("f" * 254))


@posix_only
def test_scan_reports_unreadable_files(public_directory):
    for patient in "ab":
        write_patient(public_directory / "export" / patient)
    dicom.save_datasets(dicom.create_series(VOXELS), public_directory / "export" / "c")
    assert scan_directory(public_directory / "export", public_directory / "all.csv").patients == 3
    for path in (public_directory / "export" / "b", *(public_directory / "export" / "c").iterdir()):
        path.chmod(0)
    (public_directory / "export" / "a" / "CT.nii.gz").chmod(0)
    with drop_root_privileges():
        result = scan_directory(public_directory / "export", public_directory / "some.csv")
        with pytest.raises(InputError, match="holds what cannot be opened"):
            scan_directory(public_directory / "export" / "c", public_directory / "none.csv")
    assert result.patients == 1
    assert "cannot be read; check its permissions" in result.review["a"]
    assert result.remarks[0].startswith("Files and directories that cannot be opened: 10;")


def test_scan_skips_hidden_files(tmp_path):
    for directory in ("a", "$RECYCLE.BIN/S-1-5/b", "__MACOSX/c", ".Trashes/d"):
        write_patient(tmp_path / "drive" / directory)
    for name in ("._CT.nii.gz", ".DS_Store", "Thumbs.db"):
        (tmp_path / "drive" / "a" / name).write_bytes(b"\0\5\x16\7\xff")
    result = scan_directory(tmp_path / "drive", tmp_path / "c.csv")
    assert (result.patients, result.review, result.remarks) == (1, {}, [])


def test_decomposed_accents_are_normalised(run):
    write_patient(Path("nested", normalize("NFD", "Bâle-1")))
    for patient in ("Zürich-1", "Zürich-2"):
        write_patient(Path("flat"), normalize("NFD", f"{patient}_CT"), f"{patient}_GTVp")
    for layout, ids in (("nested", ["Bâle-1"]), ("flat", ["Zürich-1", "Zürich-2"])):
        assert scan_directory(Path(layout), Path(f"{layout}.csv")).review == {}
        assert Path(f"{layout}.csv").read_bytes().startswith("id,".encode("utf-8-sig"))
        run("extract", "--cohort", f"{layout}.csv", "--protocol", "pyradiomics", "--out", "f.csv")
        assert [row["id"] for row in read_rows("f.csv")] == ids


def test_map_file_names_are_portable(run):
    def run_map(*regions, succeeds=True):
        options = [argument for name in regions for argument in ("--region", f"{name}=GTVp.nii.gz")]
        options += ["--protocol", "pyradiomics", "--feature", "original_firstorder_Mean"]
        return run("map", "--image", "CT=CT.nii.gz", *options, "--out", "maps", succeeds=succeeds)

    write_patient(Path())
    assert "GTV and gtv would be one file" in run_map("GTV", "gtv", succeeds=False)
    run_map("node 1/2: left?")
    assert [path.name for path in Path("maps").iterdir()] == [
        "CT.node 1_2_ left_.original_firstorder_Mean.nii.gz"
    ]


def test_code_digest_ignores_macos_metadata(tmp_path):
    package = tmp_path / "radiomics_outcome"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "RadiomicsOutcome" / package.name, package, ignore=ignored)
    (package / "._compute.py").write_bytes(b"\0\5\x16\7\xff")
    program = (
        "from radiomics_outcome.io.artifacts.digests import compute_code_digest as f; print(f())"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert output.strip() == compute_code_digest()
