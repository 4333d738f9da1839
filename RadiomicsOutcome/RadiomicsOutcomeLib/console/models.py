"""The console's methods that inspect or combine models."""

from collections.abc import Mapping, Sequence
from os import fspath

from radiomics_outcome.ipc.replies import KaplanMeierReply, ModelSummary
from radiomics_outcome.ipc.requests import EnsembleRequest, KaplanMeierRequest, LoadModelRequest

from ..worker_client import WorkerClient
from .arguments import PathArgument
from .connection import call_worker


class ModelMethods:
    """Methods whose `model` is a built-in model's name or a path."""

    def __init__(self, worker: WorkerClient) -> None:
        self._worker = worker

    def loadModel(self, model: PathArgument) -> ModelSummary:
        """Validate `model`, and return its card, inputs and validation metrics."""
        return call_worker(self._worker, LoadModelRequest(fspath(model)))

    def kaplanMeier(self, model: PathArgument) -> KaplanMeierReply:
        """Return the `curves` of the latest validation of `model`, one for each risk group."""
        return call_worker(self._worker, KaplanMeierRequest(fspath(model)))

    def ensemble(
        self,
        models: Sequence[PathArgument],
        out: PathArgument,
        card: Mapping[str, object] | None = None,
    ) -> ModelSummary:
        """Write a model file that averages several models.

        Args:
            models: The members of the ensemble.
            out: The model file to write.
            card: Fields of the ensemble's model card.

        Returns:
            What `loadModel` returns for the ensemble.
        """
        request = EnsembleRequest(
            [fspath(model) for model in models], fspath(out), dict(card or {})
        )
        return call_worker(self._worker, request)
