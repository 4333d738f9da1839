"""The open patient: the assignment of scene nodes to image roles and regions."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.image_names import (
    find_region_key,
    get_modality,
    get_time_point,
    select_images,
    split_region_key,
)
from radiomics_outcome.core.structure_names import REGIONS
from radiomics_outcome.imaging.alignment import Alignment
from radiomics_outcome.ipc.cases import SerialisedCase, SerialisedImage, SerialisedRegion
from radiomics_outcome.ipc.replies import SerialisedOutline

from ..scene.alignment import get_alignment, has_geometry_conflict, set_alignment
from ..scene.boxes import BOX_CLASS, add_box, is_box_placed
from ..scene.cases import list_mask_labels, serialise_box, serialise_image, serialise_segments
from ..scene.geometry import Node, get_transform_version, read_vtk_matrix
from ..scene.imported_patient import PatientNodes
from ..scene.outlines import OutlineKey
from ..scene.roles import ROLES, get_recorded_role, is_scan
from ..scene.segments import (
    add_segment,
    add_segmentation,
    extract_label_mask,
    get_region_rgb,
    get_segment_names,
    get_segment_version,
    is_drawn_on,
)
from ..scene.volumes import get_volume_array, get_volume_grid, get_volume_unit
from ..worker_client import WorkerClient
from .panel_state import (
    PROTOCOL_VERSION,
    PanelState,
    get_parameter_node,
    load_panel_state,
    save_panel_state,
)
from .region_sources import (
    SEGMENTATION_CLASS,
    RegionSource,
    find_external_segment,
    list_user_nodes,
    mark_as_previous,
    mark_nodes_as_previous,
)


def _make_unique_name(base_name: str, existing_names: Collection[str]) -> str:
    name, number = base_name, 2
    while name in existing_names:
        name = f"{base_name} ({number})"
        number += 1
    return name


def _add_region_segment(segmentation: Node, region: str, outline: SerialisedOutline | None) -> str:
    name = _make_unique_name(region, get_segment_names(segmentation).values())
    mask, affine = (outline["mask"], outline["affine"]) if outline else (None, None)
    segment_id = add_segment(segmentation, name, mask, affine)
    segmentation.GetSegmentation().GetSegment(segment_id).SetColor(get_region_rgb(region))
    return segment_id


class PatientPresenter:
    """Reads and changes the open patient. All state is in the scene's parameter node.

    Args:
        scene: The MRML scene.
        on_change: Called after every change made through this presenter.
    """

    def __init__(self, scene: Any, on_change: Callable[[], None]) -> None:
        self.scene = scene
        self._on_change = on_change

    @property
    def state(self) -> PanelState:
        """A copy of the stored state. Use `edit_state` to change it."""
        return load_panel_state(get_parameter_node(self.scene))

    @contextmanager
    def edit_state(self) -> Iterator[PanelState]:
        """Yield the state, and store it when the block ends without an exception."""
        state = self.state
        yield state
        save_panel_state(get_parameter_node(self.scene), state)
        self._on_change()

    def get_node(self, role_or_region: str) -> Node:
        """Return the node assigned to an image role or a region, or None."""
        return get_parameter_node(self.scene).GetNodeReference(role_or_region)

    @property
    def images(self) -> dict[str, Node]:
        """The assigned volume nodes by role."""
        roles = (*ROLES, *self.state.extra_images)
        return {role: node for role in roles if (node := self.get_node(role))}

    @property
    def reference_roles(self) -> list[str]:
        """The images at the time point of `reference_image`, on which GTVp and GTVn are drawn."""
        images, reference_image = self.images, self.reference_image
        time_points = [get_time_point(role) for role in images if images[role] is reference_image]
        return [role for role in images if get_time_point(role) in time_points]

    @property
    def region_keys(self) -> list[str]:
        """GTVp, GTVn, other structures, and the own contours of the images, such as `GTVp@week2`."""
        return [
            key
            for key in dict.fromkeys((*REGIONS, *self.state.segments))
            if not (qualifier := split_region_key(key)[1]) or select_images(qualifier, self.images)
        ]

    @property
    def reference_image(self) -> Node:
        """The volume that contours are drawn on: the CT, else the MR, else the PET.

        Without those it is the first further image, else the dose, or None.
        """
        volume = self.get_node("CT") or self.get_node("MR") or self.get_node("PET")
        other_volumes = map(self.get_node, (*self.state.extra_images, "DOSE"))
        return volume or next(filter(None, other_volumes), None)

    @property
    def doses(self) -> list[Node]:
        """The assigned volume nodes that are doses."""
        return [node for role, node in self.images.items() if get_modality(role) == "DOSE"]

    def require_reference_image(self) -> Node:
        """Return `reference_image`, or raise `InputError` if there is none."""
        if not self.reference_image:
            raise InputError("There is no image to draw on; load one and choose it under Images.")
        return self.reference_image

    def get_box(self, region: str) -> Node:
        """Return the ROI node of `region`, or None if the region is not a box."""
        node = self.get_node(region)
        return node if node and node.IsA(BOX_CLASS) else None

    def get_segment_ids(self, region: str) -> list[str]:
        """Return the IDs of the segments that are assigned to `region` and still exist."""
        node = self.get_node(region)
        names = get_segment_names(node) if node and node.IsA(SEGMENTATION_CLASS) else {}
        assigned_ids = self.state.segments.get(region, [])
        return [segment_id for segment_id in assigned_ids if segment_id in names]

    def set_node(self, state: PanelState, name: str, node: Node, is_manual: bool) -> None:
        """Assign `node` to the role or region `name`. `is_manual` excludes it from auto-assignment."""
        get_parameter_node(self.scene).SetNodeReferenceID(name, node.GetID() if node else None)
        state.decided = sorted({*state.decided, name} if is_manual else {*state.decided} - {name})

    def assign_image(self, role: str, volume: Node) -> None:
        """Assign `volume`, or None, to `role`, and unassign it from any other role.

        Replacing the reference image clears the patient, since another scan may be another
        patient's and must not inherit the contours or clinical values.
        """
        previous_volume = self.get_node(role)
        if previous_volume is volume:
            return
        with self.edit_state() as state:
            if previous_volume and previous_volume is self.reference_image:
                self._clear_assignments(state)
            for other_role in self.images:
                if volume and self.get_node(other_role) is volume:
                    self.set_node(state, other_role, None, is_manual=True)
            self.set_node(state, role, volume, is_manual=True)

    def clear_patient(self) -> None:
        """Unassign all images and regions and reset the clinical values. No node is removed."""
        with self.edit_state() as state:
            self._clear_assignments(state)

    def _clear_assignments(self, state: PanelState) -> None:
        mark_nodes_as_previous(self.scene)
        region_keys = {*REGIONS, *state.segments}
        for name in (*ROLES, *state.extra_images, *region_keys):
            if node := self.get_node(name):
                mark_as_previous(node, was_assigned=True)
                if name in region_keys:
                    node.SetDisplayVisibility(False)
            self.set_node(state, name, None, is_manual=False)
        state.segments = {}
        state.extra_images, state.alignments, state.absent_regions = [], {}, []
        state.values = {}
        state.value_units = {}
        state.no_nodes = False
        state.feature_map = ""
        state.protocol_version = PROTOCOL_VERSION

    def assign_imported_nodes(self, nodes: PatientNodes, no_nodes: bool) -> None:
        """Assign an imported patient's `nodes`; `no_nodes` declares GTVn absent.

        A role or region that the import left unassigned is not auto-assigned afterwards.
        """
        with self.edit_state() as state:
            for role in ROLES:
                self.set_node(state, role, nodes.images.get(role), is_manual=True)
            # Of named images only the first is assigned, since the others may need a registration.
            first_role = next(filter(get_modality, nodes.images), "")
            if first_role and not self.reference_image:
                state.extra_images = [first_role]
                self.set_node(state, first_role, nodes.images[first_role], is_manual=True)
            reference_image = self.reference_image or nodes.images.get(first_role)
            role = next((r for r, volume in nodes.images.items() if volume is reference_image), "")
            for region in REGIONS:
                region_key = find_region_key(region, role, nodes.regions) or region
                node, state.segments[region] = nodes.regions.get(region_key, (None, []))
                self.set_node(state, region, node, is_manual=True)
            state.no_nodes = no_nodes

    def assign_suv_volume(self, suv_volume: Node) -> None:
        """Replace the PET by its SUV volume. The regions stay, even if it is the reference image."""
        with self.edit_state() as state:
            mark_as_previous(self.get_node("PET"), was_assigned=False)
            self.set_node(state, "PET", suv_volume, is_manual=True)

    def assign_region(self, region: str, node: Node, segment_ids: list[str] | None = None) -> None:
        """Assign a box, the `segment_ids` of a segmentation, or None to `region`."""
        with self.edit_state() as state:
            self.set_node(state, region, node, is_manual=True)
            state.segments[region] = segment_ids or []
            state.absent_regions = [key for key in state.absent_regions if key != region]
            if region == "GTVn":
                state.no_nodes = False

    def declare_absent(self, region_key: str) -> None:
        """Mark a region other than GTVp and GTVn as absent, as after a complete response."""
        self.assign_region(region_key, None)
        with self.edit_state() as state:
            state.absent_regions.append(region_key)

    def remove_region(self, region_key: str) -> None:
        """Forget a region other than GTVp and GTVn. Its node stays in the scene."""
        self.assign_region(region_key, None)
        with self.edit_state() as state:
            del state.segments[region_key]

    def toggle_source(self, region: str, source: RegionSource) -> None:
        """Assign `source` to `region`, or unassign it if it is assigned.

        Segments of one segmentation accumulate, such as several lymph nodes in GTVn. A mask volume
        is imported as a segmentation.
        """
        is_current_node = self.get_node(region) is source.node
        if source.node.IsA("vtkMRMLVolumeNode"):
            self._import_mask(region, source.node)
        elif source.segment_id is None:
            self.assign_region(region, None if is_current_node else source.node)
        else:
            segment_ids = self.get_segment_ids(region) if is_current_node else []
            if source.segment_id in segment_ids:
                segment_ids = [other for other in segment_ids if other != source.segment_id]
            else:
                segment_ids.append(source.segment_id)
            self.assign_region(region, source.node if segment_ids else None, segment_ids)

    def declare_no_nodes(self, no_nodes: bool) -> None:
        """Unassign GTVn, and mark it as absent (N0) if `no_nodes`, or else as not drawn."""
        self.assign_region("GTVn", None)
        with self.edit_state() as state:
            state.no_nodes = no_nodes

    def add_contour(self, region: str, outline: SerialisedOutline | None = None) -> None:
        """Assign a new segment to `region`. Its previous source stays in the scene, hidden.

        Args:
            region: The region's name.
            outline: The segment's mask, or None for an empty segment.
        """
        image = self.require_reference_image()
        segmentations = list_user_nodes(self.scene, SEGMENTATION_CLASS)
        matches = (node for node in segmentations if is_drawn_on(node, image))
        segmentation = next(matches, None) or add_segmentation(self.scene, "GTV", image)
        segment_id = _add_region_segment(segmentation, region, outline)
        self.assign_region(region, segmentation, [segment_id])

    def append_contour(self, region: str, outline: SerialisedOutline) -> None:
        """Add a segment to the segments that `region` already has."""
        segmentation, segment_ids = self.get_node(region), self.get_segment_ids(region)
        segment_id = _add_region_segment(segmentation, region, outline)
        self.assign_region(region, segmentation, [*segment_ids, segment_id])

    def add_box(self, region: str) -> Node:
        """Assign a new, unplaced ROI node to `region`, and return it."""
        self.require_reference_image()
        box = add_box(self.scene, region)
        self.assign_region(region, box)
        return box

    def _import_mask(self, region: str, volume: Node) -> None:
        """Convert `volume` to a segmentation. With several labels, the user selects the segments."""
        labels = list_mask_labels(volume)
        voxels, affine = get_volume_array(volume)
        if not labels:
            raise InputError(f"{volume.GetName()} is empty; choose another mask, or draw {region}.")
        segmentation = add_segmentation(self.scene, volume.GetName(), volume)
        segment_ids = [
            add_segment(
                segmentation,
                region if len(labels) == 1 else f"{volume.GetName()} {label}",
                *extract_label_mask(voxels, label, affine),
            )
            for label in labels
        ]
        if len(labels) > 1:
            raise InputError(
                f"{volume.GetName()} has {len(labels)} labels; select those of {region} in its list."
            )
        self.assign_region(region, segmentation, segment_ids)

    def has_geometry_conflict(self, region: str) -> bool:
        """Return whether the segmentation of `region` needs an alignment, or was given one."""
        if not self.get_segment_ids(region):
            return False
        grids = [get_volume_grid(volume) for volume in self.images.values()]
        return has_geometry_conflict(self.get_node(region), grids)

    def align_region(self, region: str, alignment: Alignment) -> None:
        """Align the segmentation of `region` with the images by voxel index, or keep its position."""
        grids = [get_volume_grid(volume) for volume in self.images.values()]
        set_alignment(self.get_node(region), alignment, grids)
        self._on_change()

    def add_ring(self, region: str, width_mm: int) -> None:
        """Add a derived region: the ring of `width_mm` around `region`."""
        with self.edit_state() as state:
            state.derived[f"{region} ring {width_mm} mm"] = {"of": [region], "ring_mm": width_mm}

    def add_rim(self, region: str, width_mm: int) -> None:
        """Add a derived region: the rim of `width_mm` inside `region`."""
        with self.edit_state() as state:
            state.derived[f"{region} rim {width_mm} mm"] = {"of": [region], "rim_mm": width_mm}

    def toggle_ring_stop(self, ring_name: str, stop: str) -> None:
        """Make a ring stop at `air`, `bone` or the region `stop`, or no longer stop there."""
        with self.edit_state() as state:
            stops = state.derived[ring_name].setdefault("stop_at", [])
            (stops.remove if stop in stops else stops.append)(stop)
            is_used = any(stop in spec.get("stop_at", ()) for spec in state.derived.values())
        if not is_used and stop in self.region_keys and stop not in REGIONS:
            self.remove_region(stop)

    def stop_ring_at_segment(self, ring_name: str, source: RegionSource) -> None:
        """Make a ring stop at the segment `source`, which becomes a region of the same name."""
        assert source.segment_id
        words = re.findall(r"\w+", get_segment_names(source.node)[source.segment_id])
        reserved_names = {*self.region_keys, *self.images, *ROLES, *self.state.derived}
        name = "_".join(words) or "Structure"
        name = _make_unique_name(
            f"{name}_segment" if name.lower() in ("air", "bone") else name, reserved_names
        )
        self.assign_region(name, source.node, [source.segment_id])
        self.toggle_ring_stop(ring_name, name)

    def add_union(self) -> None:
        """Add a derived region: the union of GTVp and GTVn."""
        with self.edit_state() as state:
            state.derived["+".join(REGIONS)] = {"of": list(REGIONS)}

    def remove_derived_region(self, name: str) -> None:
        """Remove the ring, rim or union called `name`, and the structures that only it needs."""
        for stop in self.state.derived[name].get("stop_at", ()):
            self.toggle_ring_stop(name, stop)
        with self.edit_state() as state:
            del state.derived[name]

    def find_external_segment(self) -> RegionSource | None:
        """Return the unassigned segment of another module that is most likely a lesion, if any."""
        assigned_nodes = [self.get_node(region) for region in REGIONS]
        return find_external_segment(self.scene, assigned_nodes) if self.images else None

    def get_outlines(self) -> dict[OutlineKey, str]:
        """Return the region name of each assigned segment and box."""
        segments: dict[OutlineKey, str] = {
            (self.get_node(region), segment_id): region
            for region in REGIONS
            for segment_id in self.get_segment_ids(region)
        }
        return segments | {
            (box, None): region for region in REGIONS if (box := self.get_box(region))
        }

    def is_unassigned_volume(self, volume: Node) -> bool:
        """Return whether a patient is open and `volume` is a scan that is not one of their images."""
        return bool(
            self.images and volume and volume not in self.images.values() and is_scan(volume)
        )

    def get_input_version(self) -> list[object]:
        """Return a value that changes whenever an image or region may have. It reads no voxels."""
        versions: list[object] = []
        for role, volume in self.images.items():
            image_data = volume.GetImageData()
            geometry = read_vtk_matrix(volume.GetIJKToRASMatrix).tobytes()
            modified_time = image_data and image_data.GetMTime()
            versions += [role, modified_time, geometry, get_volume_unit(volume)]
        region_keys = self.region_keys
        for region in region_keys:
            node, segment_ids = self.get_node(region), self.get_segment_ids(region)
            versions += [
                (region, segment_id, get_segment_version(node, segment_id))
                for segment_id in segment_ids
            ]
            versions.append(get_alignment(node) if segment_ids else None)
            if box := self.get_box(region):
                versions += [region, box.GetSize(), box.GetObjectToNodeMatrix().GetData()]
        nodes = filter(None, map(self.get_node, (*self.images, *region_keys)))
        return versions + [(node.GetID(), get_transform_version(node)) for node in nodes]

    def serialise_images(self, worker: WorkerClient, verify: bool) -> dict[str, SerialisedImage]:
        """Return the images of `reference_roles` for a worker request, as `serialise_case` does."""
        images = self._serialise_all_images(worker, verify)
        return {role: images[role] for role in self.reference_roles}

    def _serialise_all_images(
        self, worker: WorkerClient, verify: bool
    ) -> dict[str, SerialisedImage]:
        for role, volume in self.images.items():
            if (recorded_role := get_recorded_role(volume)) not in (None, get_modality(role)):
                raise InputError(
                    f"{volume.GetName()} is recorded as {recorded_role}, not {role}; choose another."
                )
        return {
            role: serialise_image(worker, volume, verify) for role, volume in self.images.items()
        }

    def serialise_case(self, worker: WorkerClient, verify: bool) -> SerialisedCase:
        """Return the images and regions for a worker request.

        An empty or unplaced region is omitted, whereas an absent one (N0) is None.

        Args:
            worker: The client whose cache holds the voxels.
            verify: Whether to compare checksums, which detects voxel edits without a modified event.

        Raises:
            InputError: An image's recorded modality contradicts its role, a registration has not
                been checked, or an image's own contour has not been drawn.
        """
        images = self._serialise_all_images(worker, verify)
        state = self.state
        qualifiers = [name for name in state.alignments if select_images(name, images)]
        for qualifier in qualifiers:
            if state.alignments[qualifier] == "unchecked":
                raise InputError(
                    f"Check the registration of {select_images(qualifier, images)[0]} in the "
                    "slice views, then accept or discard it under Images."
                )
        regions: dict[str, SerialisedRegion | None] = {}
        for region in self.region_keys:
            if (box := self.get_box(region)) and is_box_placed(box):
                regions[region] = serialise_box(box)
            elif segment_ids := self.get_segment_ids(region):
                segments = serialise_segments(self.get_node(region), segment_ids)
                if any(mask.size for mask, _ in segments["masks"]):
                    regions[region] = segments
            elif region in state.absent_regions:
                regions[region] = None
            # Otherwise the shared contour would be measured in its place.
            if region not in regions and split_region_key(region)[1]:
                raise InputError(
                    f"{region.replace('@', ' on ')} has not been drawn; draw it, or choose it "
                    "under Regions."
                )
        if state.no_nodes:
            regions["GTVn"] = None
        regions |= {
            name: spec for name, spec in state.derived.items() if regions.keys() >= set(spec["of"])
        }
        return {
            "images": images,
            "regions": regions,
            "registrations": dict.fromkeys(qualifiers, "aligned"),
            "optional_images": state.extra_images,
        }
