"""Assignment of the scene's nodes to the image roles and regions that the user has not set."""

from radiomics_outcome.core.image_names import split_region_key
from radiomics_outcome.core.structure_names import REGIONS

from ..scene.geometry import Node
from ..scene.roles import ROLES, infer_role
from .panel_state import PanelState
from .patient import PatientPresenter
from .region_sources import (
    VOLUME_CLASS,
    is_from_previous_patient,
    list_region_sources,
    list_user_nodes,
)


def auto_assign_nodes(patient: PatientPresenter) -> None:
    """Assign each role and region that the user has not set and that has one candidate.

    If two scans have the same role, the scene may hold two patients, so all automatic
    assignments except the reference image are reverted.
    """
    named_volumes = list(map(patient.get_node, patient.state.extra_images))
    volumes = [
        volume
        for volume in list_user_nodes(patient.scene, VOLUME_CLASS)
        if volume not in named_volumes
    ]
    role_by_volume = {volume: role for volume in volumes if (role := infer_role(volume))}
    assigned_volumes = list(patient.images.values())
    candidate_roles = [
        role
        for volume, role in role_by_volume.items()
        if volume in assigned_volumes or not is_from_previous_patient(volume)
    ]
    with patient.edit_state() as state:
        if len(set(candidate_roles)) < len(candidate_roles):
            for name in {*ROLES, *REGIONS} - {*state.decided}:
                if patient.get_node(name) is not patient.reference_image:
                    patient.set_node(state, name, None, is_manual=False)
        else:
            _auto_assign_images(patient, state, role_by_volume)
            _auto_assign_regions(patient, state)


def _auto_assign_images(
    patient: PatientPresenter, state: PanelState, role_by_volume: dict[Node, str]
) -> None:
    assigned_volumes = list(patient.images.values())
    has_user_input = bool(state.values or set(state.decided) & set(REGIONS))
    for volume, role in role_by_volume.items():
        if patient.get_node(role) or role in state.decided or volume in assigned_volumes:
            continue
        may_replace_reference = (
            patient.reference_image and role not in ("PET", "DOSE") and not patient.get_node("CT")
        )
        if (has_user_input and may_replace_reference) or is_from_previous_patient(volume):
            continue
        patient.set_node(state, role, volume, is_manual=False)


def _auto_assign_regions(patient: PatientPresenter, state: PanelState) -> None:
    sources = list_region_sources(patient.scene) if patient.images else []
    own_nodes = [patient.get_node(key) for key in patient.region_keys if split_region_key(key)[1]]
    sources = [
        source
        for source in sources
        if not (is_from_previous_patient(source.node) or source.node in own_nodes)
    ]
    for region in set(REGIONS) - set(state.decided):
        matches = [source for source in sources if source.suggested_region == region]
        is_one_node = len({match.node for match in matches}) == 1
        # Only GTVn may consist of several segments.
        if not (is_one_node and (len(matches) == 1 or region == "GTVn")):
            matches = []
        patient.set_node(state, region, matches[0].node if matches else None, is_manual=False)
        state.segments[region] = [match.segment_id for match in matches if match.segment_id]
