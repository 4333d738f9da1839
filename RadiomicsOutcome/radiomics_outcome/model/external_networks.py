"""Conversion of a user's own ONNX network, described in a YAML file, to a model."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from .. import __version__
from ..core.schema import Schema
from ..features.catalogue import parse_column
from ..features.protocol import Protocol
from ..imaging.regions import RegionKind
from .crops import Crop
from .inputs import Input, Term
from .model import NETWORK, Model, ModelCard, PredictionHorizon
from .predictors import GraphPredictor, ImageNetwork, LinearPredictor, OnnxGraph, OutputKind
from .recipe import Recipe


class InputScaling(Schema):
    """An input's encoding: (x - `centre`) / `scale`, or else one indicator for each of `levels`."""

    centre: float = 0
    scale: float = Field(1, gt=0)
    log: bool = False
    unit: str = ""
    levels: list[Annotated[str, Field(coerce_numbers_to_str=True)]] | None = Field(
        None, min_length=2
    )


class ExternalNetworkSpec(Schema):
    """The description of the ONNX file `network`, which takes a `crop` or `inputs` in order."""

    network: str
    output: OutputKind
    column: int | None = Field(None, ge=0)
    crop: Crop | None = None
    axes: str = "czyx"
    inputs: dict[str, InputScaling | None] = {}
    protocol: str | dict[str, Any] | list[str] | None = None
    drawn_as: RegionKind = "contour"
    deadline: PredictionHorizon | None = None
    high_above: float = Field(0.5, gt=0, lt=1)
    card: ModelCard = ModelCard()

    @model_validator(mode="after")
    def _check_input_kind(self) -> Self:
        if bool(self.crop) == bool(self.inputs) or (self.crop and self.protocol):
            raise ValueError("describe either a crop, or inputs with their protocol")
        if self.crop and (missing := Crop.model_fields.keys() - self.crop.model_fields_set):
            raise ValueError(
                f"the crop of your own network has no defaults; give its {min(missing)}"
            )
        if sorted(self.axes) != sorted("czyx"):
            raise ValueError("axes holds each of c, z, y and x once")
        return self

    def to_model(self, name: str, onnx: bytes, protocol: Protocol | None) -> Model:
        """Build the model.

        Args:
            name: The model's name.
            onnx: The content of the file `network`.
            protocol: The parsed `protocol`, if the inputs include features.
        """
        graph = {"onnx": onnx, "output": self.output, "column": self.column}
        if self.crop:
            network = ImageNetwork(
                crop=self.crop, members=[OnnxGraph.model_validate(graph)], axes=self.axes
            )
            fields: dict[str, Any] = build_network_fields(network, 0) | {
                "optional_regions": [name for name in self.crop.regions if name != "GTVp"]
            }
        else:
            fields = self._build_table_fields(GraphPredictor.model_validate(graph), protocol)
        columns = filter(None, (parse_column(model_input.name) for model_input in fields["inputs"]))
        return Model(
            name=name,
            written_by=f"radiomics-outcome {__version__}",
            card=self.card,
            recipe=Recipe(name="wrapped network", learner="logistic"),
            origin="wrapped",
            region_kinds={column.region or "GTVp": [self.drawn_as] for column in columns},
            survival=None,
            deadline=self.deadline,
            cut_off=float(np.log(self.high_above / (1 - self.high_above))),
            **fields,
        )

    def _build_table_fields(
        self, predictor: GraphPredictor, protocol: Protocol | None
    ) -> dict[str, Any]:
        inputs, terms = [], []
        for name, scaling in self.inputs.items():
            scaling = scaling or InputScaling()
            inputs.append(Input.from_declaration(name, scaling.unit, scaling.levels))
            term_fields = scaling.model_dump(include={"centre", "scale", "log"})
            terms += [
                Term(input=name, level=level, **term_fields)
                for level in inputs[-1].levels or (None,)
            ]
        # Refuse a graph that does not accept these terms.
        predictor(np.ones((1, len(terms))))
        return {"inputs": inputs, "terms": terms, "predictor": predictor, "protocol": protocol}


def build_network_fields(network: ImageNetwork, typical_score: float) -> dict[str, Any]:
    """Return the `Model` fields of a model whose score is that of an image network.

    Args:
        network: The network. Its crop's features become inputs with no weight.
        typical_score: The score against which a patient's contribution is measured.
    """
    feature_inputs = [Input(name=name, optional=True) for name in network.crop.feature_names]
    return {
        "network": network,
        "protocol": network.crop.protocol,
        "inputs": [Input(name=NETWORK, from_network=True), *feature_inputs],
        "terms": [Term(input=NETWORK, centre=typical_score, scale=1)],
        "predictor": LinearPredictor(coefficients={NETWORK: 1}, intercept=typical_score, penalty=0),
    }
