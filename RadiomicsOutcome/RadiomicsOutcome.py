"""The module classes that Slicer loads. They delegate to RadiomicsOutcomeLib."""

from functools import cache
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from radiomics_outcome.ipc.requests import SamplePatientRequest
from RadiomicsOutcomeLib.environment import WorkerEnvironment
from RadiomicsOutcomeLib.logic import Logic
from RadiomicsOutcomeLib.worker_client import WorkerClient


@cache
def _get_shared_worker() -> WorkerClient:
    """Return the one worker that the panel and the console share."""
    worker = WorkerClient(WorkerEnvironment(startup_variables=slicer.util.startupEnvironment()))
    slicer.app.aboutToQuit.connect(lambda: worker.stop())
    return worker


class RadiomicsOutcome(ScriptedLoadableModule):
    """The module's metadata."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Radiomics Outcome"
        parent.categories = ["Quantification"]
        parent.dependencies = [
            "Markups",
            "Plots",
            "SampleData",
            "SegmentEditor",
            "Segmentations",
            "Tables",
        ]
        parent.contributors = ["The RadiomicsOutcome maintainers"]
        parent.helpText = (
            "Outline a tumour or draw a box, and see its radiomic features, a risk score and "
            "Kaplan-Meier curves. For research use only: it is not a medical device."
        )
        parent.acknowledgementText = "Each built-in model's card credits the data behind it."
        slicer.app.startupCompleted.connect(_register_layout_and_sample)


def _register_layout_and_sample() -> None:
    if slicer.app.layoutManager():
        from RadiomicsOutcomeLib.views import layout, sample_data

        layout.register_layout()
        sample_data.register_sample()


class RadiomicsOutcomeLogic(Logic, ScriptedLoadableModuleLogic):
    """`extract`, `predict`, `extractCohort`, `train`, `validate` and the rest of docs/console.md."""

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        Logic.__init__(self, _get_shared_worker())


class RadiomicsOutcomeWidget(ScriptedLoadableModuleWidget):
    """Forwards the module's life cycle to its panel."""

    def setup(self) -> None:
        from RadiomicsOutcomeLib.presenters.session import Session
        from RadiomicsOutcomeLib.views.panel import ModulePanel

        super().setup()
        self.logic = RadiomicsOutcomeLogic()
        self.panel = ModulePanel(Session(slicer.mrmlScene, self.logic.worker), self.parent)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()


class RadiomicsOutcomeTest(ScriptedLoadableModuleTest):
    """The self-test of Reload and Test. The full suite is in the repository's Testing directory."""

    def runTest(self) -> None:
        self.test_sample_patient_features_and_risk()

    def test_sample_patient_features_and_risk(self) -> None:
        from RadiomicsOutcomeLib.scene.sample import add_sample_nodes

        logic = RadiomicsOutcomeLogic()
        if not logic.worker.environment.is_ready:
            self.skipTest("the packages are not installed; press Install in the panel")
        sample = logic.worker.call(SamplePatientRequest())
        volumes, segmentation, segment_ids = add_sample_nodes(slicer.mrmlScene, sample)
        try:
            ct = volumes["CT"]
            regions = {name: (segmentation, segment_id) for name, segment_id in segment_ids.items()}
            mask = slicer.util.arrayFromSegmentBinaryLabelmap(*regions["GTVp"], ct) > 0
            features = logic.extract({"CT": ct}, regions, "pyradiomics")["features"]
            mean = features["CT.GTVp.original_firstorder_Mean"]
            assert abs(mean - slicer.util.arrayFromVolume(ct)[mask].mean()) < 1e-9
            with_nodes, without_nodes = (
                logic.predict(volumes, regions | override, "simulated-head-neck")["contributions"]
                for override in ({}, {"GTVn": None})
            )
            node_volume = "CT.GTVn.original_shape_VoxelVolume"
            assert with_nodes[node_volume] > without_nodes[node_volume]
        finally:
            for node in (*volumes.values(), segmentation):
                slicer.mrmlScene.RemoveNode(node)
        self.delayDisplay("The self-test passed.")
