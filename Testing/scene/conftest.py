"""Real MRML scenes from the slicer-core wheel, and a real worker."""

import sys
import time

import pytest

from RadiomicsOutcomeLib.environment import WorkerEnvironment
from RadiomicsOutcomeLib.worker_client import WorkerClient

slicer = pytest.importorskip("slicer", reason="slicer-core has no wheel for this system")


@pytest.fixture(scope="session")
def worker(tmp_path_factory):
    environment = WorkerEnvironment(tmp_path_factory.mktemp("home"))
    environment.set_interpreter(sys.executable)
    client = WorkerClient(environment)
    yield client
    client.stop()


@pytest.fixture
def scene(tmp_path):
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    cache, io_manager = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(str(tmp_path / "cache"))
    io_manager.SetCacheManager(cache)
    scene.SetDataIOManager(io_manager)
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    logics = [
        *(slicer.vtkSlicerVolumesLogic(), slicer.vtkSlicerSegmentationsModuleLogic()),
        slicer.vtkSlicerMarkupsLogic(),
    ]
    for logic in logics:
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
    scene.volumes = logics[0]
    yield scene
    scene.Clear(True)


@pytest.fixture
def logic(scene, worker):
    from RadiomicsOutcomeLib.logic import Logic

    return Logic(worker)


@pytest.fixture
def session(scene, worker):
    from RadiomicsOutcomeLib.presenters.session import Session

    class BlockingSession(Session):
        def wait_until_idle(self):
            deadline = time.monotonic() + 120
            while self.is_busy:
                assert time.monotonic() < deadline
                self.process_events()
                time.sleep(0.001)
            return self.results

    session = BlockingSession(scene, worker)
    session.start_observing()
    yield session
    session.stop_observing()
