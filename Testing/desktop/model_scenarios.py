"""Runs inside Slicer: the model list, the clinical form, and models side by side."""

import driver as ui
import numpy as np
import slicer
from helpers import DATA_DIRECTORY, get_legend, get_lung_paths
from segmentation_scenarios import read_mask_points

from RadiomicsOutcomeLib.scene.volumes import set_lung_window
from RadiomicsOutcomeLib.views.layout import jump_to_point

NODULE_ID = "LIDC-IDRI-0003_R_4"
# Example values. LIDC-IDRI records none of them.
NODULE_VALUES = {
    "age": "64",
    "sex": "male",
    "family_history": "no",
    "emphysema": "yes",
    "nodule_type": "solid",
    "upper_lobe": "yes",
    "nodule_count": "1",
    "spiculation": "no",
    "ever_smoked": "yes",
    "previous_cancer": "no",
}


def enter_values(values):
    for name, value in values.items():
        field = ui.find_widget(f"value {name}")
        if field.inherits("QComboBox"):
            assert field.findData(value) >= 0, f"{name} has no level {value}"
            field.currentIndex = field.findData(value)
        else:
            field.selectAll()
            field.insert(value)
    return ui.wait_until_idle()


def assert_fully_visible(name):
    widget = ui.find_widget(name)
    assert widget.visibleRegion().boundingRect().size() == widget.size, f"{name} is clipped"
    assert widget.height >= widget.heightForWidth(widget.width), f"{name} is too short"


def get_model_title(name):
    return ui.get_session().models[name]["title"]


def scenario_compare_nodule_models():
    get_lung_paths()
    directory = DATA_DIRECTORY / "nodules"
    points, _ = read_mask_points(directory / "mask" / f"{NODULE_ID}.nii.gz")
    set_lung_window(slicer.util.loadVolume(str(directory / "image" / f"{NODULE_ID}.nii.gz")))
    ui.select_item("model", "lung-nodule-malignancy")
    assert ui.find_widget("model").currentText.endswith("needs GTVp")
    assert not ui.find_widget("petWeight").visible
    corners = np.array([points.min(axis=0) - 2, points.max(axis=0) + 2])
    corners[:, 2] = points[:, 2].mean()
    jump_to_point(corners.mean(axis=0), should_centre=False)
    ui.click_button("boxGTVp")
    assert ui.click_in_slice(*corners).risk
    for name in ("brock", "mayo"):
        ui.trigger_action("compare", get_model_title(name))
    assert "Enter 8 values" in ui.get_text("riskSummary")
    ui.find_widget("riskSummary").linkActivated("values")
    results = enter_values(NODULE_VALUES)
    assert_fully_visible("riskSummary")
    summary = ui.get_text("riskSummary")
    for risk in (results.risk, *results.compared_risks.values()):
        assert risk["card"]["model"] in summary
        assert risk["card"]["probabilities"][0][1] in summary
    assert results.risk["card"]["bars"][0]["label"] in summary
    ui.save_screenshot("nodule")

    brock_score = results.compared_risks["brock"]["score"]
    scroll_position = ui.find_widget("sections").verticalScrollBar().value
    results = ui.select_item("model", "brock")
    assert ui.find_widget("sections").verticalScrollBar().value == scroll_position
    assert results.risk["score"] == brock_score
    assert list(results.compared_risks) == ["lung-nodule-malignancy", "mayo"]
    assert len(ui.trigger_action("compare", "All of this group").compared_risks) == 4
    assert_fully_visible("riskSummary")


def scenario_head_and_neck_model_with_card():
    ui.click_button("sample")
    ui.select_item("model", "head-neck-survival")
    levels = {"sex": "male", "HPV": "positive", "T": "t2", "N": "n1", "ECOG": "0"}
    card = enter_values({"age": "61", "tumour_site": "oropharynx", **levels}).risk["card"]
    ui.click_button("drawGTVp")
    for name in ("headline", "riskSummary", "drawGTVp"):
        assert_fully_visible(name)
    assert card["intervals"][0].startswith("95% CI")
    assert card["intervals"][0] in ui.get_text("riskSummary")
    ui.save_screenshot("neck")
    ui.click_button("drawGTVp")
    ui.click_button("showCard")
    assert "Perfect calibration" in get_legend()
    ui.save_screenshot("neck-card")
    ui.click_button("showCard")

    ui.select_item("model", "ang-oropharynx")
    assert "Enter 1 clinical value" in ui.get_text("headline")
    assert enter_values({"pack_years": "5"}).risk["group"] == "low"
    assert len([label for label in get_legend() if "risk" in label]) == 3
    ui.save_screenshot("ang")
