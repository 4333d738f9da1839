"""Export trained weights as the ONNX file that the package ships."""

import argparse
from pathlib import Path

import numpy as np
import onnx
import torch

from radiomics_outcome.segmentation.lung_ct_inputs import PATCH_SIZE
from radiomics_outcome.segmentation.lung_ct_network import NETWORK_PATH, load_session

from .network import load_network

# onnxruntime 1.23, the last version for Intel Macs, runs this opset and IR version.
_OPSET_VERSION = 18
_IR_VERSION = 10
_TOLERANCE = 1e-3


def main() -> None:
    """Write the ONNX file, and check its logits against torch's."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights_path", type=Path, help="the output of train.py")
    parser.add_argument("--out", type=Path, default=NETWORK_PATH)
    arguments = parser.parse_args()
    network = load_network(arguments.weights_path).eval()
    inputs = {
        "hu": 400 * torch.randn(1, 1, PATCH_SIZE, PATCH_SIZE, PATCH_SIZE) - 400,
        "sides_mm": torch.tensor([[20.0, 30.0, 40.0]]),
        "prompt_kind": torch.tensor([[1.0, 0.0, 0.0]]),
    }
    model = torch.onnx.export(
        network, kwargs=inputs, output_names=["logits"], opset_version=_OPSET_VERSION, verbose=False
    ).model_proto
    model.ir_version = _IR_VERSION
    # Node metadata holds stack traces, with the paths of the exporting machine.
    for node in model.graph.node:
        node.ClearField("metadata_props")
    onnx.save(model, arguments.out)
    feed = {name: values.numpy() for name, values in inputs.items()}
    (actual,) = load_session(arguments.out).run(None, feed)
    np.testing.assert_allclose(actual, network(**inputs).detach().numpy(), atol=_TOLERANCE)


if __name__ == "__main__":
    main()
