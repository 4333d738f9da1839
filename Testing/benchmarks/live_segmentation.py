"""Runs inside Slicer: the latency from a box's second corner to the risk in the panel."""

import json
import os
import time
from pathlib import Path

import driver as ui
import numpy as np
import qt
import slicer

import scene_nodes
from radiomics_outcome.imaging.grid import Grid
from RadiomicsOutcomeLib.views.layout import jump_to_point

PROFILE = Path(os.environ["PROFILE"])
BOX_COUNT = 8


def measure_box_to_risk():
    """Write the seconds for each box, which include the depth estimate and the rendering."""
    arrays = np.load(PROFILE / "chest.npz")
    ui.open_module()
    ui.wait_until(lambda: list(Path(os.environ["NUMBA_CACHE_DIR"]).glob("*.done")), 600)
    voxels = arrays["voxels"]
    scene_nodes.create_volume("CT", voxels, Grid(voxels.shape, arrays["affine"]))
    ui.wait_until_idle()
    ui.select_item("model", "lung-ct-survival")
    corners = np.sort(arrays["corners"] * (-1, -1, 1), axis=0)
    corners[:, 2] = corners[:, 2].mean()

    session, timestamps, seconds = ui.get_session(), {}, []
    previous_risk, previous_segment_ids, rendered_views = None, [], set()

    def record_risk():
        risk = session.results.risk
        if risk and risk is not previous_risk and "risk" not in timestamps:
            # The time includes rendering the contour in every view and painting the headline.
            for name in manager.sliceViewNames():
                if name not in rendered_views:
                    manager.sliceWidget(name).sliceView().forceRender()
            headline.repaint()
            timestamps["risk"] = time.perf_counter()

    def record_render(name):
        if session.patient.get_segment_ids("GTVp") != previous_segment_ids:
            rendered_views.add(name)

    manager, headline = slicer.app.layoutManager(), ui.find_widget("headline")
    for name in manager.sliceViewNames():
        render_window = manager.sliceWidget(name).sliceView().renderWindow()
        render_window.AddObserver("EndEvent", lambda *_, name=name: record_render(name))
    view = manager.sliceWidget("Red").sliceView()
    view.interactor().AddObserver(
        "LeftButtonReleaseEvent", lambda *_: timestamps.update(release=time.perf_counter()), 100
    )
    timer = qt.QTimer()
    timer.timeout.connect(record_risk)
    timer.start(2)
    for index in range(BOX_COUNT):
        timestamps.clear()
        rendered_views.clear()
        previous_segment_ids = session.patient.get_segment_ids("GTVp")
        jump_to_point(corners.mean(axis=0), should_centre=False)
        ui.click_button("boxGTVp")
        # Each box differs, so that no result comes from a cache.
        margin = (1 + 0.6 * index) * np.array([[-1, -1, 0], [1, 1, 0]])
        previous_risk = ui.click_in_slice(*(corners + margin)).risk
        assert previous_risk, session.error_message
        seconds.append(timestamps["risk"] - timestamps["release"])
    timer.stop()
    result = {"seconds": seconds, "millilitres": previous_risk["regions"]["CT.GTVp"]["millilitres"]}
    (PROFILE / "box.json").write_text(json.dumps(result))
