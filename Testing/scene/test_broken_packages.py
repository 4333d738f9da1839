"""The panel with a worker whose packages cannot be imported."""

import os
import sys
import time

from RadiomicsOutcomeLib.environment import WorkerEnvironment
from RadiomicsOutcomeLib.presenters.session import Session
from RadiomicsOutcomeLib.worker_client import WorkerClient


def test_panel_reports_import_error(scene, tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError('this numpy is too new')")
    environment = WorkerEnvironment(tmp_path / "home", os.environ | {"PYTHONPATH": str(tmp_path)})
    environment.set_interpreter(sys.executable)
    session, deadline = Session(scene, WorkerClient(environment)), time.monotonic() + 120
    session.start_observing()
    while session.is_busy:
        assert time.monotonic() < deadline
        session.process_events()
        time.sleep(0.001)
    session.stop_observing()
    assert "this numpy is too new" in session.results.notice
    assert session.results.features is None
