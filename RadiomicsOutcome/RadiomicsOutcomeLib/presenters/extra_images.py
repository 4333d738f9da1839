"""A patient's further named images: their own contours, and their alignment with the first."""

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.image_names import (
    QUALIFIER_SEPARATOR,
    get_modality,
    get_time_point,
    parse_delta_name,
    select_images,
    split_region_key,
)
from radiomics_outcome.core.structure_names import REGIONS
from radiomics_outcome.ipc.registration import RegisterRequest

from ..scene.cases import serialise_image
from ..scene.geometry import Node
from ..scene.registration import (
    add_registration,
    follow_registration,
    remove_registration,
    require_untransformed,
)
from ..scene.roles import ROLES, get_recorded_role, infer_role, is_scan
from ..scene.segments import add_segment, add_segmentation, get_region_rgb
from .coroutines import WorkerCoroutine, send_request
from .region_sources import VOLUME_CLASS, RegionSource, list_user_nodes
from .session import Session


class ExtraImagesPresenter:
    """Adds, aligns and removes the images in `PanelState.extra_images`.

    The images of one time point share their contours and their registration.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._patient = session.patient

    @property
    def names(self) -> list[str]:
        """The names of the further images that are in the scene."""
        return [name for name in self._patient.state.extra_images if self._patient.get_node(name)]

    def list_scans(self) -> list[Node]:
        """Return the scans that have no name in `names`, the unassigned ones first."""
        patient = self._patient
        named_volumes = list(map(patient.get_node, self.names))
        scans = filter(is_scan, list_user_nodes(patient.scene, VOLUME_CLASS))
        return sorted(
            (volume for volume in scans if volume not in named_volumes),
            key=lambda volume: volume in patient.images.values(),
        )

    def suggest_name(self, volume: Node) -> str:
        """Return the role that `volume` has, else its node's name if that is valid, else a new one."""
        images = self._patient.images
        for role, assigned_volume in images.items():
            if assigned_volume is volume:
                return role
        name = str(volume.GetName())
        if get_modality(name) and name.isidentifier() and name not in (*images, *ROLES):
            return name
        return f"{infer_role(volume) or 'MR'}_followup"

    def add_image(self, name: str, volume: Node) -> None:
        """Assign `volume` to the image `name`, which must state its modality."""
        patient, name = self._patient, name.strip()
        modality = get_modality(name)
        is_valid = modality and name.replace("-", "_").replace(" ", "_").isidentifier()
        if not is_valid or parse_delta_name(name) or name in patient.region_keys:
            raise InputError(
                f"'{name}' cannot name an image; use letters, digits and underscores, with the "
                "modality or MR sequence as one word, as in CT_week2, T2 or ADC."
            )
        if (recorded_role := get_recorded_role(volume)) not in (None, modality):
            raise InputError(
                f"{volume.GetName()} is recorded as {recorded_role}, and '{name}' names a "
                f"{modality} image; choose another name."
            )
        if patient.get_node(name) not in (None, volume):
            raise InputError(f"There is already an image named {name}; choose another name.")
        with patient.edit_state() as state:
            state.extra_images = list(dict.fromkeys([*state.extra_images, name]))
            # The checked alignment of a time point does not cover an image that is added later.
            was_registered = state.alignments.pop(get_qualifier(name), None)
        if was_registered:
            self.reset_alignment(name)
        patient.assign_image(name, volume)

    def remove_image(self, name: str) -> None:
        """Unassign the image `name`. Its nodes and its registration stay in the scene."""
        self._patient.assign_image(name, None)
        with self._patient.edit_state() as state:
            state.extra_images.remove(name)
            if not select_images(get_qualifier(name), self._patient.images):
                state.alignments.pop(get_qualifier(name), None)

    def is_reference(self, name: str) -> bool:
        """Return whether the image `name` is, or moves with, the one that contours are drawn on."""
        return self._patient.reference_image in self._list_volumes(name)

    def get_alignment(self, name: str) -> str:
        """Return `aligned`, `unchecked` after a registration, or an empty string."""
        return self._patient.state.alignments.get(get_qualifier(name), "")

    def declare_aligned(self, name: str) -> None:
        """Accept the image `name` at its present position."""
        with self._patient.edit_state() as state:
            state.alignments[get_qualifier(name)] = "aligned"

    def reset_alignment(self, name: str) -> None:
        """Undo the registration or the declaration of the image `name`."""
        for volume in self._list_volumes(name):
            remove_registration(volume)
        with self._patient.edit_state() as state:
            state.alignments.pop(get_qualifier(name), None)

    def register_image(self, name: str, path: str = "") -> WorkerCoroutine[None]:
        """Register the image `name` rigidly, or by the file at `path`, for the user to check."""
        patient, worker = self._patient, self._session.worker
        self.reset_alignment(name)
        fixed, moving = patient.require_reference_image(), patient.get_node(name)
        # A file's matrix refers to the position that the reference image has in its own file.
        require_untransformed([*self._list_moving_nodes(name), *([fixed] if path else [])])
        images = [serialise_image(worker, volume, verify=False) for volume in (fixed, moving)]
        reply = yield from send_request(RegisterRequest(images[0], images[1], path))
        if (fixed, moving) != (patient.reference_image, patient.get_node(name)):
            return
        add_registration(f"{name} registration", reply["matrix"], self._list_moving_nodes(name))
        with patient.edit_state() as state:
            state.alignments[get_qualifier(name)] = "unchecked"

    def _list_volumes(self, name: str) -> list[Node]:
        images = self._patient.images
        return [images[role] for role in select_images(get_qualifier(name), images)]

    def _list_moving_nodes(self, name: str) -> list[Node]:
        """Return the volumes of the time point of `name`, and the nodes of their own contours."""
        patient, qualifier = self._patient, get_qualifier(name)
        own_nodes: list[Node] = []
        other_nodes: list[Node] = []
        for key in patient.region_keys:
            if node := patient.get_node(key):
                (own_nodes if split_region_key(key)[1] == qualifier else other_nodes).append(node)
        for node in own_nodes:
            if node in other_nodes:
                raise InputError(
                    f"{node.GetName()} holds contours of {name} and of another image, so it cannot "
                    f"move with {name}; copy those of {name} to a segmentation of their own."
                )
        return [*self._list_volumes(name), *dict.fromkeys(own_nodes)]

    def add_own_region(self, name: str, region: str) -> None:
        """Give the time point of the image `name` its own, not yet drawn, `region`."""
        self._patient.assign_region(f"{region}{QUALIFIER_SEPARATOR}{get_qualifier(name)}", None)

    def get_volume(self, region_key: str) -> Node:
        """Return the volume on which the region `region_key` is drawn: a CT or MR if possible."""
        images = self._patient.images
        roles = select_images(split_region_key(region_key)[1], images)
        if not roles:
            return self._patient.require_reference_image()
        return images[min(roles, key=lambda role: get_modality(role) not in ("CT", "MR"))]

    def add_contour(self, region_key: str) -> None:
        """Assign an empty segment, in a new segmentation on its image's grid, to `region_key`."""
        volume = self.get_volume(region_key)
        segmentation = add_segmentation(self._patient.scene, region_key, None)
        segmentation.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
        segmentation.SetReferenceImageGeometryParameterFromVolumeNode(volume)
        segment_id = add_segment(segmentation, region_key)
        segmentation.GetSegmentation().GetSegment(segment_id).SetColor(get_region_rgb(region_key))
        self._patient.assign_region(region_key, segmentation, [segment_id])

    def toggle_source(self, region_key: str, source: RegionSource) -> None:
        """Assign or unassign `source`. A contour from a registered image's file moves with it."""
        patient = self._patient
        patient.toggle_source(region_key, source)
        node = patient.get_node(region_key)
        if patient.get_segment_ids(region_key) and node not in map(patient.get_node, REGIONS):
            follow_registration(node, self.get_volume(region_key))


def get_qualifier(image_name: str) -> str:
    """Return the time point of an image, or its name if it has none."""
    return get_time_point(image_name) or image_name
