"""Export of an estimator as an ONNX graph, in double precision."""

import numpy as np
from numpy.typing import ArrayLike
from onnx import GraphProto, NodeProto, TensorProto, compose, helper, numpy_helper

from .base import Estimator

# Fixed, so that a newer onnx package writes nothing that an older runtime cannot read.
IR_VERSION = 10
OPERATOR_SETS = {"": 18, "ai.onnx.ml": 5}
_INPUT_NAME = "terms"


class OnnxGraphBuilder:
    """Collects nodes and constants. Each `add_` method returns the name of its output."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add_node(self, operator: str, *inputs: str | ArrayLike, **attributes: object) -> str:
        """Add one operator.

        Args:
            operator: Its type, after its domain and a dot if that is not the default one.
            inputs: Names of earlier outputs, or values, which become float64 constants.
            attributes: Its attributes. An array becomes a tensor.
        """
        input_names = [
            value if isinstance(value, str) else self._add_constant(value) for value in inputs
        ]
        domain, _, operator_type = operator.rpartition(".")
        node = helper.make_node(operator_type, input_names, [f"n{len(self.nodes)}"], domain=domain)
        for key, value in attributes.items():
            attribute = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            node.attribute.append(helper.make_attribute(key, attribute))
        self.nodes.append(node)
        return str(node.output[0])

    def add_subgraph(self, subgraph: GraphProto, input_name: str) -> str:
        """Add a whole graph that has one input and one output."""
        subgraph = compose.add_prefix_graph(subgraph, f"g{len(self.nodes)}_")
        self.nodes.append(helper.make_node("Identity", [input_name], [subgraph.input[0].name]))
        self.nodes += subgraph.node
        self.constants += subgraph.initializer
        return str(subgraph.output[0].name)

    def add_affine(self, input_name: str, weights: ArrayLike, bias: ArrayLike) -> str:
        """Add `input @ weights + bias`."""
        return self.add_node("Add", self.add_node("MatMul", input_name, weights), bias)

    def add_sigmoid(self, input_name: str) -> str:
        """Add the conversion of log odds to a probability."""
        exponential = self.add_node("Exp", self.add_node("Neg", input_name))
        return self.add_node("Div", 1.0, self.add_node("Add", 1.0, exponential))

    def add_logit(self, input_name: str) -> str:
        """Add the conversion of a probability to log odds."""
        odds = self.add_node("Div", input_name, self.add_node("Sub", 1.0, input_name))
        return self.add_node("Log", odds)

    def _add_constant(self, value: ArrayLike) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, np.float64), name))
        return name


def export_estimator(estimator: Estimator, term_count: int) -> bytes:
    """Serialise `estimator.predict_scores` as an ONNX model.

    Args:
        estimator: A fitted estimator.
        term_count: The number of columns of the model's input. Its output has one.
    """
    builder = OnnxGraphBuilder()
    output_name = estimator.add_to_onnx_graph(builder, _INPUT_NAME)
    input_info, output_info = (
        helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["patients", column_count])
        for name, column_count in ((_INPUT_NAME, term_count), (output_name, 1))
    )
    model = helper.make_model(
        helper.make_graph(builder.nodes, "score", [input_info], [output_info], builder.constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*entry) for entry in OPERATOR_SETS.items()],
    )
    return bytes(model.SerializeToString())
