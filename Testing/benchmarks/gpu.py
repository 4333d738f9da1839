"""A full-size M7 on a GPU: the training loop's overhead, and its scores on each runtime."""

import tempfile
import time
from pathlib import Path

import numpy as np

from radiomics_outcome.estimators.base import FitContext
from radiomics_outcome.estimators.workspace import TrainingWorkspace
from radiomics_outcome.io.artifacts.presets import load_recipe
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.predictors import OnnxGraph

from .timing import print_table

TRAINING_COUNT, VALIDATION_COUNT, EPOCH_COUNT = 80, 24, 5


def write_simulated_crops(directory, crop, labels):
    """Write noise with a cubic lesion, whose uptake is high if the label is 1."""
    rng = np.random.default_rng(0)
    noise = rng.random((crop.channel_count, *crop.size), np.float32) / 5
    noise[len(crop.images) :] = 0
    noise, paths = noise.astype(np.float16), []
    for index, label in enumerate(labels):
        array = np.roll(noise, index, axis=1)
        lesion = tuple(slice(start, start + 40) for start in rng.integers(40, 90, 3))
        array[1][lesion], array[2][lesion] = rng.normal(0.3 + 0.4 * label, 0.05), 1
        paths.append(directory / f"{index}.npy")
        np.save(paths[-1], array)
    return paths


def time_bare_passes(network, batch_shape):
    """Return the seconds of one epoch's forward and backward passes, on a batch in GPU memory."""
    import torch

    batch = torch.rand(batch_shape, device="cuda")
    for _ in range(2):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(TRAINING_COUNT // len(batch)):
            with torch.autocast("cuda"):
                scores = network.train()(batch)
            scores.sum().backward()
        torch.cuda.synchronize()
    return time.perf_counter() - start


def benchmark_gpu_training():
    """Train one member of `huynh-m7` on simulated crops, where torch finds a GPU."""
    import torch

    from radiomics_outcome.deep.estimators import EfficientNetClassifier, build_image_network

    if not torch.cuda.is_available():
        print("\n'gpu' is skipped: torch finds no CUDA device.")
        return
    recipe, epoch_end_times = load_recipe("huynh-m7"), []
    settings = recipe.settings | {"epochs": 2 * EPOCH_COUNT, "first_epoch": EPOCH_COUNT + 1}
    labels = np.arange(TRAINING_COUNT + VALIDATION_COUNT) % 2
    rows = np.arange(len(labels))
    with tempfile.TemporaryDirectory() as name:
        paths = write_simulated_crops(Path(name), recipe.crop, labels)
        workspace = TrainingWorkspace(
            Path(name), paths, lambda _: epoch_end_times.append(time.perf_counter())
        )
        estimator = EfficientNetClassifier(settings, FitContext(recipe, workspace=workspace))
        split = rows[:TRAINING_COUNT], rows[TRAINING_COUNT:]
        estimator.fit_fold(rows[:, None].astype(float), Outcome(labels.astype(bool)), split)
        gpu_scores = estimator.predict_scores(rows[-4:, None])
        crops = np.array([np.load(path) for path in paths[-4:]], np.float32)
    graph = OnnxGraph(onnx=estimator.export_onnx())
    onnx_scores = np.concatenate([graph(crop[None], torch.get_num_threads()) for crop in crops])
    with torch.no_grad():
        cpu_scores = estimator.network_.cpu().eval()(torch.from_numpy(crops))[:, 0].numpy()
    network = build_image_network(recipe, settings).cuda()
    bare_seconds = time_bare_passes(network, (settings["batch"], *crops.shape[1:]))
    # The first epoch of each kind includes cuDNN's start-up.
    durations = np.diff(epoch_end_times).reshape(2, -1)[:, 1:].mean(axis=1)
    print_table(
        f"An epoch of {TRAINING_COUNT} simulated patients on an {torch.cuda.get_device_name()}",
        ["", "Seconds", "Ratio"],
        [
            [label, f"{seconds:.2f}", f"{seconds / bare_seconds:.2f}"]
            for label, seconds in (
                ("Forward and backward passes alone", bare_seconds),
                ("The training loop", durations[0]),
                (f"The loop, and scoring {VALIDATION_COUNT} validation patients", durations[1]),
            )
        ],
    )
    print(f"\nLog odds on the GPU: {gpu_scores.round(3)}")
    for runtime, scores in (("torch on the CPU", cpu_scores), ("ONNX", onnx_scores)):
        print(f"Largest difference from {runtime}: {np.abs(scores - gpu_scores).max():.1e}")
    print(f"Peak GPU memory: {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB")
