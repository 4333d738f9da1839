"""Export of torch networks to ONNX, and loading of their weights from it."""

import logging
import warnings
from copy import deepcopy

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from ..estimators.onnx_graph import IR_VERSION, OPERATOR_SETS

# Tracing takes many seconds, and an ensemble's members differ only in their weights.
_graphs_by_architecture: dict[str, onnx.ModelProto] = {}


def export_network(
    network: nn.Module, example: Tensor, dynamic_axes: tuple[int, ...]
) -> onnx.ModelProto:
    """Export `network` without optimisation, so that its weights keep their names.

    onnxruntime fuses the layers when it loads the graph.

    Args:
        network: It is not modified.
        example: An input to trace it with.
        dynamic_axes: The axes of the input that may have any size.
    """
    network = deepcopy(network).cpu().eval()
    for layer in network.modules():
        # For a 3D convolution without a bias, the exporter creates one of the wrong shape.
        if isinstance(layer, nn.Conv3d) and layer.bias is None:
            layer.bias = nn.Parameter(torch.zeros(layer.out_channels))
    # A module's repr lists its layers and their settings.
    key = repr((network, example.shape, example.dtype, dynamic_axes))
    if key not in _graphs_by_architecture:
        _graphs_by_architecture[key] = _trace_network(network, example, dynamic_axes)
    model, weights = deepcopy(_graphs_by_architecture[key]), network.state_dict()
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name].numpy(), tensor.name))
    return model


def _trace_network(
    network: nn.Module, example: Tensor, dynamic_axes: tuple[int, ...]
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        model: onnx.ModelProto = torch.onnx.export(
            network,
            (example,),
            dynamic_shapes=(dict.fromkeys(dynamic_axes, torch.export.Dim.DYNAMIC),),
            opset_version=OPERATOR_SETS[""],
            dynamo=True,
            optimize=False,
            verbose=False,
        ).model_proto
    # The metadata holds every layer's source path, and so the names of the user's directories.
    graph = model.graph
    values = (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for element in (graph, *graph.node, *values):
        del element.metadata_props[:]
    model.ir_version = IR_VERSION
    return model


def load_onnx_weights(network: nn.Module, onnx_bytes: bytes) -> nn.Module:
    """Load the weights that `export_network` wrote into `network`, and return it in eval mode."""
    initializers = {
        tensor.name: tensor for tensor in onnx.load_from_string(onnx_bytes).graph.initializer
    }
    state = network.state_dict()
    for name in state:
        if not name.endswith("num_batches_tracked"):
            state[name] = torch.tensor(numpy_helper.to_array(initializers[name]))
    network.load_state_dict(state)
    return network.eval()
