"""The panel's headline for a patient whose group depends on the contour."""

from dataclasses import asdict

from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.model.prediction import Prediction
from radiomics_outcome.reporting.plots import COLOURS, build_reference_plot
from radiomics_outcome.reporting.risk_card import build_risk_card
from radiomics_outcome.worker.serialisation import serialise_plot
from RadiomicsOutcomeLib.presenters import result_text
from RadiomicsOutcomeLib.presenters.assessment import PatientResults


def test_unstable_group_is_borderline():
    model = load_model("lung-ct-survival")
    prediction = Prediction(model.percentiles[20], "low", 20, {730: 0.5}, model.example.inputs)
    results = PatientResults({"card": asdict(build_risk_card(model, prediction)), "warnings": []})
    text, colour = result_text.format_headline(results)
    assert text.startswith("<big><b>Death within 2 years: 50%</b></big><br>Lower-risk half, 20th")
    assert colour == COLOURS["low"]

    results.stability = {"group_changes": True}
    text, colour = result_text.format_headline(results)
    assert "<br>Borderline between the risk groups, 20th" in text
    assert colour == COLOURS["ungrouped"]
    plot = result_text.remove_group_emphasis(
        serialise_plot(build_reference_plot(model, None, prediction))
    )
    curves = [(s["label"], s["emphasised"]) for s in plot["series"] if s["style"] == "curve"]
    assert curves == [("Lower-risk half", False), ("Higher-risk half", False)]
