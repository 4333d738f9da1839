"""Installation on a restricted computer with no compiler and no network."""

import re
import time
import zipfile

from RadiomicsOutcomeLib import environment
from support import ROOT

MODULE_DIRECTORY = ROOT / "RadiomicsOutcome"


def read_requirements(name):
    lines = (MODULE_DIRECTORY / "Resources" / name).read_text("utf-8").lower()
    return re.findall(r"^([\w-]+)(\W=)", lines, re.M)


def test_requirements_are_pinned_without_pyradiomics():
    required = {name for name, _ in read_requirements("requirements.txt")}
    assert {(name, "==") for name in required} <= set(read_requirements("constraints.txt"))
    assert "numba" in required
    assert not [name for name in required if "radiomics" in name]


def test_extension_has_no_binaries(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "Tools")
    from build_archive import list_module_files

    portable_suffixes = {
        ".csv",
        ".html",
        ".onnx",
        ".png",
        ".py",
        ".romodel",
        ".txt",
        ".typed",
        ".yaml",
    }
    assert {path.suffix for path in list_module_files()} == portable_suffixes


def test_install_from_wheel_directory(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "sample-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("sample.py", "")
        wheel.writestr(
            "sample-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1"
        )
        wheel.writestr("sample-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("sample-1.dist-info/RECORD", "")
    # pip would take this newer release, and fail to build it, if it took source at all.
    (tmp_path / "sample-2.tar.gz").write_text("not an archive")
    (tmp_path / "requirements.txt").write_text("sample")
    monkeypatch.setattr(environment, "_REQUIREMENTS", tmp_path / "requirements.txt")
    worker_environment = environment.WorkerEnvironment(tmp_path / "home")
    installation, deadline = (
        environment.PackageInstallation(worker_environment, str(tmp_path)),
        time.monotonic() + 120,
    )
    while not installation.is_finished():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert worker_environment.is_ready
    assert (worker_environment.packages_directory / "sample.py").is_file()
    assert worker_environment.packages_directory.parent == tmp_path / "home"
