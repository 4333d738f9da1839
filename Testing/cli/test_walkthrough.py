"""The commands of docs/walkthrough.md run, and give the files and the figures that the page states."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "walkthrough.md"


def read_metrics(directory):
    return json.loads(Path(directory, "metrics.json").read_text("utf-8"))


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_walkthrough(run, data):
    text = PAGE.read_text("utf-8")
    for name in ("oropharynx", "hn1"):
        Path("tables", name).mkdir(parents=True)
        for path in (data / "tables" / name).iterdir():
            shutil.copyfile(path, Path("tables", name, path.name))
    for name, content in re.findall(r"```yaml\n# (\S+)\n(.*?)```", text, re.S):
        Path(name).write_text(content)
    script = re.search(r"```sh\n(.*?)```", text, re.S)[1].replace("\\\n", "")
    outputs = [run(*shlex.split(line)[1:]) for line in script.splitlines() if line]
    assert len(outputs) <= 5
    assert "The numbers are identical" in outputs[-1]

    listed_paths = re.findall(r"`((?:comparison|training|validation)/\S+)`", text)
    assert len(listed_paths) > 20
    assert [path for path in listed_paths if not Path(path).is_file()] == []

    comparison, training, validation = map(read_metrics, ("comparison", "training", "validation"))
    results = [
        *comparison["results"].values(),
        validation,
        validation["comparisons"]["volume and clinical inputs"],
    ]
    for result in results:
        assert "{value:.3f} ({low:.3f} to {high:.3f})".format(**result["c_index"]) in text
    assert training["c_index"] == comparison["results"]["four-features"]["c_index"]
    assert min(row["adjusted_p_value"] for row in comparison["differences"]) > 0.05
    assert len(validation["risk_groups"]) == 3
    for metrics in (training, validation):
        assert "no significant incremental value over volume and clinical" in metrics["findings"][1]
    assert "but not than volume and clinical inputs together" in training["findings"][2]

    # HPV-negative patients are the most frequent in hn1, but the reference level is training's.
    assert "negative vs positive" in [
        row["Comparison"] for row in read_rows("validation/ratios.csv")
    ]
    # Groups by quantiles keep their patients, so their curves are not drawn twice.
    assert not Path("validation/recalibrated-kaplan-meier.svg").exists()
