"""A full-size M7, with random weights: scoring it in Slicer, and a step of its training."""

import time

from radiomics_outcome.io.artifacts.model_files import serialise_model
from radiomics_outcome.io.artifacts.presets import load_recipe
from radiomics_outcome.model.external_networks import ExternalNetworkSpec
from radiomics_outcome.model.predictors import OnnxGraph

from .panel import run_with_patient
from .timing import print_table


def benchmark_network():
    """Time scoring in the panel, and one forward and backward pass."""
    import torch

    from radiomics_outcome.deep.estimators import EfficientNetClassifier, build_image_network
    from radiomics_outcome.deep.training_loop import select_device
    from radiomics_outcome.estimators.base import FitContext

    recipe = load_recipe("huynh-m7")
    estimator = EfficientNetClassifier(recipe.settings, FitContext(recipe))
    estimator.network_ = network = build_image_network(recipe, estimator.settings)

    def write_model(directory):
        spec = ExternalNetworkSpec(network="", output="log odds", crop=recipe.crop)
        model = spec.to_model("untrained M7", graph := estimator.export_onnx(), None)
        # A trailing comment field makes each member a graph of its own, with its own memory.
        members = [
            OnnxGraph(onnx=graph + b"\x32\x01" + bytes([48 + n])) for n in range(recipe.inner_folds)
        ]
        ensemble = model.network.model_copy(update={"members": members})
        (directory / "m7.romodel").write_bytes(
            serialise_model(model.model_copy(update={"network": ensemble}))
        )

    if rows := run_with_patient("benchmarks.live.measure_network_scoring", write_model):
        title = "Four full-size M7 in the panel, on a simulated 512 x 512 x 200 CT"
        print_table(title, ["", "Time", "Slicer's longest pause", "The worker's peak memory"], rows)
    device = select_device()
    crops = torch.rand(2, recipe.crop.channel_count, *recipe.crop.size, device=device)
    start = time.perf_counter()
    with torch.autocast(device.type, enabled=device.type == "cuda"):
        scores = network.to(device).train()(crops)
    scores.sum().backward()
    scores.sum().item()
    print(
        f"\nTraining it on the {device.type}: {(time.perf_counter() - start) / 2:.1f} s a patient."
    )
