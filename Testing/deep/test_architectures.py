"""Layer shapes against Huynh's supplement, and the parts of training against their definitions."""

import numpy as np
import pytest
import torch
from scipy.ndimage import affine_transform, gaussian_filter
from sklearn.metrics import f1_score, log_loss
from torch import nn

from radiomics_outcome.deep import augmentation, dense, training_loop, vargrad
from radiomics_outcome.deep.efficientnet import EfficientNet
from radiomics_outcome.deep.estimators import build_image_network
from radiomics_outcome.deep.onnx_export import export_network, load_onnx_weights
from radiomics_outcome.estimators.onnx_graph import export_estimator
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.artifacts.presets import load_recipe
from radiomics_outcome.metrics.classification import compute_weighted_score
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.predictors import GraphPredictor, pool_log_odds
from radiomics_outcome.model.recipe import Recipe
from radiomics_outcome.training.tuning import tune_hyperparameters
from support import ROOT

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 5))
BINARY_OUTCOME = Outcome(X[:, 0] + RANDOM.normal(0, 0.5, 80) > 0)


def list_layer_shapes(network):
    return [(m.in_features, m.out_features) for m in network.modules() if isinstance(m, nn.Linear)]


def test_m3_matches_table_c3():
    """The second layer of width 8 in the table is the dropout."""
    network = dense.build_dense_network(14, 64, 0.25)
    assert list_layer_shapes(network) == [(14, 64), (64, 32), (32, 16), (16, 8), (8, 1)]
    assert network[-2].p == 0.25


def test_m4_matches_table_c4():
    expected = [*[(14, 8)] * 3, *[(8, 8)] * 3, (56 + 14, 32), (32, 16), (16, 1)]
    assert list_layer_shapes(dense.InteractionNetwork(14, 8, 0.3)) == expected


@pytest.mark.parametrize(("name", "channels"), [("huynh-m5", 2), ("huynh-m6", 5), ("huynh-m7", 8)])
def test_image_networks_match_table_c5(name, channels):
    recipe, shapes = load_recipe(name), []
    with torch.device("meta"):
        network = build_image_network(recipe, recipe.settings)
        network.stages.register_forward_pre_hook(
            lambda _, inputs: shapes.append(inputs[0].shape[1:])
        )
        for stage in network.stages:
            stage.register_forward_hook(lambda _, inputs, output: shapes.append(output.shape[1:]))
        assert network(torch.empty(4, recipe.crop.channel_count, *recipe.crop.size)).shape == (4, 1)
    assert list(map(tuple, shapes)) == [
        (channels, 173, 191, 265),
        *((16, 87, 96, 133), (8, 87, 96, 133), (16, 44, 48, 67), (24, 22, 24, 34)),
        *((48, 11, 12, 17), (56, 11, 12, 17), (96, 6, 6, 9), (1280, 6, 6, 9)),
    ]
    assert [len(stage) for stage in network.stages[1:-1]] == [2, 3, 3, 4, 6, 9]
    assert network.stages[6][-1].drop.p == pytest.approx(0.2 * 26 / 21)


@pytest.mark.parametrize(
    ("base", "expected_count"), [("b0", 7_139_704), ("b1", 8_141_052), ("b2", 10_096_086)]
)
def test_efficientnet_parameter_count_in_2d(base, expected_count):
    with torch.device("meta"):
        network = EfficientNet(3, 0, base, 1)
    *body, last, _ = network.parameters()
    parameter_count_2d = sum(
        weights.numel() // (weights.shape[-1] if weights.ndim == 5 else 1) for weights in body
    )
    assert parameter_count_2d + 1000 * (last.numel() + 1) == expected_count


def test_masked_channels_use_each_mask():
    """The paper misprints the nodal products as using the primary tumour's mask."""
    network, stage_inputs, crop = (
        EfficientNet(2, 2, "b0", 0.25).eval(),
        [],
        torch.rand(1, 4, 8, 8, 8),
    )
    network.stages.register_forward_pre_hook(lambda _, inputs: stage_inputs.append(inputs[0][0]))
    network(crop)
    ct, pet, primary, nodes = crop[0]
    assert torch.equal(
        stage_inputs[0][4:], torch.stack([ct * primary, pet * primary, ct * nodes, pet * nodes])
    )


