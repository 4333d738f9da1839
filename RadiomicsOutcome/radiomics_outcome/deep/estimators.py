"""Huynh's networks as estimators.

PyTorch is imported only to fit, score or export, so that a network's recipe can be checked and its
model described without it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from hashlib import sha256
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from ..core.arrays import FloatArray, IntArray
from ..estimators.base import Estimator, EstimatorSettings, FitContext, Hyperparameters
from ..estimators.folds import Split
from ..metrics.outcome import Outcome
from ..model.crops import Crop
from ..model.recipe import Recipe
from ..model.selection_steps import Count, Positive
from . import require_torch

if TYPE_CHECKING:
    from torch import Tensor, nn

    from ..estimators.onnx_graph import OnnxGraphBuilder
    from .training_loop import BatchLoader, TrainingSchedule

_Optimiser = Literal["adam", "sgd"]
_Loss = Literal["cross-entropy", "f1"]
_UnitCount = Annotated[int, Field(ge=1, le=256)]
_DropoutRate = Annotated[float, Field(ge=0, lt=1)]
_BaseArchitecture = Literal["b0", "b1", "b2"]
_WidthMultiplier = Annotated[float, Field(gt=0, le=2)]


class NetworkSettings(EstimatorSettings):
    """The recipe keys of all networks, with the defaults for tables."""

    optimiser: _Optimiser | list[_Optimiser] = "adam"
    loss: _Loss | list[_Loss] = "cross-entropy"
    batch: int = Field(4, ge=2, le=4096)
    learning_rate: Positive | list[Positive] = 1e-3
    epsilon: Positive = 0.1
    epochs: Count = 200
    first_epoch: Count = 41


class DenseNetworkSettings(NetworkSettings):
    """The recipe keys of the learner `network`."""

    hidden: _UnitCount | list[_UnitCount] = 64
    dropout: _DropoutRate | list[_DropoutRate] = 0.25


class InteractionNetworkSettings(NetworkSettings):
    """The recipe keys of the learner `interaction`."""

    hidden: _UnitCount | list[_UnitCount] = 8
    dropout: _DropoutRate | list[_DropoutRate] = 0.3


class EfficientNetSettings(NetworkSettings):
    """The recipe keys of the learner `efficientnet`."""

    learning_rate: Positive | list[Positive] = 1e-4
    epsilon: Positive = 1e-7
    epochs: Count = 60
    first_epoch: Count = 21
    base: _BaseArchitecture | list[_BaseArchitecture] = "b1"
    width: _WidthMultiplier | list[_WidthMultiplier] = 0.5
    flip_axis: Literal[0, 1, 2] = 1


class NetworkClassifier(Estimator):
    """A torch network whose epoch is selected on an inner fold, so it has only `fit_fold`.

    Attributes:
        network_: The network at its best epoch.
        epoch_: That epoch, counted from 1.
    """

    recipe_options: ClassVar[tuple[str, ...]] = ("members",)
    is_always_ensemble = True

    network_: "nn.Module"
    epoch_: int

    def __init__(self, settings: Hyperparameters, context: FitContext) -> None:
        self.settings = settings
        self.context = context

    @classmethod
    def from_settings(cls, settings: Hyperparameters, context: FitContext) -> Self:
        require_torch()
        return cls(settings, context)

    @classmethod
    def check_dependencies(cls) -> None:
        require_torch()

    @classmethod
    def describe_training(cls, recipe: Recipe) -> str:
        return "Each network kept its epoch with the best weighted score on an inner fold."

    @classmethod
    def summarise_members(cls, members: Sequence[Self]) -> Hyperparameters:
        return {"chosen_epochs": ", ".join(str(member.epoch_) for member in members)}

    def _build_schedule(self) -> "TrainingSchedule":
        from .training_loop import TrainingSchedule

        values: Hyperparameters = self.settings | {"seed": self.context.seed}
        return TrainingSchedule(**{key.name: values[key.name] for key in fields(TrainingSchedule)})


class TableNetworkClassifier(NetworkClassifier):
    """A network on terms, in float64 on one thread: its batches are too small to parallelise."""

    def _build_network(self, term_count: int) -> "nn.Module":
        raise NotImplementedError

    def fit_fold(self, X: FloatArray, outcome: Outcome, split: Split) -> Self:
        from .training_loop import train_network

        self.n_features_in_ = X.shape[1]
        self.network_, self.epoch_ = train_network(
            lambda: self._build_network(X.shape[1]).double(),
            _create_row_loader(X),
            outcome,
            split,
            self._build_schedule(),
            prediction_batch_size=len(X),
            thread_count=1,
        )
        self.training_scores_ = self.predict_scores(X[split[0]])
        return self

    def predict_scores(self, X: FloatArray) -> FloatArray:
        from .training_loop import predict_in_batches

        return predict_in_batches(self.network_, _create_row_loader(X), np.arange(len(X)), len(X))

    def add_to_onnx_graph(self, graph: "OnnxGraphBuilder", input_name: str) -> str:
        import torch

        from .onnx_export import export_network

        example = torch.zeros(2, self.n_features_in_, dtype=torch.float64)
        return graph.add_subgraph(export_network(self.network_, example, (0,)).graph, input_name)


class DenseNetworkClassifier(TableNetworkClassifier):
    """Huynh's M3, a fully connected network."""

    settings_schema = DenseNetworkSettings
    description = "Huynh's plain network"

    def _build_network(self, term_count: int) -> "nn.Module":
        from .dense import build_dense_network

        return build_dense_network(term_count, self.settings["hidden"], self.settings["dropout"])


