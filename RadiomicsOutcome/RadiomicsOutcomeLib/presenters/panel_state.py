"""The Patient tab's settings, stored in the parameter node so that a saved scene restores them."""

import json
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from radiomics_outcome.ipc.cases import DerivedRegionSpec
from radiomics_outcome.ipc.replies import ProtocolDocument

from ..scene.geometry import Node

FORMAT_VERSION = 1
PROTOCOL_VERSION = 2
_MODULE_NAME = "RadiomicsOutcome"
_PARAMETER_NAME = "choices"


@dataclass
class PanelState:
    """The settings, stored as JSON by field name, so renaming a field breaks saved scenes.

    The parameter node also has a node reference for each image role and each region.

    Attributes:
        format_version: The version of this JSON format.
        segments: The segment IDs of each region.
        no_nodes: Whether GTVn is known to be absent (N0).
        derived: The definition of each ring, rim or union, by name.
        extra_images: The names of further images, such as `T2` or `CT_week2`.
        alignments: By image name or time point, `aligned`, or `unchecked` after a registration.
        absent_regions: The keys in `segments`, such as `GTVp@week2`, that are known to be absent.
        model: The model's name or path. If empty, only features are extracted.
        compared: The other models that score the patient.
        values: The text entered for each clinical input.
        value_units: The unit, or `category`, of the input for which each of `values` was entered.
        protocol: The protocol's name or path, without a model. If empty, each image's built-in one.
        edited_protocol: The protocol editor's document, which replaces `protocol` unless empty.
        protocol_version: 1 in a scene that was saved before the built-in protocols removed specks.
        feature_map: The column name of the feature whose voxel-wise map is shown.
        show_dose: Whether a dose is overlaid, and its DVH replaces the model's plot.
        engine: The implementation that computes the features.
        live: Whether the results are recomputed after every edit.
        structure_names: The structure name patterns of each region, instead of the built-in ones.
        decided: The roles and regions that the user has set, which are never assigned automatically.
        digests: The content digest of each model and protocol file in use, when it was selected.
    """

    format_version: int = FORMAT_VERSION
    segments: dict[str, list[str]] = field(default_factory=dict)
    no_nodes: bool = False
    derived: dict[str, DerivedRegionSpec] = field(default_factory=dict)
    extra_images: list[str] = field(default_factory=list)
    alignments: dict[str, str] = field(default_factory=dict)
    absent_regions: list[str] = field(default_factory=list)
    model: str = ""
    compared: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    value_units: dict[str, str] = field(default_factory=dict)
    protocol: str = ""
    edited_protocol: ProtocolDocument = field(default_factory=dict)
    protocol_version: int = PROTOCOL_VERSION
    feature_map: str = ""
    show_dose: bool = True
    engine: str = "builtin"
    live: bool = True
    structure_names: dict[str, str] = field(default_factory=dict)
    decided: list[str] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)


def get_parameter_node(scene: Any) -> Node:
    """Return the module's singleton parameter node, adding it to `scene` if necessary."""
    node = scene.GetSingletonNode(_MODULE_NAME, "vtkMRMLScriptedModuleNode")
    if node is None:
        node = scene.CreateNodeByClass("vtkMRMLScriptedModuleNode")
        node.UnRegister(None)
        node.SetSingletonTag(_MODULE_NAME)
        node.SetName(_MODULE_NAME)
        node.SetModuleName(_MODULE_NAME)
        node = scene.AddNode(node)
    return node


def load_panel_state(parameter_node: Node) -> PanelState:
    """Read the state from `parameter_node`. Unknown keys are ignored, and missing ones default."""
    stored = json.loads(parameter_node.GetParameter(_PARAMETER_NAME) or "{}")
    if stored:
        stored.setdefault("protocol_version", 1)
    field_names = (state_field.name for state_field in fields(PanelState))
    return PanelState(**{name: stored[name] for name in field_names if name in stored})


def save_panel_state(parameter_node: Node, state: PanelState) -> None:
    """Write `state` to `parameter_node`."""
    parameter_node.SetParameter(_PARAMETER_NAME, json.dumps(asdict(state)))
