"""A cohort's patient in the scene, with the nodes from which their corrections are read."""

from collections.abc import Iterator

import numpy as np

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.image_names import find_region_key, split_region_key
from radiomics_outcome.core.structure_names import REGIONS
from radiomics_outcome.ipc.replies import SerialisedOutline
from radiomics_outcome.ipc.review import CohortPatientReply

from ..scene.boxes import BOX_CLASS
from ..scene.geometry import Node, compute_centre_ras, get_transform_version
from ..scene.segments import (
    add_segment,
    add_segmentation,
    extract_segment_mask,
    get_segment_names,
    get_segment_version,
)
from ..scene.volumes import get_volume_grid
from ..scene.watcher import get_user_edit_version
from .commands import show_imported_patient
from .session import Session

# The segments of each region that has any voxel.
Contours = dict[str, list[SerialisedOutline]]


class ReviewedPatient:
    """Adds a patient to the scene, and keeps their id together with their nodes.

    Corrections are read only from these nodes, so they cannot be saved under another id, whatever
    the scene or the list shows by then.

    Attributes:
        version: Identifies the files that the nodes were read from, or last saved to.
        region_names: The regions that can be corrected.
    """

    def __init__(self, session: Session, patient_id: str, reply: CohortPatientReply) -> None:
        self._patient = session.patient
        self.id = patient_id
        self.version = reply["version"]
        self._nodes = show_imported_patient(session, reply["patient"], patient_id)
        session.release_removed_patient()
        self._has_no_nodes = reply["patient"]["no_nodes"]
        self._volumes = [node for node in self._nodes.nodes if node.IsA("vtkMRMLVolumeNode")]
        self.image_grids = list(map(get_volume_grid, self._volumes))
        boxes = {name for name, (node, _) in self._nodes.regions.items() if node.IsA(BOX_CLASS)}
        self.region_names = [n for n in reply["region_names"] if self._volumes and n not in boxes]
        self._owned_segments = {(node.GetID(), key) for _, node, key in self._iter_segments()}
        self._contours_version: object = None
        self._contours: Contours = {}
        self._saved_contours = self._read_contours()
        self._other_edits_version = self._get_other_edits_version()

    @property
    def is_in_scene(self) -> bool:
        """Whether the patient's images are still in the scene."""
        return all(volume.GetScene() for volume in self._volumes)

    @property
    def edited_contours(self) -> Contours:
        """The regions whose voxels differ from the saved ones. An erased region has one empty mask."""
        contours = self._read_contours() if self.is_in_scene else self._saved_contours
        empty: SerialisedOutline = {"mask": np.zeros((0, 0, 0), bool), "affine": np.eye(4)}
        return {
            name: contours[name] or [empty]
            for name, saved in self._saved_contours.items()
            if not _are_equal(contours[name], saved)
        }

    def has_volume(self, volume: Node) -> bool:
        """Return whether `volume` is one of the patient's images."""
        return volume in self._volumes

    def get_volume(self, region_name: str) -> Node:
        """Return the image on which a region is drawn, or None if no image could be read."""
        base_name, images = split_region_key(region_name)[0], self._nodes.images
        volumes = [
            volume
            for role, volume in images.items()
            if find_region_key(base_name, role, self.region_names) == region_name
        ]
        reference = self._patient.reference_image
        return reference if reference in volumes else next(iter(volumes + self._volumes), None)

    def locate_region(self, region_name: str) -> tuple[list[float], float] | None:
        """Return the RAS centre and the largest side in mm of a region's largest segment, if any."""
        if not (segments := self._read_contours().get(region_name)):
            return None
        largest = max(segments, key=lambda segment: np.count_nonzero(segment["mask"]))
        sides = np.linalg.norm(largest["affine"][:3, :3], axis=0) * largest["mask"].shape
        return compute_centre_ras(largest["mask"], largest["affine"]), float(sides.max())

    def make_current(self) -> None:
        """Assign and show the patient's nodes again, if the Patient tab has opened someone else."""
        if not self._is_current:
            self._patient.clear_patient()
            self._patient.assign_imported_nodes(self._nodes, self._has_no_nodes)
            for _, node, segment_id in self._iter_segments():
                node.SetDisplayVisibility(True)
                node.GetDisplayNode().SetSegmentVisibility(segment_id, True)

    def prepare_editing(self, region_name: str) -> tuple[Node, list[str]]:
        """Make this the current patient, and return a region's segments, adding one if it has none."""
        self.make_current()
        segments = [(node, key) for name, node, key in self._iter_segments() if name == region_name]
        if segments:
            return segments[0][0], [key for _, key in segments]
        volume = self.get_volume(region_name)
        node = add_segmentation(self._patient.scene, f"{self.id} {region_name}", volume)
        segment_ids = [add_segment(node, region_name)]
        self._nodes.regions[region_name] = node, segment_ids
        if region_name in REGIONS:
            self._patient.assign_region(region_name, node, segment_ids)
        return node, segment_ids

    def require_unmoved_images(self) -> None:
        """Refuse to save contours that were drawn on an image that no longer lies as its file does."""
        for volume, grid in zip(self._volumes, self.image_grids):
            if volume.GetParentTransformNode() or not np.allclose(
                get_volume_grid(volume).affine, grid.affine
            ):
                raise InputError(
                    f"{volume.GetName()} has been moved, so the contour would not match its file; "
                    "remove the transform, and save again."
                )

    def mark_saved(self, contours: Contours, version: str) -> None:
        """Record that `contours`, which may have been edited again since, are stored as `version`."""
        self.version = version
        for name, segments in contours.items():
            self._saved_contours[name] = [segment for segment in segments if segment["mask"].size]

    def remove_nodes(self) -> None:
        """Free the patient's nodes, unless the user has done other work in the scene since."""
        if not (self._volumes and self.is_in_scene):
            return
        if self._other_edits_version == self._get_other_edits_version():
            was_current = self._is_current
            for node in {*self._nodes.nodes, *(node for node, _ in self._nodes.regions.values())}:
                if node.GetScene():
                    self._patient.scene.RemoveNode(node)
            # Clearing marks the assigned volumes, which would make the views reslice them.
            if was_current:
                self._patient.clear_patient()

    @property
    def _is_current(self) -> bool:
        return self.has_volume(self._patient.reference_image)

    def _iter_segments(self) -> Iterator[tuple[str, Node, str]]:
        """Yield the region name, node and ID of each segment, after adopting the Patient tab's choice."""
        for name in self.region_names:
            if (
                name in REGIONS
                and self._is_current
                and (ids := self._patient.get_segment_ids(name))
            ):
                self._nodes.regions[name] = self._patient.get_node(name), ids
            node, segment_ids = self._nodes.regions.get(name, (None, []))
            existing_ids = get_segment_names(node) if node and node.GetScene() else {}
            yield from ((name, node, key) for key in segment_ids if key in existing_ids)

    def _read_contours(self) -> Contours:
        segments = list(self._iter_segments())
        version = [
            (name, node, key, get_segment_version(node, key), get_transform_version(node))
            for name, node, key in segments
        ]
        if version != self._contours_version:
            self._contours = {name: [] for name in self.region_names}
            for name, node, key in segments:
                mask, affine = extract_segment_mask(node, key)
                if mask.size:
                    self._contours[name].append({"mask": mask.copy(), "affine": affine})
            self._contours_version = version
        return dict(self._contours)

    def _get_other_edits_version(self) -> list[object]:
        region_segments = {(node.GetID(), key) for _, node, key in self._iter_segments()}
        return get_user_edit_version(self._patient.scene, self._owned_segments | region_segments)


def _are_equal(first: list[SerialisedOutline], second: list[SerialisedOutline]) -> bool:
    return len(first) == len(second) and all(
        np.array_equal(a["mask"], b["mask"]) and np.allclose(a["affine"], b["affine"], 0, 1e-4)
        for a, b in zip(first, second)
    )
