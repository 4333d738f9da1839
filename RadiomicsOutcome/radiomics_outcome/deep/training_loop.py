"""Training one network, and selecting the epoch with the best weighted score."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..estimators.folds import Split
from ..metrics.classification import compute_weighted_score
from ..metrics.outcome import Outcome

# Returns the network's input for each batch of rows, augmented if it is given a generator.
BatchLoader = Callable[[Sequence[IntArray], np.random.Generator | None], Iterable[Tensor]]
# An epoch on a GPU can take little longer than writing its checkpoint.
CHECKPOINT_INTERVAL_SECONDS = 30
# torch has one random generator for all threads, so a seeded fit needs exclusive use of it.
_GENERATOR_LOCK = Lock()
# Keys in checkpoint files.
_BEST_SCORE, _BEST_EPOCH, _BEST_WEIGHTS = "merit", "chosen", "best"


@dataclass(frozen=True)
class TrainingSchedule:
    """A network's training settings.

    Attributes:
        epsilon: Adam's epsilon.
        first_epoch: The earliest epoch, counted from 1, that may be selected, unless `epochs` is less.
        batch: The batch size.
    """

    optimiser: str
    learning_rate: float
    epsilon: float
    loss: str
    epochs: int
    first_epoch: int
    batch: int
    seed: int


def select_device() -> torch.device:
    """Return the GPU if there is one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def translate_out_of_memory_error() -> Iterator[None]:
    """Raise torch's OutOfMemoryError as an InputError that names the remedy."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise InputError(
            "The GPU has too little memory; lower the recipe's batch, or its crop."
        ) from None


@contextmanager
def _limit_threads(thread_count: int) -> Iterator[None]:
    previous_count = torch.get_num_threads()
    torch.set_num_threads(thread_count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


def compute_loss(loss_name: str, scores: Tensor, event: Tensor, weights: Tensor) -> Tensor:
    """Return the weighted "cross-entropy", or for "f1", 1 minus the F1 score of the probabilities."""
    if loss_name == "cross-entropy":
        return binary_cross_entropy_with_logits(scores, event, weights)
    probabilities = torch.sigmoid(scores)
    return 1 - (2 * (weights * event * probabilities).sum() + 1e-7) / (
        (weights * (event + probabilities)).sum() + 1e-7
    )


def predict_in_batches(
    network: nn.Module, load_batches: BatchLoader, rows: IntArray, batch_size: int
) -> FloatArray:
    """Return the log odds of `rows`, without augmentation."""
    network.eval()
    row_batches = [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]
    # TF32 is disabled, so that the scores equal the saved model's.
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        outputs = [network(inputs) for inputs in load_batches(row_batches, None)]
    return np.asarray(torch.cat(outputs)[:, 0].cpu().numpy(), np.float64)


def train_network(
    build_network: Callable[[], nn.Module],
    load_batches: BatchLoader,
    outcome: Outcome,
    split: Split,
    schedule: TrainingSchedule,
    prediction_batch_size: int,
    checkpoint_path: Path | None = None,
    on_epoch_end: Callable[[int], None] = lambda epoch_count: None,
    thread_count: int | None = None,
) -> tuple[nn.Module, int]:
    """Train a network. Each epoch has its own seed, so resuming does not change the result.

    Args:
        build_network: Returns the untrained network on its device.
        load_batches: Returns the input for each batch of rows.
        outcome: The binary outcome of all rows.
        split: The rows to train on, and those that select the epoch.
        schedule: The optimiser, loss, epochs and seed.
        prediction_batch_size: The batch size for scoring the validation rows.
        checkpoint_path: Resumed from if it exists. It is written after the last epoch, and after
            any that ends `CHECKPOINT_INTERVAL_SECONDS` or more after it was last written.
        on_epoch_end: Called with the number of resumed epochs, and then with 1 after each epoch.
        thread_count: torch's number of CPU threads. None leaves it unchanged.

    Returns:
        The network with the weights of its best epoch, and that epoch.

    Raises:
        InputError: If no epoch gives finite scores, or the GPU runs out of memory.
    """
    with (
        _GENERATOR_LOCK,
        _limit_threads(thread_count or torch.get_num_threads()),
        translate_out_of_memory_error(),
    ):
        torch.manual_seed(schedule.seed)
        network = build_network()
        optimiser = _create_optimiser(network, schedule)
        scaler = torch.amp.GradScaler(enabled=next(network.parameters()).is_cuda)
        components = {"network": network, "optimiser": optimiser, "scaler": scaler}
        state: dict[str, Any] = {"epoch": 0, _BEST_SCORE: -np.inf}
        if checkpoint_path and checkpoint_path.exists():
            state = torch.load(checkpoint_path, "cpu", weights_only=True)
            for name, component in components.items():
                # On a CPU the scaler's state is empty.
                if state[name]:
                    component.load_state_dict(state[name])
        on_epoch_end(state["epoch"])
        train_indices, validation_indices = split
        checkpoint_time = monotonic()
        for epoch in range(state["epoch"] + 1, schedule.epochs + 1):
            training_scores = _train_epoch(
                network, optimiser, scaler, load_batches, outcome, train_indices, schedule, epoch
            )
            if epoch >= min(schedule.first_epoch, schedule.epochs):
                with _use_mixed_precision(network):
                    scores = predict_in_batches(
                        network, load_batches, validation_indices, prediction_batch_size
                    )
                weighted_score = compute_weighted_score(
                    outcome[train_indices],
                    training_scores,
                    outcome[validation_indices],
                    scores,
                    True,
                )
                if np.isfinite(scores).all() and weighted_score >= state[_BEST_SCORE]:
                    state[_BEST_SCORE] = weighted_score
                    state[_BEST_EPOCH] = epoch
                    state[_BEST_WEIGHTS] = deepcopy(network.state_dict())
            is_due = monotonic() - checkpoint_time >= CHECKPOINT_INTERVAL_SECONDS
            if checkpoint_path and (is_due or epoch == schedule.epochs):
                state["epoch"] = epoch
                state |= {name: component.state_dict() for name, component in components.items()}
                temporary_path = checkpoint_path.with_suffix(".draft")
                torch.save(state, temporary_path)
                temporary_path.replace(checkpoint_path)
                checkpoint_time = monotonic()
            on_epoch_end(1)
    if _BEST_WEIGHTS not in state:
        raise InputError(
            f"The network's training diverged with learning_rate={schedule.learning_rate:g}; "
            "lower the recipe's learning_rate."
        )
    network.load_state_dict(state[_BEST_WEIGHTS])
    return network.eval(), state[_BEST_EPOCH]


def _use_mixed_precision(network: nn.Module) -> torch.autocast:
    """Return a context in which `network` computes in half precision, if it is on a GPU."""
    parameter = next(network.parameters())
    return torch.autocast(parameter.device.type, enabled=parameter.is_cuda)


def _create_optimiser(network: nn.Module, schedule: TrainingSchedule) -> torch.optim.Optimizer:
    if schedule.optimiser == "sgd":
        return torch.optim.SGD(network.parameters(), schedule.learning_rate, fused=True)
    return torch.optim.Adam(
        network.parameters(), schedule.learning_rate, eps=schedule.epsilon, fused=True
    )


def _train_epoch(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    scaler: torch.amp.GradScaler,
    load_batches: BatchLoader,
    outcome: Outcome,
    rows: IntArray,
    schedule: TrainingSchedule,
    epoch: int,
) -> FloatArray:
    """Train on `rows` once, and return each row's score from its forward pass.

    No step reads a value back from the device, so a GPU's queue of work does not run empty.
    """
    random = np.random.default_rng([schedule.seed, epoch])
    torch.manual_seed(int(random.integers(2**62)))
    network.train()
    parameter = next(network.parameters())
    weights = outcome.sample_weights / outcome.sample_weights[rows].mean()
    shuffled_rows = random.permutation(rows)
    targets = torch.as_tensor(np.array([outcome.event, weights])[:, shuffled_rows]).to(parameter)
    # The remainder is spread over the batches, because batch normalisation needs more than one row.
    batch_count = max(len(rows) // schedule.batch, 1)
    batches = load_batches(np.array_split(shuffled_rows, batch_count), random)
    batch_scores = []
    for inputs, batch_targets in zip(batches, targets.tensor_split(batch_count, dim=1)):
        with _use_mixed_precision(network):
            scores = network(inputs)[:, 0]
        optimiser.zero_grad()
        loss = compute_loss(schedule.loss, scores.to(parameter.dtype), *batch_targets)
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        batch_scores.append(scores.detach())
    training_scores = np.zeros(len(outcome))
    training_scores[shuffled_rows] = torch.cat(batch_scores).cpu().numpy()
    return training_scores[rows]
