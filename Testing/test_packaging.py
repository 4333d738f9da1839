import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import PurePath

import pytest

from support import ROOT


@pytest.fixture
def archived_names(tmp_path):
    subprocess.run(
        [sys.executable, ROOT / "Tools" / "build_archive.py", "--out", tmp_path / "a.zip"],
        check=True,
    )
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        return {name.partition("qt-scripted-modules/")[2] for name in archive.namelist()} - {""}


def test_archive_has_one_script_and_its_resources(archived_names):
    assert [name for name in archived_names if "/" not in name] == ["RadiomicsOutcome.py"]
    required_names = {
        "Resources/constraints.txt",
        "radiomics_outcome/presets/models/lung-ct-survival.romodel",
    }
    assert required_names < archived_names


def test_macos_archive_has_revision_and_no_hidden_files(tmp_path):
    for name in ("Tools/build_archive.py", "CMakeLists.txt", "LICENSE", "NOTICE"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "RadiomicsOutcome" / "Resources").mkdir(parents=True)
    for name in ("RadiomicsOutcome.py", "Resources/a", "Resources/._a", "Resources/.DS_Store"):
        (tmp_path / "RadiomicsOutcome" / name).touch()
    command = [sys.executable, "Tools/build_archive.py", "--macos-revision", "7", "--out", "a.zip"]
    subprocess.run(command, cwd=tmp_path, check=True)
    root_directory = "RadiomicsOutcome/Slicer.app/Contents/Extensions-7/RadiomicsOutcome"
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert [name for name in archive.namelist() if "/lib/" in name] == [
            f"{root_directory}/lib/Slicer-5.12/qt-scripted-modules/{name}"
            for name in ("RadiomicsOutcome.py", "Resources/a")
        ]


@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")
def test_cmake_lists_archive_files(archived_names, tmp_path):
    script = tmp_path / "list.cmake"
    cmake_source = (
        (ROOT / "RadiomicsOutcome" / "CMakeLists.txt").read_text().replace("CONFIGURE_DEPENDS", "")
    )
    script.write_text(
        cmake_source.partition("slicerMacroBuild")[0] + 'message("${scripts};${resources}")'
    )
    run = subprocess.run(
        ["cmake", "-P", script],
        cwd=ROOT / "RadiomicsOutcome",
        capture_output=True,
        text=True,
        check=True,
    )
    assert set(run.stderr.strip().split(";")) == archived_names


def test_wheel_patterns_cover_package_files(archived_names):
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    patterns = ["*.py", *settings["package-data"]["*"]]
    paths = [PurePath(name) for name in archived_names if name.startswith("radiomics_outcome/")]
    assert len(paths) > 100
    assert [path for path in paths if not any(map(path.match, patterns))] == []


def test_repository_url_is_set_as_literals(tmp_path):
    def set_url(url):
        command = [sys.executable, "Tools/set_repository_url.py", url]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    entry_name = "Resources/RadiomicsOutcome.json"
    for name in ("Tools/set_repository_url.py", "CMakeLists.txt", entry_name):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    assert "starts with Slicer" in set_url("https://github.com/owner/RadiomicsOutcome").stderr
    assert set_url("https://github.com/previous/SlicerOld/").returncode == 0
    assert set_url("https://github.com/owner/SlicerRadiomicsOutcome.git").returncode == 0
    home_page, *image_urls = re.findall(r'"(http.*)"', (tmp_path / "CMakeLists.txt").read_text())
    assert home_page == "https://github.com/owner/SlicerRadiomicsOutcome"
    assert json.loads((tmp_path / entry_name).read_text())["scm_url"] == f"{home_page}.git"
    prefix = "https://raw.githubusercontent.com/owner/SlicerRadiomicsOutcome/main/"
    assert [(ROOT / url.removeprefix(prefix)).is_file() for url in image_urls] == [True, True]


def test_docs_links_resolve():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    ]
    assert len(links) > 10
    assert [link for link in links if not link.exists()] == []
