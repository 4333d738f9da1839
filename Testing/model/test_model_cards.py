"""The grouping of the built-in models, and the calibration plots of their cards."""

import numpy as np
import pytest
from scipy.stats import binomtest

from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.artifacts.presets import list_presets
from radiomics_outcome.metrics.horizon import HorizonOutcome
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.model_order import format_group_heading, sort_models
from radiomics_outcome.reporting.formatting import build_card_sections
from radiomics_outcome.reporting.model_card import build_calibration_plot, render_model_card

MODELS = sort_models({name: load_model(name) for name in list_presets("model")})


def test_models_are_grouped_with_simulated_last():
    groups = {}
    for name, model in MODELS.items():
        groups.setdefault(format_group_heading(model), []).append(name)
    assert [name for names in groups.values() for name in names] == list(MODELS)
    assert groups["Head and neck: overall survival"][0] == "head-neck-survival"
    assert groups["Lung nodule: malignancy"][0] == "lung-nodule-malignancy"
    assert list(MODELS)[-1] == "simulated-head-neck"
    assert "Other" not in groups


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.is_trained])
def test_trained_model_has_complete_card(name):
    model = MODELS[name]
    sections = dict(build_card_sections(model))
    assert {"Population", "Limits"} <= sections.keys()
    assert model.card.licence
    assert sections["Performance"][1].startswith("Volume alone: 0.")
    curve = build_calibration_plot(model).series[0]
    assert len(curve.x) >= 3
    assert curve.x == sorted(curve.x)
    assert all(part.setting.remove_specks for part in model.protocol.parts)


def test_card_page_has_plot_and_escapes_text():
    model = MODELS["oropharynx-survival"]
    card = model.card.model_copy(update={"summary": "<b>age</b>"})
    page = render_model_card(model.model_copy(update={"card": card}))
    assert "&lt;b&gt;age" in page
    assert "<th>Calibration</th>" in page


def test_calibration_group_with_one_outcome_has_exact_interval():
    event = np.arange(40) >= 20
    points = HorizonOutcome.from_outcome(Outcome(event), None).compute_calibration(event * 0.9, 2)
    for (_, observed), event_count in zip(points, (0, 20), strict=True):
        expected = binomtest(event_count, 20).proportion_ci()
        assert (observed.low, observed.high) == pytest.approx(tuple(expected))
