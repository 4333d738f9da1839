"""Runs inside Slicer: the time from a press of Next to the next patient on the screen."""

import json
import os
import time
from pathlib import Path
from statistics import median

import driver as ui
import slicer

PROFILE = Path(os.environ["PROFILE"])


def measure_step(review):
    """Press Next once the prefetch has ended, and return the wall and CPU seconds until rendered."""
    ui.wait_until_idle()
    ui.wait_until(lambda: not review.is_prefetching)
    label, expected_id = ui.find_widget("reviewPosition"), review.get_neighbour(1)
    button, start, start_cpu = (
        ui.find_widget("reviewNext"),
        time.perf_counter(),
        time.process_time(),
    )
    button.click()
    while not label.text.startswith(f"{expected_id} "):
        slicer.app.processEvents()
    slicer.util.forceRenderAllViews()
    return time.perf_counter() - start, time.process_time() - start_cpu


def measure_next_patient():
    """Step through the lung crops, and through full-size scans."""
    ui.open_module()
    ui.show_tab("Cohort")
    cohort = slicer.util.getModuleWidget("RadiomicsOutcome").panel.cohort_tab.presenter
    rows = []
    for label, path, step_count in (
        ("199 lung crops, with the plot", os.environ["LUNG_COHORT"], 12),
        ("simulated 512 x 512 x 200 CT", PROFILE / "full-size.csv", 5),
    ):
        ui.click_and_select_file("cohort file", path)
        if "plot" in label:
            cohort.set_output_path(str(PROFILE / "f.csv"))
            ui.find_widget("runCohort").click()
            ui.wait_until_idle(600)
        ui.click_button("reviewNext")
        wall, cpu = zip(*(measure_step(cohort.review) for _ in range(step_count)))
        rows.append(
            [label, *(f"{1000 * t:.0f} ms" for t in (median(wall), max(wall), median(cpu)))]
        )
    ui.save_screenshot("review-full-size")
    (PROFILE / "live.json").write_text(json.dumps(rows))
