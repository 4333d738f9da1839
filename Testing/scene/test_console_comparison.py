"""Comparing and rerunning from the console, with a real worker."""

import pytest

from comparison_tables import simulate_table
from radiomics_outcome.core.errors import InputError


def test_compare_and_rerun(logic, tmp_path):
    table, recipe, report = tmp_path / "t.csv", tmp_path / "weak.yaml", tmp_path / "report"
    simulate_table(0).to_csv(table)
    recipe.write_text("extends: cox\nfeatures: ['*F2']")
    outcome = {"time": "days", "event": "died", "timeUnit": "days"}
    metrics = logic.compare(table, recipes=["cox", recipe], report=report, **outcome)
    assert metrics["differences"][0]["adjusted_p_value"] < 0.05
    reply = logic.rerun(report, files={"features": table}, predictions=tmp_path / "p.csv")
    assert reply["identical"]
    assert reply["metrics"] == metrics
    with pytest.raises(InputError, match="`recipes` or `models`"):
        logic.compare(table, **outcome)
    with pytest.raises(TypeError, match="time_unit"):
        logic.compare(table, time_unit="days")
