"""Reading a user's ONNX file as one self-contained graph."""

from pathlib import Path
from typing import Any

from ...core import limits
from ...core.errors import InputError, format_list
from ...model.predictors import OutputKind
from ..files import require_file


def read_onnx_graph(path: Path, output: OutputKind) -> bytes:
    """Read an ONNX file, with any weights that it keeps in external data files.

    Args:
        path: The `.onnx` file. External data must be in its directory or below.
        output: What the description says that the graph outputs.

    Returns:
        The serialised graph, with all weights embedded.
    """
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
    from onnx import external_data_helper

    require_file(path, limits.MAX_NETWORK_BYTES)
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        raise InputError(f"{path} is not an ONNX graph, or is damaged; export it again.") from None
    locations = {
        entry.value
        for tensor in model.graph.initializer
        for entry in tensor.external_data
        if entry.key == "location"
    }
    for location in sorted(locations):
        if not (path.parent / location).is_file():
            raise InputError(
                f"{path} keeps its weights in '{location}', which is missing; copy that file "
                "into the same directory."
            )
        require_file(path.parent / location, limits.MAX_NETWORK_BYTES)
    try:
        external_data_helper.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, ValueError) as error:
        raise InputError(
            f"The external weights of {path} cannot be read ({' '.join(str(error).split())}); "
            "export it again, with its weights in the same directory."
        ) from None
    _require_single_input(path, model.graph)
    _require_inference_mode(path, model.graph)
    _require_matching_output(path, model.graph, output)
    return bytes(model.SerializeToString())


def _require_single_input(path: Path, graph: Any) -> None:
    weight_names = {tensor.name for tensor in graph.initializer}
    input_names = [value.name for value in graph.input if value.name not in weight_names]
    if len(input_names) > 1:
        raise InputError(
            f"{path} has {len(input_names)} inputs ({format_list(input_names, 3)}), and a model "
            "passes one array; export it with a single array as the example, not a DataFrame or "
            "a tuple."
        )


def _require_inference_mode(path: Path, graph: Any) -> None:
    """`torch.onnx.export` keeps a module's training mode, in which scores are not reproducible."""
    from onnx import TensorProto, numpy_helper

    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {
        node.output[0]: attribute.t
        for node in graph.node
        if node.op_type == "Constant"
        for attribute in node.attribute
    }
    true_flags = {
        name
        for name, tensor in constants.items()
        if tensor.data_type == TensorProto.BOOL and numpy_helper.to_array(tensor).all()
    }
    for node in graph.node:
        if (node.op_type == "Dropout" and true_flags.intersection(node.input[2:])) or any(
            attribute.name == "training_mode" and attribute.i for attribute in node.attribute
        ):
            raise InputError(
                f"{path} has a {node.op_type} layer in training mode, so its scores are not "
                "reproducible; call model.eval() and export it again."
            )


def _require_matching_output(path: Path, graph: Any, output: OutputKind) -> None:
    for node in graph.node:
        attributes = {attribute.name: attribute for attribute in node.attribute}
        if node.op_type == "SVMClassifier" and "prob_a" not in attributes:
            raise InputError(
                f"{path} is an SVM that outputs decision values, which are neither probabilities "
                "nor log odds; calibrate it and export it again."
            )
    operators = {node.op_type for node in graph.node}
    if "ZipMap" in operators and output != "probability":
        raise InputError(
            f"{path} outputs class probabilities, not '{output}'; write 'output: probability'."
        )
