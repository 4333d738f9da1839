"""Runs inside Slicer: the latency from a brush stroke to updated results, on a full-size scan."""

import json
import os
import time
from pathlib import Path
from statistics import median

import driver as ui
import numpy as np
import qt
import slicer

import scene_nodes
from radiomics_outcome.imaging.grid import Grid
from RadiomicsOutcomeLib.presenters.commands import open_model
from RadiomicsOutcomeLib.presenters.session import DEBOUNCE_SECONDS

PROFILE = Path(os.environ["PROFILE"])
STROKE_COUNT = 9


def open_patient():
    """Load patient.npz into the scene, and return its segmentation node."""
    arrays = np.load(PROFILE / "patient.npz")
    ui.open_module()
    ui.wait_until(lambda: list(Path(os.environ["NUMBA_CACHE_DIR"]).glob("*.done")), 300)
    for role in ("CT", "PET"):
        scene_nodes.create_volume(
            role, arrays[role], Grid(arrays[role].shape, arrays[f"{role} affine"])
        )
    grid = Grid(arrays["CT"].shape, arrays["CT affine"])
    node = scene_nodes.create_segmentation(grid, {name: arrays[name] for name in ("GTVp", "GTVn")})
    ui.wait_until_idle()
    ui.click_button("isSuv")
    return node


def measure_network_scoring():
    """Time a network's scoring; the gaps of a 10 ms timer measure the longest GUI stall."""
    open_patient()
    session, tick_times, timer, rows = ui.get_session(), [], qt.QTimer(), []
    timer.timeout.connect(lambda: tick_times.append(time.perf_counter()))
    for label, step in (
        (
            "opening the model, and scoring",
            lambda: session.queue_command(open_model(session, str(PROFILE / "m7.romodel"))),
        ),
        ("scoring again", session.recompute_results),
    ):
        tick_times[:] = [time.perf_counter()]
        timer.start(10)
        step()
        assert ui.wait_until_idle().risk, session.results.notice
        timer.stop()
        status = Path(f"/proc/{session.worker._process.pid}/status").read_text()
        peak_megabytes = int(status.partition("VmHWM:")[2].split()[0]) / 1024
        times = (
            f"{tick_times[-1] - tick_times[0]:.1f} s",
            f"{1000 * np.diff(tick_times).max():.0f} ms",
        )
        rows.append([label, *times, f"{peak_megabytes:,.0f} MB"])
    ui.save_screenshot("network")
    (PROFILE / "live.json").write_text(json.dumps(rows))


