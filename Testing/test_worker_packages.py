"""Installs a dummy wheel with real pip."""

import time
import zipfile
from pathlib import Path

import pytest

from radiomics_outcome.core.errors import InputError
from RadiomicsOutcomeLib import environment
from RadiomicsOutcomeLib.environment import PackageInstallation, WorkerEnvironment

WHEEL = {
    "sample.py": "",
    "sample-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: sample\nVersion: 1\n",
    "sample-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "sample-1.dist-info/RECORD": "",
}


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    (tmp_path / "requirements.txt").write_text("sample")
    monkeypatch.setattr(environment, "_REQUIREMENTS", tmp_path / "requirements.txt")
    with zipfile.ZipFile(tmp_path / "sample-1-py3-none-any.whl", "w") as wheel:
        for name, text in WHEEL.items():
            wheel.writestr(name, text)
    return str(tmp_path)


def test_installation_overrides_pip_user_setting(tmp_path, wheels, monkeypatch):
    monkeypatch.setenv("PIP_USER", "1")
    worker_environment = WorkerEnvironment(tmp_path / "肺 Müller")
    installation = PackageInstallation(worker_environment, wheels)
    while not installation.is_finished():
        time.sleep(0.05)
    assert (worker_environment.packages_directory / "sample.py").is_file()
    assert (
        worker_environment.packages_directory.stat().st_mode
        == worker_environment.home.stat().st_mode
    )


def test_locked_directory_is_retried_until_timeout(tmp_path, wheels, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError(13, "Access is denied")

    installation = PackageInstallation(
        worker_environment := WorkerEnvironment(tmp_path / "home"), wheels
    )
    installation._process.wait()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", raise_permission_error)
        assert not installation.is_finished()
        patch.setattr(environment, "_RENAME_TIMEOUT_SECONDS", 0)
        with pytest.raises(InputError, match="Another program holds"):
            installation.is_finished()
    assert installation.is_finished()
    assert worker_environment.packages_directory.is_dir()


def test_relative_home_becomes_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RADIOMICS_OUTCOME_HOME", "home")
    assert WorkerEnvironment().home == tmp_path / "home"
