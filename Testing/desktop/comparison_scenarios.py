"""Runs inside Slicer: stacking tables and comparing recipes in the Study tab, and a saved scene."""

import random

import driver as ui
import slicer
from helpers import PROFILE, read_rows


def write_centre_table(name):
    generator, lines = random.Random(name), ["id,original_firstorder_Mean,age,relapse"]
    for index in range(40):
        mean, age = generator.gauss(0, 1), generator.randint(40, 80)
        lines.append(f"{name}{index},{mean},{age},{int(mean + generator.gauss(0, 1) > 0)}")
    (path := PROFILE / f"{name}.csv").write_text("\n".join(lines))
    return path


def click_with_mouse(name):
    ui.scroll_to_widget(name)
    widget = ui.find_widget(name)
    ui.move_mouse(widget.mapToGlobal(widget.rect.center()))
    ui.run_xdotool("click", 1)
    ui.wait_until_idle()


def scenario_stack_tables_and_compare_recipes():
    ui.show_tab("Study")
    try:
        ui.select_item("study task", "stack")
        for name in ("north", "south"):
            ui.answer_file_dialogs(write_centre_table(name))
            ui.trigger_action("study centres", "Add a centre's table…")
        ui.click_and_select_file("train", PROFILE / "stacked.csv")
        ui.save_screenshot("study-stacking")
        click_with_mouse("useTable")
        assert ui.get_text("studyCohort").startswith("80 patients")

        ui.select_item("study task", "compare_recipes")
        ui.select_item("study status", "relapse")
        ui.trigger_action("study recipes", ui.find_widget("study recipe").currentText)
        for name in ("both", "clinical"):
            path = PROFILE / f"{name}.yaml"
            path.write_text(f"learner: logistic\npenalty: 1\nrepeats: 1\nuse: {name}")
            ui.answer_file_dialogs(path)
            ui.trigger_action("study recipes", "Add a file…")
        ui.trigger_action("study inputs", "age")
        ui.select_item("study predictions", "csv")
        assert slicer.util.saveScene(str(PROFILE / "comparison.mrml"))
        slicer.mrmlScene.Clear()
        ui.wait_until_idle()
        assert ui.find_widget("study task").currentData == "train"
        slicer.util.loadScene(str(PROFILE / "comparison.mrml"))
        ui.wait_until_idle()
        ui.click_and_select_file("train", PROFILE / "comparison.study")
        assert "clinical: AUC 0." in ui.get_text("studyResult")
        assert len(read_rows("comparison-predictions.csv")) == 2 * 80
        ui.save_screenshot("study-comparison")
    finally:
        ui.show_tab("Patient")