def measure_live_updates():
    """Time the panel's updates after brush strokes, then the console's methods."""
    node = open_patient()
    ui.click_button("drawGTVp")
    session, panel = ui.get_session(), slicer.util.getModuleWidget("RadiomicsOutcome").panel
    centre = np.array(node.GetSegmentCenterRAS(session.patient.get_segment_ids("GTVp")[0]))
    events, redraw_seconds = {}, [0.0]
    stroke_length = 1.4 * float(np.load(PROFILE / "patient.npz")["radius"])

    def redraw_with_timing(redraw=panel._refresh):
        start = time.perf_counter()
        for result in ("risk", "table"):
            if (
                "request_time" in events
                and result not in session.results.stale
                and result not in events
            ):
                events[result] = start - events["request_time"] - redraw_seconds[0]
                events["showing"] = result
        redraw()
        redraw_seconds[0] += time.perf_counter() - start
        if result := events.pop("showing", None):
            events[f"{result} redraw"] = time.perf_counter() - start

    def serialise_with_timing(*arguments, serialise=session.patient.serialise_case, **options):
        events.clear()
        events["request_time"], redraw_seconds[0] = time.perf_counter(), 0.0
        return serialise(*arguments, **options)

    panel._refresh, session.patient.serialise_case = redraw_with_timing, serialise_with_timing
    rows = []
    for label, result, choice in (
        ("risk, lung-ct-survival", "risk", ("model", "lung-ct-survival")),
        ("risk, simulated-head-neck", "risk", ("model", "simulated-head-neck")),
        ("851-feature table of GTVp", "table", ("protocol", "pyradiomics-wavelet")),
    ):
        if result == "table":
            ui.select_item("model", "")
            ui.select_node("imagePET", None)
            ui.trigger_action("sourceGTVn", "Not drawn yet")
        ui.select_item(*choice)
        runs = []
        for _ in range(STROKE_COUNT):
            angle = 0.23 * (len(runs) + STROKE_COUNT * len(rows))
            results = ui.drag_mouse(
                centre, centre + stroke_length * np.array([np.cos(angle), np.sin(angle), 0])
            )
            assert results.risk if result == "risk" else results.features, results.notice
            runs.append(dict(events))
        assert len({run["request_time"] for run in runs}) == STROKE_COUNT
        times = [run[result] for run in runs]
        durations = (
            median(times),
            max(times),
            DEBOUNCE_SECONDS,
            median(run[f"{result} redraw"] for run in runs),
        )
        rows.append([label, *(f"{1000 * duration:.0f} ms" for duration in durations)])
    assert len(results.features["features"]) == 851
    tumour_volume = f"{results.features['regions']['CT.GTVp']['millilitres']:.0f} mL"
    measurements = {
        "tumour": tumour_volume,
        "panel": rows,
        "console": list(generate_console_rows(node)),
    }
    (PROFILE / "live.json").write_text(json.dumps(measurements))


def measure_call(function):
    """Return the seconds of one call of `function`."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def generate_console_rows(node):
    """Time console methods. Translating the region before each call avoids the worker's cache."""
    from RadiomicsOutcome import RadiomicsOutcomeLogic

    slicer.util.selectModule("Data")
    ui.get_session().stop_observing()
    logic, case = RadiomicsOutcomeLogic(), (slicer.util.getNode("CT"), (node, "GTVp"))
    translation = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetAndObserveTransformNodeID(translation.GetID())
    matrix = np.eye(4)
    for label, call in {
        "extract, 851 features": lambda: logic.extract(*case, "pyradiomics-wavelet"),
        "predict": lambda: logic.predict(*case, "lung-ct-survival"),
        "featureMap of contrast": lambda: logic.featureMap(*case, "original_glcm_Contrast"),
    }.items():
        times = []
        for _ in range(3):
            matrix[0, 3] += 0.8
            slicer.util.updateTransformMatrixFromArray(translation, matrix)
            times.append(measure_call(call))
        yield label, f"{1000 * median(times):.0f} ms"


def measure_training():
    """Time training through the console and through the Study tab."""
    from RadiomicsOutcome import RadiomicsOutcomeLogic

    open_patient()
    logic, model_path = RadiomicsOutcomeLogic(), PROFILE / "m.romodel"

    def train_in_console(table):
        options = {"time": "days", "event": "died", "recipe": "cox", "report": PROFILE / "report"}
        return measure_call(lambda: logic.train(table, model_path, **options))

    def train_in_study_tab(table):
        ui.show_tab("Study")
        ui.click_and_select_file("study features", table)
        outcome = {"time": "days", "time_unit": "days", "status": "died"}
        for field, value in outcome.items():
            ui.select_item(f"study {field}", value)
        ui.select_item("study recipe", "cox")
        study = slicer.util.getModuleWidget("RadiomicsOutcome").panel._study
        ui.get_session().queue_command(study.run_task(str(model_path)))
        seconds = measure_call(ui.wait_until_idle)
        assert study.result, ui.get_session().error_message
        return seconds

    tables = [PROFILE / f"{size}.csv" for size in (100, 1000)]
    # The first study also imports its libraries.
    train_in_console(tables[0])
    rows = [
        [label, *(f"{function(table):.1f} s" for table in tables)]
        for label, function in (("console", train_in_console), ("Study tab", train_in_study_tab))
    ]
    (PROFILE / "live.json").write_text(json.dumps(rows))
