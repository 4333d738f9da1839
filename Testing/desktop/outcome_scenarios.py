"""Runs inside Slicer: assigning an outcome's values and joining time columns in the Study tab."""

import csv
import random

import driver as ui
from helpers import PROFILE


def write_outcome_table(path):
    generator = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "original_firstorder_Mean", "state", "death", "visit"])
        for index in range(60):
            state, days = ("DOD", "DOC", "AWD")[index % 3], generator.randint(30, 2000)
            times = ["--", days] if state == "AWD" else [days, "--"]
            writer.writerow([f"p{index}", generator.random(), state, *times])
    return path


def scenario_assign_outcome_values_and_censoring_time():
    ui.show_tab("Study")
    section = ui.find_widget("study centre").parent().parent()
    try:
        ui.click_and_select_file("study features", write_outcome_table(PROFILE / "states.csv"))
        section.collapsed = False
        choices = {"recipe": "cox", "time": "death", "time_unit": "days", "status": "state"}
        for name, value in (choices | {"event_value": "dod", "censoring_time": "visit"}).items():
            ui.select_item(f"study {name}", value)
        ui.trigger_action("study values", "doc (20): the event")
        ui.trigger_action("study values", "awd (20): no event")
        ui.click_and_select_file("train", PROFILE / "states.romodel")
        ui.save_screenshot("study-outcome-values")
        assert "dod or doc is the event (40 patients)" in ui.get_text("studyResult")
    finally:
        section.collapsed = True
        ui.show_tab("Patient")
