"""Predictors, which compute a score from a model's terms or from a patient's images."""

from collections.abc import Sequence
from functools import lru_cache
from math import isclose
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ..core.arrays import Array, FloatArray
from ..core.errors import InputError
from ..core.parallel import CORE_COUNT
from ..core.schema import Schema
from ..imaging.case import Case
from .crops import Crop

# Keeps the log odds of a probability of 0 or 1 finite.
PROBABILITY_EPSILON = 1e-6
OutputKind = Literal["probability", "log odds", "before softmax", "before sigmoid"]
_DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}
# skl2onnx's ZipMap output: a dictionary from class label to probability for each row.
_CLASS_MAPS = ("seq(map(int64,tensor(float)))", "seq(map(string,tensor(float)))")
# A float32 sum of probabilities, as in a forest, can pass 0 or 1 by rounding.
_PROBABILITY_TOLERANCE = 1e-5


def compute_probability(log_odds: FloatArray) -> FloatArray:
    """Apply the logistic function to `log_odds`, without overflow."""
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def compute_log_odds(probabilities: FloatArray) -> FloatArray:
    """Return the log odds of `probabilities`, shrunk by `PROBABILITY_EPSILON` from 0 and 1."""
    probabilities = probabilities * (1 - 2 * PROBABILITY_EPSILON) + PROBABILITY_EPSILON
    return np.asarray(np.log(probabilities / (1 - probabilities)))


def pool_log_odds(scores: Sequence[FloatArray] | FloatArray) -> FloatArray:
    """Return the log odds of the mean probability of `scores`, which has a row for each model."""
    return compute_log_odds(compute_probability(np.asarray(scores)).mean(axis=0))


class LinearPredictor(Schema):
    """A coefficient for each term, by term name."""

    kind: Literal["linear"] = "linear"
    coefficients: dict[str, float]
    intercept: float = 0
    penalty: float


class MeanPredictor(Schema):
    """The mean of the members' probabilities or, for Cox models, of their scores."""

    kind: Literal["mean"] = "mean"


class OnnxGraph(Schema):
    """An ONNX graph whose single input takes a batch of patients.

    Attributes:
        onnx: The serialised graph, which is a separate entry in the model file.
        output: What its first floating-point output holds.
        column: The event's column in that output, if it has several.
    """

    onnx: bytes = Field(repr=False)
    output: OutputKind = "log odds"
    column: int | None = Field(None, ge=0)

    def _run_graph(self, batch: Array, thread_count: int) -> FloatArray:
        try:
            session = _create_session(self.onnx, thread_count)
            (graph_input,) = session.get_inputs()
            outputs = [o for o in session.get_outputs() if o.type in (*_DTYPES, *_CLASS_MAPS)]
            if not outputs:
                raise ValueError("it gives no real numbers")
            rows = np.ascontiguousarray(batch, _DTYPES.get(graph_input.type, np.float32))
            # An export can fix the batch size at that of its example input.
            batch_size = size if isinstance(size := graph_input.shape[0], int) else len(rows)
            if padding := -len(rows) % batch_size:
                rows = np.concatenate([rows, rows[[-1] * padding]])
            results = [
                session.run([outputs[0].name], {graph_input.name: chunk})[0]
                for chunk in np.split(rows, len(rows) // batch_size)
            ]
            if outputs[0].type in _CLASS_MAPS:
                results = [
                    [row[label] for label in sorted(row)] for chunk in results for row in chunk
                ]
            return np.array(results, np.float64).reshape(len(rows), -1)[: len(batch)]
        except (ImportError, MemoryError):
            raise
        # onnxruntime's errors have no base class of their own.
        except Exception as error:
            cause = " ".join(str(error).split(" : ")[-1].split())[:200]
            raise InputError(
                f"The model's ONNX graph is damaged, or takes no single input of shape "
                f"{list(batch.shape)} ({cause}); check it, or get a fresh copy."
            ) from None

    def __call__(self, batch: Array, thread_count: int = 1) -> FloatArray:
        """Return the log odds of each row of `batch`.

        Raises:
            InputError: The graph does not run, or its output does not match `output` and `column`.
        """
        outputs = self._run_graph(batch, thread_count)
        if self.output == "log odds" and outputs.shape[1] > 1:
            raise InputError(
                f"The ONNX graph gives {outputs.shape[1]} values, which are no single log odds; "
                "say whether its output is 'before softmax' or 'before sigmoid'."
            )
        if not (self.column or 0) < outputs.shape[1] <= (1 if self.column is None else np.inf):
            raise InputError(
                f"The ONNX graph gives {outputs.shape[1]} values; name the event's 'column', from 0."
            )
        values = outputs[:, self.column or 0]
        if not np.isfinite(values).all():
            raise InputError("The ONNX graph gives no finite value for these inputs; check them.")
        if self.output == "before softmax" and outputs.shape[1] > 1:
            return np.asarray(
                values - np.logaddexp.reduce(np.delete(outputs, self.column or 0, 1), axis=1)
            )
        if self.output != "probability":
            return np.asarray(values)
        if values.min() < -_PROBABILITY_TOLERANCE or values.max() > 1 + _PROBABILITY_TOLERANCE:
            raise InputError("The ONNX graph's output is no probability; is it the log odds?")
        return compute_log_odds(values.clip(0, 1))


class GraphPredictor(OnnxGraph):
    """An ONNX graph that takes a model's standardised terms."""

    kind: Literal["onnx"] = "onnx"


class ImageNetwork(Schema):
    """An ensemble of image networks, whose pooled log odds is the model's input `from_network`.

    Attributes:
        crop: The input block.
        members: The ONNX graphs.
        axes: The order in which the graphs take the channel, z, y and x axes.
        example: The score of `example_crop`.
    """

    crop: Crop
    members: list[OnnxGraph] = Field(min_length=1, max_length=20)
    axes: str = Field("czyx", pattern="^[czyx]{4}$")
    example: float | None = None

    def score_crop(self, crop: Array, thread_count: int = CORE_COUNT) -> float:
        """Return the log odds of one `crop`, whose axes are channel, z, y and x."""
        batch = crop.transpose(["czyx".index(axis) for axis in self.axes])[None]
        scores = [member(batch, thread_count) for member in self.members]
        return float(pool_log_odds(scores)[0])

    def __call__(self, case: Case) -> float:
        """Return the log odds of `case`."""
        return self.score_crop(self.crop.extract_array(case))

    @property
    def example_crop(self) -> Array:
        """A fixed input, small so that loading is fast. Networks trained here take any size."""
        return np.linspace(0, 40, self.crop.channel_count * 32**3).reshape(-1, 32, 32, 32) ** 2 % 1

    def verify_example(self) -> bool:
        """Return whether the network reproduces `example`, if it has one."""
        return self.example is None or isclose(
            self.score_crop(self.example_crop), self.example, rel_tol=1e-3, abs_tol=1e-3
        )


@lru_cache(maxsize=24)
def _create_session(graph: bytes, thread_count: int) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = thread_count, 4
    # Each member would otherwise keep the memory of its largest crop, and spin while another works.
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A graph may name other files for its weights. This path is a file, so none is ever read.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", __file__
    )
    # Version 1.23, the last for Intel Macs, would fuse a SiLU of doubles into what it cannot run.
    return onnxruntime.InferenceSession(
        graph,
        options,
        ["CPUExecutionProvider"],
        enable_fallback=0,
        disabled_optimizers=["QuickGeluFusion"],
    )
