"""Runs inside a Slicer that was started without the module: the module's load time."""

import os
import sys
import time
from pathlib import Path

import qt
import slicer


def measure_module_load():
    """Load the module, and write the elapsed time to seconds.txt."""
    assert not [name for name in sys.modules if name.lower().startswith("radiomics")]
    factory, start = slicer.app.moduleManager().factoryManager(), time.perf_counter()
    factory.registerModule(qt.QFileInfo(os.environ["MODULE"]))
    assert factory.loadModules(["RadiomicsOutcome"])
    sys.modules["RadiomicsOutcome"]._register_layout_and_sample()
    (Path(os.environ["PROFILE"]) / "seconds.txt").write_text(str(time.perf_counter() - start))
