"""Automatic contours: from a box or a click to a segment, and its later corrections."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import dist

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.structure_names import REGIONS
from radiomics_outcome.ipc.lesions import LesionReply, Point, SerialisedPrompt, SerialisedPromptBox
from radiomics_outcome.ipc.requests import PrepareSegmentationRequest, SegmentLesionRequest
from radiomics_outcome.segmentation.registry import METHODS, SegmentationMethod, list_methods

from ..scene.alignment import get_source_grid
from ..scene.geometry import Node
from ..scene.lesion_records import (
    build_lesion_record,
    set_lesion_record,
)
from ..scene.prompt_box import PromptBoxNode, write_prompt_box
from ..scene.segments import (
    extract_segment_mask,
    has_labelmap_source,
    replace_segment_mask,
)
from ..scene.volumes import get_volume_grid
from .coroutines import WorkerCoroutine, send_request
from .lesion import Lesion
from .lesion_undo import LesionUndoStack
from .node_list import NodeRow, build_node_rows
from .session import Session

_SAME_PART_DISTANCE_MM = 10


@dataclass(frozen=True)
class _Correction:
    """A new prompt and method for `lesion`. Consecutive ones of a non-empty `kind` are undone together."""

    lesion: Lesion
    prompt: SerialisedPrompt
    method: str
    kind: str


class LesionPresenter:
    """Creates automatic contours, and corrects the selected one.

    Attributes:
        box_node: The draggable box of the selected lesion.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._patient = session.patient
        self.box_node = PromptBoxNode(self._patient.scene, self.move_box)
        self._selected_lesion: Lesion | None = None
        self._method_name = ""
        self._reference_image: Node = None
        self._undo_stack = LesionUndoStack()
        self._creation_command: WorkerCoroutine[None] | None = None
        # The latest correction until it is applied, and the command that applies it.
        self._correction: _Correction | None = None
        self._command: WorkerCoroutine[None] | None = None
        # A correction that would overwrite manual edits, until the user decides.
        self._unconfirmed_correction: _Correction | None = None
        # The box whose segmentation failed, which stays where the user dragged it.
        self._failed_correction: _Correction | None = None

    def list_lesions(self, region: str) -> list[Lesion]:
        """Return the segments of `region`."""
        node = self._patient.get_node(region)
        return [Lesion(region, node, key) for key in self._patient.get_segment_ids(region)]

    @property
    def selected_lesion(self) -> Lesion | None:
        """The automatic contour that corrections apply to: the latest selected, else the first."""
        lesions = [item for region in REGIONS for item in self.list_lesions(region) if item.record]
        if self._selected_lesion in lesions:
            return self._selected_lesion
        return lesions[0] if lesions else None

    def select_lesion(self, lesion: Lesion) -> None:
        """Make corrections apply to `lesion`."""
        self._selected_lesion = lesion
        self._unconfirmed_correction = self._failed_correction = None

    @property
    def methods(self) -> list[SegmentationMethod]:
        """The methods that the patient's images allow, the default first."""
        roles = self._patient.reference_roles
        return list_methods(roles) if roles else []

    def get_method(self, region: str = "") -> SegmentationMethod | None:
        """Return the method for a new contour in `region`, or without one the selected lesion's.

        Until the user chooses, it is a PET method if there is a PET, since the CT network knows
        only the lung. For the same reason the network is not the default for lymph nodes.
        """
        self._reset_for_new_patient()
        current = None if region else self._get_current_settings()
        name = current.method if current else self._method_name
        return min(
            self.methods,
            key=lambda method: (
                method.name != name,
                method.modality != "PET",
                region == "GTVn" and method.is_trained,
            ),
            default=None,
        )

    @property
    def threshold(self) -> float | None:
        """The selected lesion's threshold, or None if its method has none."""
        current = self._get_current_settings()
        if not (current and (method := METHODS.get(current.method)) and method.threshold):
            return None
        return current.prompt.get("threshold") or method.threshold.default

    def _reset_for_new_patient(self) -> None:
        if self._reference_image is not self._patient.reference_image:
            self._reference_image = self._patient.reference_image
            self._method_name = ""
            self._undo_stack = LesionUndoStack()

    def _get_current_settings(self) -> _Correction | None:
        """Return the selected lesion's prompt and method, including any that are not yet applied."""
        lesion = self.selected_lesion
        if not (lesion and (record := lesion.record)):
            return None
        pending = self._correction if self._is_correcting else None
        for correction in (pending, self._unconfirmed_correction, self._failed_correction):
            if correction and correction.lesion == lesion:
                return correction
        return _Correction(lesion, record["prompt"], record["method"], "")

    @property
    def _is_correcting(self) -> bool:
        return bool(self._command and self._session.is_queued(self._command))

    def refresh_box(self, is_visible: bool = True) -> None:
        """Show the box of the selected lesion, or hide it. It is unchanged while one is created."""
        if self._creation_command and self._session.is_queued(self._creation_command):
            return
        current = self._get_current_settings() if is_visible else None
        if not (current and (record := current.lesion.record)):
            self.box_node.hide()
            return
        box = current.prompt.get("box")
        is_3d = box and box["depth_axis"] is None
        self.box_node.show(box if box and is_3d else record["box"], current.lesion.region)

    # New contours

    def prepare_worker(self, region: str) -> WorkerCoroutine[None]:
        """Send the images, and load the method and the model, while the user places the prompt."""
        if method := self.get_method(region):
            self._patient.serialise_images(self._session.worker, verify=False)
            yield from send_request(
                PrepareSegmentationRequest(method.name, self._patient.state.model)
            )

    def add_lesion(self, region: str, prompt: SerialisedPrompt, as_contour: bool = False) -> None:
        """Segment a lesion. It replaces GTVp, whose segment stays in the scene, or is added to GTVn.

        A click inside a node that is already in GTVn selects that node. If the model takes
        a box, the lesion's box becomes the region, unless `as_contour`.
        """
        self._patient.require_reference_image()
        if region == "GTVn" and (point := prompt.get("point")):
            for lesion in self.list_lesions(region):
                if lesion.contains_point(point):
                    self.select_lesion(lesion)
                    raise InputError("This node is already in GTVn; click another one.")
        method = self.get_method(region)
        assert method
        self._creation_command = self._create_lesion(
            region, prompt, method.name, self._patient.images, as_contour
        )
        self._session.queue_command(self._creation_command)

    def _create_lesion(
        self,
        region: str,
        prompt: SerialisedPrompt,
        method: str,
        images: dict[str, Node],
        as_contour: bool,
    ) -> WorkerCoroutine[None]:
        """The prompt is discarded unless the patient still has the `images` that it was placed on."""
        patient = self._patient
        if patient.images != images:
            return
        reply = yield from self._segment(prompt, method, self._get_node_segmentation(region))
        if patient.images != images:
            return
        if not as_contour and self._model_requires_box(region):
            write_prompt_box(patient.add_box(region), reply["box"])
            return
        restore_assignment = self._capture_assignment(region)
        if self._get_node_segmentation(region):
            patient.append_contour(region, reply["outline"])
        else:
            patient.add_contour(region, reply["outline"])
        lesion = self.list_lesions(region)[-1]
        segmentation, segment_id = lesion.segmentation, lesion.segment_id
        set_lesion_record(segmentation, segment_id, build_lesion_record(prompt, reply))
        self.select_lesion(lesion)

        def revert() -> None:
            restore_assignment()
            segmentation.GetSegmentation().RemoveSegment(segment_id)

        self._undo_stack.push_step(lesion, revert)

    def _model_requires_box(self, region: str) -> bool:
        model = self._session.models.get(self._patient.state.model)
        return bool(model and list(model["regions"].get(region, ())) == ["box"])

    def _get_node_segmentation(self, region: str) -> Node:
        """Return the segmentation that a new lymph node joins, or None if `region` is replaced."""
        if region != "GTVn" or not self._patient.get_segment_ids(region):
            return None
        segmentation = self._patient.get_node(region)
        if not has_labelmap_source(segmentation):
            raise InputError(
                f"{segmentation.GetName()} is not stored as a binary labelmap; click Draw to "
                "convert it, then add the node."
            )
        return segmentation

    def _segment(
        self, prompt: SerialisedPrompt, method: str, segmentation: Node
    ) -> WorkerCoroutine[LesionReply]:
        """Request a contour on the lattice of `segmentation`, to which Slicer resamples on saving."""
        patient = self._patient
        grid = (segmentation and get_source_grid(segmentation)) or get_volume_grid(
            patient.require_reference_image()
        )
        images = patient.serialise_images(self._session.worker, verify=False)
        reply = yield from send_request(SegmentLesionRequest(images, prompt, method, grid.affine))
        self._session.error_message = " ".join(reply["warnings"])
        return reply

    def list_node_rows(self) -> list[NodeRow]:
        """Return the rows of the node list."""
        results = self._session.results
        measurements = {} if "nodes" in results.stale else results.nodes
        return build_node_rows(self.list_lesions("GTVn"), measurements)

    def remove_node(self, row: NodeRow) -> None:
        """Unassign the segment of `row`, which stays unchanged, and assign its other components."""
        self._reset_for_new_patient()
        patient, lesion = self._patient, row.lesion
        restore_assignment = self._capture_assignment(lesion.region)
        for outline in row.other_outlines:
            self._get_node_segmentation(lesion.region)
            patient.append_contour(lesion.region, outline)
        other_ids = [item.segment_id for item in self.list_lesions(lesion.region) if item != lesion]
        patient.assign_region(lesion.region, lesion.segmentation if other_ids else None, other_ids)
        self._undo_stack.push_step(lesion, restore_assignment)

    def _capture_assignment(self, region: str) -> Callable[[], None]:
        """Return a function that restores the current source of `region`."""
        patient = self._patient
        if region == "GTVn" and patient.state.no_nodes:
            return partial(patient.declare_no_nodes, True)
        node, segment_ids = patient.get_node(region), patient.get_segment_ids(region)
        return lambda: patient.assign_region(
            region, node if node and node.GetScene() else None, segment_ids
        )

    # Corrections of the selected contour

    def select_method(self, name: str, update_selection: bool = True) -> None:
        """Use the method `name` for new contours, and if `update_selection` for the selected one."""
        self._reset_for_new_patient()
        self._method_name = name
        if update_selection:
            self._change_prompt({"threshold": None}, method=name)

    def set_threshold(self, threshold: float) -> None:
        """Segment the selected lesion again at `threshold`."""
        self._change_prompt({"threshold": threshold}, kind="threshold")

    def move_box(self, box: SerialisedPromptBox) -> None:
        """Segment the selected lesion again within `box`."""
        self._change_prompt({"box": box, "point": None}, kind="box")

    def add_point(self, point: Point, is_included: bool) -> None:
        """Add the part at `point` to the selected lesion if `is_included`, or else remove it."""
        self._failed_correction = None
        if not (current := self._get_current_settings()):
            return
        if is_included:
            points = current.prompt.get("include_points", [])
            # Exclusion takes precedence in the method, whereas the user expects the latest click to.
            exclude_points = [
                other
                for other in current.prompt.get("exclude_points", [])
                if dist(other, point) > _SAME_PART_DISTANCE_MM
            ]
            self._change_prompt(
                {"include_points": [*points, point], "exclude_points": exclude_points}
            )
        else:
            points = current.prompt.get("exclude_points", [])
            self._change_prompt({"exclude_points": [*points, point]})

    def _change_prompt(self, changes: SerialisedPrompt, method: str = "", kind: str = "") -> None:
        if not (current := self._get_current_settings()):
            return
        lesion, record = current.lesion, current.lesion.record
        correction = _Correction(lesion, current.prompt | changes, method or current.method, kind)
        self._failed_correction = None
        if record and lesion.compute_checksum() != record["checksum"]:
            self._unconfirmed_correction = correction
            self._session.run_change(lambda: None)
        else:
            self._queue_correction(correction)

    @property
    def needs_confirmation(self) -> bool:
        """Whether a correction waits for the user, because it would overwrite manual edits."""
        correction = self._unconfirmed_correction
        return bool(correction and correction.lesion == self.selected_lesion)

    def resolve_confirmation(self, overwrite_edits: bool) -> None:
        """Apply the waiting correction if `overwrite_edits`, or else discard it."""
        if overwrite_edits and self.needs_confirmation and self._unconfirmed_correction:
            self._queue_correction(self._unconfirmed_correction)
        self._unconfirmed_correction = None

    def _queue_correction(self, correction: _Correction) -> None:
        """Replace any waiting correction, so that a drag never builds up a backlog."""
        self._correction, self._unconfirmed_correction = correction, None
        if not self._is_correcting:
            self._command = self._apply_corrections()
            self._session.queue_command(self._command)

    def _apply_corrections(self) -> WorkerCoroutine[None]:
        applied_correction = None
        while (correction := self._correction) and correction is not applied_correction:
            applied_correction, lesion = correction, correction.lesion
            if lesion not in self.list_lesions(lesion.region):
                return
            checksum = lesion.compute_checksum()
            try:
                reply = yield from self._segment(
                    correction.prompt, correction.method, lesion.segmentation
                )
            except InputError:
                if correction is not self._correction:
                    continue
                self._failed_correction = correction if correction.kind == "box" else None
                raise
            if lesion not in self.list_lesions(lesion.region):
                continue
            if lesion.compute_checksum() != checksum:
                self._unconfirmed_correction = self._correction
                return
            self._replace_contour(correction, reply)

    def _replace_contour(self, correction: _Correction, reply: LesionReply) -> None:
        self._reset_for_new_patient()
        lesion, previous_record = correction.lesion, correction.lesion.record
        assert previous_record
        segment = lesion.segmentation, lesion.segment_id
        previous_mask = extract_segment_mask(*segment)
        is_continuation = self._undo_stack.is_continuation(lesion, correction.kind)

        def revert() -> None:
            replace_segment_mask(*segment, *previous_mask)
            set_lesion_record(*segment, previous_record)

        replace_segment_mask(*segment, **reply["outline"])
        set_lesion_record(*segment, build_lesion_record(correction.prompt, reply))
        if is_continuation:
            self._undo_stack.extend_step()
        else:
            self._undo_stack.push_step(lesion, revert, correction.kind)

    @property
    def can_undo(self) -> bool:
        """Whether there is a change to revert, and its segment has not been edited since."""
        self._reset_for_new_patient()
        return self._undo_stack.can_undo

    def undo(self) -> None:
        """Revert the latest new contour, correction or removal."""
        if self.can_undo:
            self._correction = None
            self.select_lesion(self._undo_stack.undo_step())
