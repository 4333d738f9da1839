"""The simulated patients' entries in Slicer's Sample Data module. Nothing is downloaded."""

from pathlib import Path
from typing import Any

import slicer

from ..presenters import commands

# The thumbnail and the command of each sample, by name.
_SAMPLES = {
    "SimulatedHeadNeckPETCT": ("Sample.png", commands.load_sample),
    "SimulatedChestCT": ("ChestSample.png", commands.load_chest_sample),
}


def register_sample() -> None:
    """Add the simulated patients to the Sample Data module."""
    import SampleData

    for name, (thumbnail, _) in _SAMPLES.items():
        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="Radiomics Outcome",
            sampleName=name,
            uris=[],
            fileNames=[],
            nodeNames=[],
            thumbnailFileName=str(Path(__file__).parents[2] / "Resources" / "Icons" / thumbnail),
            customDownloader=_open_sample,
        )


def _open_sample(source: Any) -> list[object]:
    """Queue the sample. If the packages are not installed, it loads after the installation."""
    slicer.util.selectModule("RadiomicsOutcome")
    session = slicer.util.getModuleWidget("RadiomicsOutcome").panel.session
    _, load_sample = _SAMPLES[source.sampleName]
    session.queue_command(load_sample(session))
    return []
