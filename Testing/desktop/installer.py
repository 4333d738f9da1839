"""Runs inside Slicer: the Extensions Manager's "Install from file"."""

import json
import os
import subprocess
import sys
from pathlib import Path

import qt
import slicer


def install_extension():
    """Redirect the extension settings to the profile, since the default is in Slicer's directory."""
    profile = Path(os.environ["PROFILE"])
    assert not hasattr(slicer.modules, "radiomicsoutcome"), "the extension is installed already"
    (profile / "extensions").mkdir()
    settings = qt.QSettings(str(profile / "extensions.ini"), qt.QSettings.IniFormat)
    settings.setValue("Extensions/InstallPath", str(profile / "extensions"))
    settings.sync()
    archive_path = profile / "RadiomicsOutcome.zip"
    command = [sys.executable, Path(__file__).parents[2] / "Tools" / "build_archive.py"]
    if sys.platform == "darwin":
        command += ["--macos-revision", slicer.app.revision]
    subprocess.run([*command, "--out", archive_path], check=True)
    manager = slicer.app.extensionsManagerModel()
    manager.extensionsSettingsFilePath, manager.interactive = settings.fileName(), False
    assert manager.installExtension(str(archive_path))
    assert manager.isExtensionInstalled("RadiomicsOutcome")
    paths = manager.extensionModulePaths("RadiomicsOutcome")
    (profile / "module-paths.json").write_text(json.dumps(list(paths)))