def test_losses_match_sklearn():
    scores, weights = X[:, 0], RANDOM.uniform(0.5, 2, 80)
    inputs = torch.tensor(np.array([scores, BINARY_OUTCOME.event, weights / weights.mean()]))
    expected = log_loss(BINARY_OUTCOME.event, 1 / (1 + np.exp(-scores)), sample_weight=weights)
    assert training_loop.compute_loss("cross-entropy", *inputs).item() == pytest.approx(expected)
    inputs[0] *= 1e6
    expected = 1 - f1_score(BINARY_OUTCOME.event, scores > 0, sample_weight=weights)
    assert training_loop.compute_loss("f1", *inputs).item() == pytest.approx(expected)


def test_affine_transform_matches_scipy():
    crop = gaussian_filter(RANDOM.random((2, 20, 26, 32)), (0, 1, 1, 1))
    transforms = (augmentation.draw_affine_transform(RANDOM) for _ in range(10_000))
    matrix, shift = next((m, s) for m, s in transforms if s.any() and m[0, 1] and m[2, 2] != 1)
    actual = augmentation.apply_affine_transform(torch.tensor(crop), 1, matrix, shift).numpy()
    centre = (np.array(crop.shape[1:]) - 1) / 2
    expected = affine_transform(
        crop[0], matrix, centre + shift - matrix @ centre, order=1, mode="grid-constant"
    )
    np.testing.assert_allclose(actual[0], expected, atol=1e-9)
    assert set(np.unique(actual[1])) == {0, 1}


def test_augmentation_frequencies_and_ranges():
    matrices, shifts = map(
        np.array, zip(*(augmentation.draw_affine_transform(RANDOM) for _ in range(3000)))
    )
    zooms = np.linalg.det(matrices) ** (-1 / 3)
    degrees = np.degrees(np.arccos(np.clip((np.trace(matrices.T) * zooms - 1) / 2, -1, 1)))
    frequencies = [
        np.mean(degrees > 1e-3),
        np.mean(np.abs(zooms - 1) > 1e-9),
        shifts.any(axis=1).mean(),
    ]
    assert frequencies == pytest.approx([0.2, 0.2, 0.1], abs=0.025)
    assert [degrees.max(), zooms.min(), zooms.max(), shifts.max()] == pytest.approx(
        [15, 0.9, 1.1, 5], rel=0.02
    )


def train_dense_network(last_epoch, first_epoch=1, **options):
    schedule = training_loop.TrainingSchedule(
        "adam", 0.01, 1e-7, "cross-entropy", last_epoch, first_epoch, 8, 0
    )
    return training_loop.train_network(
        lambda: dense.build_dense_network(5, 16, 0.25).double(),
        lambda batches, random: [torch.tensor(X[rows]) for rows in batches],
        *(BINARY_OUTCOME, (np.arange(60), np.arange(60, 80)), schedule, 80),
        **options,
    )


def test_best_epoch_selected(monkeypatch):
    def record_score(*arguments):
        records.append((compute_weighted_score(*arguments), len(records) + 4, arguments[3]))
        return records[-1][0]

    records = []
    monkeypatch.setattr(training_loop, "compute_weighted_score", record_score)
    network, epoch = train_dense_network(40, 4)
    _, best_epoch, scores = max(records)
    assert (len(records), epoch) == (37, best_epoch)
    assert best_epoch < 40
    np.testing.assert_array_equal(network(torch.tensor(X[60:])).detach()[:, 0], scores)


