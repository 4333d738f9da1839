"""Default ONNX exports pack, and score as their own framework does."""

from pathlib import Path

import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from studies import needs_torch
from support import read_rows, write_table

X = np.random.default_rng(0).normal(size=(61, 3)).astype(np.float32)
Y = (X[:, 0] + 0.5 * np.random.default_rng(1).normal(size=61) > 0).astype(int)
PACK = ("pack", "--model", "mine.yaml", "--out", "mine.romodel")


def write_description(output, column=None):
    text = f"network: mine.onnx\ninputs: {{a: , b: , c: }}\noutput: {output}\n"
    Path("mine.yaml").write_text(text + (f"column: {column}" if column is not None else ""))


def export_sklearn(estimator, labels=Y):
    Path("mine.onnx").write_bytes(to_onnx(estimator.fit(X, labels), X[:1]).SerializeToString())
    return estimator


def pack_and_predict(run):
    run(*PACK)
    for path in Path().glob("mine.onnx*"):
        path.unlink()
    write_table(Path("new.csv"), {"id": range(len(X))} | dict(zip("abc", X.T.astype(float))))
    run("predict", "--features", "new.csv", "--model", "mine.romodel", "--out", "risk.csv")
    return [float(row["event_probability"]) for row in read_rows("risk.csv")]


def export_torch(batch_size=1, is_training=False):
    import torch

    torch.manual_seed(0)
    layers = torch.nn.Linear(3, 400), torch.nn.ReLU(), torch.nn.Dropout(), torch.nn.Linear(400, 1)
    network = torch.nn.Sequential(*layers).train(is_training)
    torch.onnx.export(network, (torch.zeros(batch_size, 3),), "mine.onnx")
    write_description("log odds")
    return network(torch.from_numpy(X)).sigmoid().detach().numpy().ravel()


@pytest.mark.parametrize("labels", [Y, np.array(["alive", "dead"])[Y]], ids=["int", "str"])
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        RandomForestClassifier(30, random_state=0),
        GradientBoostingClassifier(n_estimators=10, random_state=0),
        MLPClassifier(4, solver="lbfgs", alpha=1, max_iter=2000, random_state=0),
    ],
    ids=["logistic", "forest", "boosting", "mlp"],
)
def test_skl2onnx_matches_predict_proba(run, estimator, labels):
    expected = export_sklearn(estimator, labels).predict_proba(X)[:, 1]
    write_description("probability", 1)
    assert pack_and_predict(run) == pytest.approx(expected, abs=1e-5)


def test_probabilities_described_as_logits_are_refused(run):
    export_sklearn(LogisticRegression())
    write_description("before softmax", 1)
    assert "write 'output: probability'" in run(*PACK, succeeds=False)
    write_description("probability")
    assert "name the event's 'column'" in run(*PACK, succeeds=False)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_uncalibrated_svm_is_refused(run):
    export_sklearn(SVC())
    write_description("probability", 1)
    assert "decision values" in run(*PACK, succeeds=False)


@needs_torch
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("batch_size", [1, 4])
def test_torch_external_data_is_embedded(run, batch_size):
    expected = export_torch(batch_size)
    assert Path("mine.onnx.data").stat().st_size > 0
    assert pack_and_predict(run) == pytest.approx(expected, abs=1e-6)


@needs_torch
@pytest.mark.filterwarnings("ignore")
def test_missing_or_truncated_external_data_is_named(run):
    export_torch()
    weights = Path("mine.onnx.data")
    weights.write_bytes(weights.read_bytes()[:100])
    assert "external weights" in run(*PACK, succeeds=False)
    weights.unlink()
    assert "'mine.onnx.data', which is missing" in run(*PACK, succeeds=False)


@needs_torch
@pytest.mark.filterwarnings("ignore")
def test_torch_training_mode_is_refused(run):
    export_torch(is_training=True)
    assert "call model.eval()" in run(*PACK, succeeds=False)
