"""The predictor of a user's classifier that could not be exported to ONNX."""

from collections.abc import Callable

from pydantic import Field

from ..core.arrays import Array, FloatArray
from ..core.errors import InputError
from .model import Model
from .predictors import GraphPredictor


class UnexportedPredictor(GraphPredictor):
    """Scores with the fitted classifier in memory. A model that holds one cannot be saved.

    Attributes:
        export_error: A sentence that gives the cause of the failed export.
        score_function: Maps standardised terms to log odds.
    """

    onnx: bytes = b""
    export_error: str = Field(exclude=True)
    score_function: Callable[[FloatArray], FloatArray] = Field(exclude=True, repr=False)

    def __call__(self, batch: Array, thread_count: int = 1) -> FloatArray:
        return self.score_function(batch)


def get_export_error(model: Model) -> str | None:
    """Return why `model` or one of its members cannot be saved, or None if it can."""
    if isinstance(model.predictor, UnexportedPredictor):
        return model.predictor.export_error
    return next(filter(None, map(get_export_error, model.members)), None)


def check_exportable(model: Model) -> None:
    """Raise InputError if `model` holds a classifier without an ONNX export."""
    if export_error := get_export_error(model):
        raise InputError(export_error)