def test_checkpoint_resume_is_exact(tmp_path, monkeypatch):
    monkeypatch.setattr(training_loop, "CHECKPOINT_INTERVAL_SECONDS", 0)

    def interrupt(epoch_count):
        epoch_counts.append(epoch_count)
        if len(epoch_counts) == 4:
            raise KeyboardInterrupt

    epoch_counts, checkpoint_path = [], tmp_path / "one.checkpoint"
    with pytest.raises(KeyboardInterrupt):
        train_dense_network(8, 8, checkpoint_path=checkpoint_path, on_epoch_end=interrupt)
    resumed, uninterrupted = (
        train_dense_network(
            8, 8, checkpoint_path=checkpoint_path, on_epoch_end=epoch_counts.append
        )[0],
        train_dense_network(8, 8)[0],
    )
    assert epoch_counts[4:] == [3, 1, 1, 1, 1, 1]
    assert all(map(torch.equal, resumed.parameters(), uninterrupted.parameters()))


def test_checkpoint_waits_for_interval_or_last_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr(training_loop, "CHECKPOINT_INTERVAL_SECONDS", np.inf)
    path, is_written = tmp_path / "one.checkpoint", []
    train_dense_network(
        3, checkpoint_path=path, on_epoch_end=lambda _: is_written.append(path.exists())
    )
    assert is_written == [False, False, False, True]


@pytest.mark.parametrize(
    ("learner", "optimiser", "loss"),
    [("network", "sgd", "cross-entropy"), ("interaction", "adam", "f1")],
)
def test_table_network_learns_and_exports(learner, optimiser, loss):
    settings = {
        "optimiser": optimiser,
        "loss": loss,
        "learning_rate": 0.1 if optimiser == "sgd" else 0.01,
        "first_epoch": 5,
        "epsilon": 1e-7,
        "epochs": 60,
        "members": 2,
    }
    estimator, _ = tune_hyperparameters(
        Recipe(name="test", learner=learner, **settings), X, BINARY_OUTCOME, []
    )
    assert np.mean((estimator.predict_scores(X) > 0) == (X[:, 0] > 0)) > 0.8
    graph = GraphPredictor(onnx=export_estimator(estimator, 5))
    np.testing.assert_allclose(graph(X), estimator.predict_scores(X), atol=1e-7)
    np.testing.assert_allclose(graph(X[:1]), estimator.predict_scores(X[:1]), atol=1e-7)


def test_vargrad_of_quadratic():
    class Quadratic(nn.Module):
        def forward(self, crops):
            return 1e-4 * crops[:, 0].square().sum()

    crop = RANDOM.random((2, 12, 14, 16))
    variance = vargrad.compute_gradient_variance([Quadratic()], crop, lambda *_: None)
    # The slope of the probability is 2e-4 x p(1 - p) times the voxel, however the copy was shifted.
    probability = 1 / (1 + np.exp(-1e-4 * np.square(crop[0]).sum()))
    expected = (2e-4 * probability * (1 - probability) * 0.05) ** 2 * 35 / 36
    assert variance[0].mean() == pytest.approx(expected, rel=0.02)
    assert (len(set(vargrad.SHIFTS)), variance[1].max()) == (36, 0)
    attention = vargrad.normalise_attention_map(variance[0])
    assert (np.mean(attention > 0), attention.max()) == pytest.approx((0.05, 1), abs=0.001)


@pytest.mark.parametrize("model_path", sorted(ROOT.glob("Testing/formats/*/network.romodel")))
def test_stored_weights_fit_architecture(model_path):
    model = load_model(str(model_path))
    network = load_onnx_weights(
        build_image_network(model.recipe, model.settings), model.network.members[0].onnx
    )
    score = network(torch.tensor(model.network.example_crop[None]).float()).item()
    assert pool_log_odds(np.array([score])) == pytest.approx(model.network.example, abs=1e-3)


def test_export_replaces_weights_of_traced_architecture():
    example = torch.zeros(2, 5, dtype=torch.float64)
    # Equal tensors in the first network must not be merged in the graph.
    for initialise in (torch.nn.init.ones_, torch.nn.init.normal_):
        network = dense.InteractionNetwork(5, 3, 0.3).double().eval()
        for parameter in network.parameters():
            initialise(parameter)
        graph = GraphPredictor(onnx=export_network(network, example, (0,)).SerializeToString())
        np.testing.assert_allclose(graph(X), network(torch.tensor(X)).detach()[:, 0], atol=1e-7)
