"""Synchronisation of the slice, 3D, plot and table views with the session's results."""

from collections.abc import Callable

import numpy as np
import slicer

from radiomics_outcome.ipc.replies import ModelSummary

from ..presenters import formatting, result_text
from ..presenters.feature_table import build_display_table
from ..presenters.session import Session
from ..presenters.study import StudyPresenter
from ..scene.boxes import is_box_placed
from ..scene.geometry import Node
from ..scene.lesion_records import get_lesion_record
from ..scene.outlines import OutlineDisplay
from ..scene.result_nodes import ResultNodes
from . import layout
from .plot_view import show_plot
from .table_view import EMPTY_TABLE, FeatureTableView


class ResultViews:
    """Redraws each view only when the object that it shows has been replaced.

    Args:
        session: The source of the results.
        is_editing: Returns whether the segment editor or a mouse tool is active, so slices must not move.
        overlay_feature_map: Called with the feature map's new volume node, or None.
        is_card_open: Returns whether the model card is open, so the plot shows the calibration.
    """

    def __init__(
        self,
        session: Session,
        is_editing: Callable[[], bool],
        overlay_feature_map: Callable[[Node], None],
        is_card_open: Callable[[], bool],
    ) -> None:
        self._session = session
        self._is_editing = is_editing
        self._is_card_open = is_card_open
        self._overlay_feature_map = overlay_feature_map
        self._nodes = ResultNodes(session.patient.scene)
        self._outline_display = OutlineDisplay()
        self._table_view = FeatureTableView(self._nodes, self._select_feature_map)
        self._shown_values: dict[str, object] = {}
        self._centred_lesion: tuple[Node, list[str]] | None = None

    def _select_feature_map(self, feature_name: str) -> None:
        with self._session.patient.edit_state() as state:
            state.feature_map = feature_name

    def apply_layout(self) -> None:
        """Switch to the module's layout, and redraw every view at the next refresh."""
        layout.apply_layout()
        self._shown_values = {}

    def _mark_shown(self, key: str, value: object) -> bool:
        """Store `value` under `key`, and return whether it is another object than the last one."""
        has_changed = key not in self._shown_values or self._shown_values[key] is not value
        self._shown_values[key] = value
        return has_changed

    def refresh(self, has_unassigned_volume: bool, study: StudyPresenter | None) -> None:
        """Update the views.

        Args:
            has_unassigned_volume: Whether the slice views show another patient's scan.
            study: The Study tab's presenter while that tab is open; its plot replaces the patient's.
        """
        session, results = self._session, self._session.results
        if not (session.is_module_active or results.features or self._shown_values.get("table")):
            return
        # Closing a scene removes the result nodes, so new nodes need a full redraw.
        chart, table = self._nodes.chart, self._nodes.table
        if self._mark_shown("chart", chart) | self._mark_shown("table node", table):
            self._shown_values = {"chart": chart, "table node": table, "map": None}
        state = session.patient.state
        model = session.models.get(state.model)
        self._refresh_plot(model, study)
        if self._mark_shown("table", results.features):
            self._show_features(model)
        if session.is_module_active:
            self._outline_display.show_regions(session.patient.get_outlines())
            if not (has_unassigned_volume or results.stale & {"risk", "table"}):
                self._centre_on_new_lesion()
        if self._mark_shown("map", results.feature_map):
            self._overlay_feature_map(self._nodes.show_feature_map(results.feature_map))
        if self._mark_shown("outlines", results.outlines or None):
            self._nodes.show_outlines(results.outlines)
        self._nodes.set_patient_curve_stale(has_unassigned_volume or "risk" in results.stale)
        self._table_view.show_state(
            has_unassigned_volume or "table" in results.stale, bool(state.feature_map)
        )

    def _refresh_plot(self, model: ModelSummary | None, study: StudyPresenter | None) -> None:
        results = self._session.results
        if study:
            plot = study.result.plot if study.result else None
        elif model and model["calibration_plot"] and self._is_card_open():
            plot = model["calibration_plot"]
        elif results.dvh_plot:
            plot = results.dvh_plot
        elif results.risk:
            plot = results.risk["plot"]
        else:
            plot = model["plot"] if model else None
        is_unstable = bool(plot) and not study and result_text.is_group_unstable(results)
        if self._mark_shown("plot", plot) | self._mark_shown("unstable", is_unstable):
            if plot and is_unstable:
                plot = result_text.remove_group_emphasis(plot)
            show_plot(self._nodes, plot)

    def _show_features(self, model: ModelSummary | None) -> None:
        session = self._session
        if not (features := session.results.features):
            self._table_view.show_table(EMPTY_TABLE)
            return
        model_inputs = set(model["features"] if model else ())
        units = formatting.get_image_units(session.patient)
        self._table_view.show_table(build_display_table(features, units, model_inputs))

    def _centre_on_new_lesion(self) -> None:
        """Show GTVp, or else GTVn, once it has been assigned and is not empty."""
        patient = self._session.patient
        region = "GTVp" if patient.get_node("GTVp") else "GTVn"
        node, segment_ids = patient.get_node(region), patient.get_segment_ids(region)
        box = patient.get_box(region)
        if (node, segment_ids[:1]) == self._centred_lesion:
            return
        if (box and is_box_placed(box)) or (
            segment_ids and node.GetSegmentCenterRAS(segment_ids[0])
        ):
            self._centred_lesion = node, segment_ids[:1]
            self._centre_views(node, segment_ids)

    def _centre_views(self, node: Node, segment_ids: list[str]) -> None:
        manager = slicer.app.layoutManager()
        bounds = [0.0] * 6
        node.GetRASBounds(bounds)
        if segment_ids:
            centre = node.GetSegmentCenterRAS(segment_ids[0])
        else:
            centre = np.reshape(bounds, (3, 2)).mean(axis=1)
        if centre is not None and not self._is_editing():
            # The views do not pan under the cursor of a user who has just outlined the lesion.
            is_loaded = bool(segment_ids) and not get_lesion_record(node, segment_ids[0])
            layout.jump_to_point(centre, should_centre=is_loaded)
        if layout.find_view_widget("vtkMRMLTableViewNode") and bounds[0] < bounds[1]:
            view = manager.threeDWidget(0).threeDView()
            view.mrmlViewNode().SetBoxVisible(False)
            view.mrmlViewNode().SetAxisLabelsVisible(False)
            view.renderWindow().GetRenderers().GetFirstRenderer().ResetCamera(bounds)