class InteractionNetworkClassifier(TableNetworkClassifier):
    """Huynh's M4, a fully connected network with multiplicative interactions."""

    settings_schema = InteractionNetworkSettings
    description = "Huynh's network with interactions"

    def _build_network(self, term_count: int) -> "nn.Module":
        from .dense import InteractionNetwork

        return InteractionNetwork(term_count, self.settings["hidden"], self.settings["dropout"])


class EfficientNetClassifier(NetworkClassifier):
    """Huynh's M5 to M7. X has one column: each patient's index in the workspace's `crop_paths`."""

    settings_schema = EfficientNetSettings
    description = "a 3D EfficientNetV2, with random rotations, zooms, shifts and flips in training,"
    recipe_options = ("members", "crop")
    # It takes no clinical covariates.
    needs_same_estimator_baseline = False

    @classmethod
    def check_recipe(cls, recipe: Recipe) -> None:
        super().check_recipe(recipe)
        if not recipe.crop:
            raise ValueError(f"the learner {recipe.learner} needs a 'crop'")
        if recipe.selection or recipe.use == "clinical":
            raise ValueError(
                f"the learner {recipe.learner} learns from images, so it takes neither "
                "'selection' nor use: clinical"
            )

    @property
    def _crop(self) -> Crop:
        assert self.context.recipe.crop
        return self.context.recipe.crop

    def _load_crops(
        self, index_batches: Sequence[IntArray], random: np.random.Generator | None
    ) -> Iterator["Tensor"]:
        """Read each batch from disk, and augment it if there is a generator."""
        from .augmentation import augment_crop
        from .crop_loading import iter_crop_batches
        from .training_loop import select_device

        assert self.context.workspace
        paths = self.context.workspace.crop_paths
        image_count, flip_axis = len(self._crop.images), self.settings["flip_axis"]
        return iter_crop_batches(
            [[paths[index] for index in indices] for indices in index_batches],
            select_device(),
            lambda crop: augment_crop(crop, image_count, flip_axis, random) if random else crop,
        )

    def fit_fold(self, X: FloatArray, outcome: Outcome, split: Split) -> Self:
        from .training_loop import select_device, train_network

        workspace = self.context.workspace
        assert workspace
        crop_indices, schedule = X[:, 0].astype(np.int64), self._build_schedule()
        # A checkpoint is named by everything that affects training, so only the same fit resumes it.
        fit_inputs = (
            [workspace.crop_paths[index].name for index in crop_indices],
            [array.tolist() for array in (outcome.event, outcome.sample_weights, *split)],
            self.settings | asdict(schedule),
        )
        digest = sha256(repr(fit_inputs).encode()).hexdigest()[:32]
        self.network_, self.epoch_ = train_network(
            lambda: build_image_network(self.context.recipe, self.settings).to(select_device()),
            lambda batches, random: self._load_crops([crop_indices[b] for b in batches], random),
            outcome,
            split,
            schedule,
            prediction_batch_size=schedule.batch,
            checkpoint_path=workspace.directory / f"{digest}.checkpoint",
            on_epoch_end=workspace.on_epoch_end,
        )
        self._score_cache: dict[int, float] = {}
        self.training_scores_ = self.predict_scores(X[split[0]])
        return self

    def predict_scores(self, X: FloatArray) -> FloatArray:
        from .training_loop import predict_in_batches

        crop_indices = X[:, 0].astype(np.int64).tolist()
        if uncached_indices := sorted({*crop_indices} - self._score_cache.keys()):
            scores = predict_in_batches(
                self.network_, self._load_crops, np.array(uncached_indices), self.settings["batch"]
            )
            self._score_cache |= dict(zip(uncached_indices, scores.tolist()))
        return np.array([self._score_cache[index] for index in crop_indices])

    def predict_crop(self, crop: FloatArray) -> FloatArray:
        """Return the log odds, with shape (1,), of one array of shape (channel, z, y, x)."""
        import torch

        from .training_loop import predict_in_batches, select_device

        batch = torch.from_numpy(crop[None]).float().to(select_device())
        return predict_in_batches(self.network_, lambda *_: [batch], np.zeros(1, np.int64), 1)

    def export_onnx(self) -> bytes:
        """Serialise the network as an ONNX model that takes one crop of any size."""
        import torch

        from .onnx_export import export_network

        # If an axis shrank to one voxel in this example, the exporter would fix it at that size.
        example = torch.zeros(1, self._crop.channel_count, 65, 66, 67)
        return bytes(export_network(self.network_, example, (2, 3, 4)).SerializeToString())


def build_image_network(recipe: Recipe, settings: Hyperparameters) -> "nn.Module":
    """Return an untrained network for the recipe's crop, with the `base` and `width` in `settings`."""
    from .efficientnet import EfficientNet

    assert recipe.crop
    return EfficientNet(
        len(recipe.crop.images), len(recipe.crop.masks), settings["base"], settings["width"]
    )


def _create_row_loader(X: FloatArray) -> "BatchLoader":
    import torch

    return lambda batches, random: (torch.from_numpy(X[rows]) for rows in batches)
