"""The list of models: its groups, what each model still needs, and the selection."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from radiomics_outcome.core.image_names import get_modality
from radiomics_outcome.ipc.replies import ModelSummary

from ..scene.volumes import get_volume_unit
from .panel_state import PanelState
from .patient import PatientPresenter

_UNLOADED_HEADING = "Other"


@dataclass(frozen=True)
class ModelEntry:
    """A model in the list. `unmet_need` is empty if the current images and regions can serve it."""

    name: str
    title: str
    unmet_need: str

    @property
    def label(self) -> str:
        """The title, followed by any unmet need."""
        return f"{self.title} — {self.unmet_need}" if self.unmet_need else self.title


@dataclass(frozen=True)
class _AvailableInputs:
    """The unit of each image by role, and the kind of each region, which is None if it is absent."""

    units: dict[str, str]
    region_kinds: dict[str, str | None]
    derived_regions: set[str]


def _collect_available_inputs(patient: PatientPresenter) -> _AvailableInputs:
    state = patient.state
    kinds: dict[str, str | None] = {"GTVn": None} if state.no_nodes else {}
    for region in patient.region_keys:
        if patient.get_box(region):
            kinds[region] = "box"
        elif patient.get_segment_ids(region):
            kinds[region] = "contour"
    units = {role: get_volume_unit(volume) for role, volume in patient.images.items()}
    return _AvailableInputs(units, kinds, set(state.derived))


def _describe_unmet_need(model: ModelSummary, available: _AvailableInputs) -> str:
    protocol, needs = model["protocol"], []
    if model["features"] and not protocol:
        return "scores tables only"
    for role in model["images"]:
        if role not in available.units:
            needs.append(role)
        elif (
            protocol
            and protocol["units"].get(get_modality(role) or role) == "SUV" != available.units[role]
        ):
            needs.append(f"{role} in SUV")
    for region, kinds in model["regions"].items():
        if region in available.derived_regions:
            continue
        if region not in available.region_kinds:
            needs.append(f"{region} as a box" if list(kinds) == ["box"] else region)
        elif (kind := available.region_kinds[region]) is None:
            needs += [] if region in model["optional_regions"] else [region]
        elif kind not in kinds:
            needs.append(f"{region} as a {kinds[0]}")
    return f"needs {', '.join(needs)}" if needs else ""


def group_models(
    patient: PatientPresenter, models: Mapping[str, ModelSummary]
) -> dict[str, list[ModelEntry]]:
    """Return the entries under each heading, in the order of `models` but with simulated ones last.

    A selected or compared model that is not loaded is listed by its file name.
    """
    available, state = _collect_available_inputs(patient), patient.state
    groups: dict[str, list[ModelEntry]] = {}
    for name in (state.model, *state.compared):
        if name and name not in models:
            groups.setdefault(_UNLOADED_HEADING, []).append(ModelEntry(name, Path(name).name, ""))
    for name, model in sorted(models.items(), key=lambda item: item[1]["simulated"]):
        entry = ModelEntry(name, model["title"], _describe_unmet_need(model, available))
        groups.setdefault(model["group_heading"], []).append(entry)
    return groups


def select_model(state: PanelState, name: str) -> None:
    """Select the model `name`, or none if it is empty. The clinical values are kept.

    Selecting a compared model swaps it with the selected one, so the comparison stays the same.
    """
    if not name:
        state.compared = []
    state.compared = [state.model if other == name else other for other in state.compared]
    state.model, state.feature_map = name, ""
    if name:
        state.engine = "builtin"


def toggle_compared_model(state: PanelState, name: str) -> None:
    """Add the model `name` to the end of the comparison, or remove it."""
    if name in state.compared:
        state.compared.remove(name)
    else:
        state.compared.append(name)
