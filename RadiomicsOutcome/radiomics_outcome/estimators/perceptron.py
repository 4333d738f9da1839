"""A multilayer perceptron with one hidden layer of rectified linear units."""

from math import cos, exp, log1p, pi, sqrt
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field

from ..core.arrays import BoolArray, FloatArray
from ..core.jit import compile_summing_kernel
from ..metrics.outcome import Outcome
from ..model.selection_steps import NonNegative
from .base import BinaryClassifier, EstimatorSettings

if TYPE_CHECKING:
    from .onnx_graph import OnnxGraphBuilder

_STEP_COUNT = 200
_LEARNING_RATE = 0.1
# Units often end with zero gradient, so a narrow network is restarted until this many were trained.
_MIN_TRAINED_UNITS = 6

_UnitCount = Annotated[int, Field(ge=1, le=256)]


class PerceptronSettings(EstimatorSettings):
    """The recipe keys of the learner `mlp`."""

    decay: NonNegative | list[NonNegative] = [0.3, 0.1, 0.03, 0.01, 0.003]
    hidden: _UnitCount | list[_UnitCount] = 4


class MultilayerPerceptron(BinaryClassifier):
    """Minimises the mean cross-entropy plus `decay` / 2 times the squared weights, by full-batch Adam.

    Args:
        decay: The weight decay. Biases are not penalised.
        hidden: The number of hidden units.
        random_state: The seed of the initial weights.
    """

    settings_schema = PerceptronSettings
    description = "a network with one hidden layer"
    refinable_settings = ("decay",)
    recipe_options = ("network_sizes",)

    def __init__(self, decay: float = 0.01, hidden: int = 4, random_state: int = 0) -> None:
        self.decay = decay
        self.hidden = hidden
        self.random_state = random_state

    @classmethod
    def compile_kernels(cls, X: FloatArray, outcome: Outcome) -> None:
        cls().fit_validated(X, outcome)

    def fit_validated(self, X: FloatArray, outcome: Outcome) -> Self:
        columns, column_count = np.ascontiguousarray(X.T), X.shape[1]
        row_weights = outcome.sample_weights / outcome.sample_weights.sum()
        restart_count = -(-_MIN_TRAINED_UNITS // self.hidden)
        shape = restart_count, self.hidden + 1, column_count + 2
        random = np.random.default_rng(self.random_state)
        networks = random.normal(0, 1 / sqrt(column_count + 1), shape)
        networks[:, :, column_count] = networks[:, -1] = 0
        losses = [
            _train_parameters(parameters, columns, outcome.event, row_weights, self.decay)
            for parameters in networks
        ]
        parameters = networks[np.argmin(losses)]
        self.hidden_weights_ = parameters[:-1, :column_count].T
        self.hidden_biases_ = parameters[:-1, column_count]
        self.output_weights_ = parameters[:-1, -1]
        self.intercept_ = parameters[-1, column_count]
        self.training_scores_ = self.predict_scores(X)
        return self

    def predict_scores(self, X: FloatArray) -> FloatArray:
        activations = np.maximum(X @ self.hidden_weights_ + self.hidden_biases_, 0)
        return np.asarray(activations @ self.output_weights_ + self.intercept_)

    def add_to_onnx_graph(self, graph: "OnnxGraphBuilder", input_name: str) -> str:
        hidden_inputs = graph.add_affine(input_name, self.hidden_weights_, self.hidden_biases_)
        activations = graph.add_node("Relu", hidden_inputs)
        return graph.add_affine(activations, self.output_weights_[:, None], self.intercept_)


@compile_summing_kernel
def _train_parameters(
    parameters: FloatArray,
    columns: FloatArray,
    event: BoolArray,
    row_weights: FloatArray,
    decay: float,
) -> float:
    """Train `parameters` in place, and return the penalised loss.

    A hidden unit's row holds its input weights, its bias and its output weight. The last row holds
    the output's bias, in the bias column.
    """
    column_count, row_count = columns.shape
    unit_count, bias_index = len(parameters) - 1, column_count
    gradient = np.zeros_like(parameters)
    first_moment, second_moment = np.zeros_like(parameters), np.zeros_like(parameters)
    activations, scores = np.empty((unit_count, row_count)), np.empty(row_count)
    errors, unit_errors = np.empty(row_count), np.empty(row_count)
    for step in range(1, _STEP_COUNT + 2):
        scores[:] = parameters[unit_count, bias_index]
        for unit in range(unit_count):
            activation, output_weight = activations[unit], parameters[unit, -1]
            activation[:] = parameters[unit, bias_index]
            for j in range(column_count):
                weight, column = parameters[unit, j], columns[j]
                for i in range(row_count):
                    activation[i] += weight * column[i]
            for i in range(row_count):
                activation[i] = max(activation[i], 0.0)
                scores[i] += output_weight * activation[i]
        if step > _STEP_COUNT:
            break
        for i in range(row_count):
            errors[i] = row_weights[i] * (1 / (1 + exp(-scores[i])) - event[i])
        gradient[unit_count, bias_index] = errors.sum()
        for unit in range(unit_count):
            activation, output_weight = activations[unit], parameters[unit, -1]
            total, bias_gradient = 0.0, 0.0
            for i in range(row_count):
                total += errors[i] * activation[i]
                unit_errors[i] = errors[i] * output_weight * (activation[i] > 0)
                bias_gradient += unit_errors[i]
            gradient[unit, bias_index] = bias_gradient
            gradient[unit, -1] = total + decay * output_weight
            for j in range(column_count):
                total, column = 0.0, columns[j]
                for i in range(row_count):
                    total += unit_errors[i] * column[i]
                gradient[unit, j] = total + decay * parameters[unit, j]
        # A cosine schedule, times Adam's bias corrections.
        rate = (
            _LEARNING_RATE
            * (1 + cos(pi * step / _STEP_COUNT))
            / 2
            * sqrt(1 - 0.99**step)
            / (1 - 0.9**step)
        )
        for unit in range(unit_count + 1):
            for j in range(column_count + 2):
                first_moment[unit, j] += 0.1 * (gradient[unit, j] - first_moment[unit, j])
                second_moment[unit, j] += 0.01 * (gradient[unit, j] ** 2 - second_moment[unit, j])
                parameters[unit, j] -= (
                    rate * first_moment[unit, j] / (sqrt(second_moment[unit, j]) + 1e-8)
                )
    loss = 0.0
    for i in range(row_count):
        loss += row_weights[i] * (
            max(scores[i], 0) + log1p(exp(-abs(scores[i]))) - event[i] * scores[i]
        )
    for unit in range(unit_count):
        loss += decay / 2 * (np.sum(parameters[unit] ** 2) - parameters[unit, bias_index] ** 2)
    return loss
