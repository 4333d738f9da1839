"""A dose in the Patient tab and the console."""

import numpy as np
import pytest

from radiomics_outcome.imaging.grid import Grid
from RadiomicsOutcomeLib.presenters import commands
from scene_nodes import create_segmentation, create_volume
from simulated_dicom import write_head_and_neck_patient
from simulated_dose import add_head_and_neck_dose

MEAN = "DOSE.GTVp.original_dvh_Dmean"


def test_panel_and_console_agree_on_rtdose(session, logic, tmp_path):
    directory = write_head_and_neck_patient(tmp_path / "patient")
    dose_path = add_head_and_neck_dose(directory)
    with session.patient.edit_state() as state:
        state.protocol = "dose"
    session.queue_command(commands.open_directory(session, str(directory)))
    results = session.wait_until_idle()
    expected = logic.extract(dose_path, str(directory), "dose")["features"][MEAN]
    assert results.features["features"][MEAN] == pytest.approx(expected, rel=1e-9)
    assert session.patient.reference_image is session.patient.get_node("CT")
    curve = results.dvh_plot["series"][0]
    assert np.trapezoid(curve["y"], curve["x"]) / 100 == pytest.approx(expected, abs=0.01)


def test_dose_volume_is_assigned_by_name(session):
    grid = Grid.from_spacing((12, 12, 12), (2, 2, 2))
    mask = np.zeros(grid.shape, bool)
    mask[3:8, 3:8, 3:8] = True
    dose = create_volume("plan dose", 5.0 * np.indices(grid.shape)[0], grid)
    create_segmentation(grid, {"GTVp": mask})
    results = session.wait_until_idle()
    assert session.patient.images == {"DOSE": dose}
    assert results.features["features"][MEAN] == pytest.approx(25)
