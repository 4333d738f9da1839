"""The list of the lymph nodes in GTVn, with their measurements."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from radiomics_outcome.ipc.lesions import SerialisedNodeMeasurement
from radiomics_outcome.ipc.replies import SerialisedOutline
from radiomics_outcome.ipc.requests import MeasureNodesRequest

from ..scene.cases import serialise_image
from ..scene.geometry import compute_centre_ras
from ..scene.segments import extract_segment_mask, get_segment_names
from ..scene.volumes import get_volume_unit
from ..worker_client import WorkerClient
from .coroutines import WorkerCoroutine, send_request
from .lesion import Lesion
from .patient import PatientPresenter

_MAX_ROWS_PER_SEGMENT = 12


@dataclass(frozen=True)
class NodeRow:
    """A row of the node list: a segment of GTVn, or one of its connected components.

    Attributes:
        other_outlines: The segment's other components, which stay in GTVn if this row is removed.
        centre_ras: The component's centroid, if the row is a component.
    """

    lesion: Lesion
    text: str
    other_outlines: tuple[SerialisedOutline, ...] = ()
    centre_ras: list[float] | None = None


def measure_nodes(
    patient: PatientPresenter, worker: WorkerClient
) -> WorkerCoroutine[dict[str, list[SerialisedNodeMeasurement]]]:
    """Return the measurements of the connected components of each GTVn segment, by segment ID."""
    segmentation, segment_ids = patient.get_node("GTVn"), patient.get_segment_ids("GTVn")
    if not segment_ids:
        return {}
    pet = patient.get_node("PET")
    is_suv = pet and get_volume_unit(pet) == "SUV"
    request = MeasureNodesRequest(
        [extract_segment_mask(segmentation, segment_id) for segment_id in segment_ids],
        serialise_image(worker, pet, verify=False) if is_suv else None,
    )
    return dict(zip(segment_ids, (yield from send_request(request))))


def format_nodes(nodes: Sequence[SerialisedNodeMeasurement]) -> str:
    """Return the volume, short axis and SUVmax of one node, or the count and volume of several."""
    volume_ml = sum(node["volume_ml"] for node in nodes)
    text = f"{volume_ml:.{1 if volume_ml >= 1 else 2}f} mL"
    if len(nodes) != 1:
        return f"{text} in {len(nodes)} connected components"
    text += f", short axis {nodes[0]['short_axis_mm']:.0f} mm"
    return text if nodes[0]["suv_max"] is None else f"{text}, SUVmax {nodes[0]['suv_max']:.1f}"


def build_node_rows(
    lesions: Iterable[Lesion], measurements: Mapping[str, Sequence[SerialisedNodeMeasurement]]
) -> list[NodeRow]:
    """Return the rows of the node list. An automatic contour is always one row.

    Args:
        lesions: The segments of GTVn.
        measurements: The connected components of each segment that is measured, by segment ID.
    """
    rows = []
    for lesion in lesions:
        name = get_segment_names(lesion.segmentation)[lesion.segment_id]
        nodes = measurements.get(lesion.segment_id, [])
        if lesion.record or not 1 < len(nodes) <= _MAX_ROWS_PER_SEGMENT:
            rows.append(NodeRow(lesion, f"{name}: {format_nodes(nodes)}" if nodes else name))
            continue
        for node in nodes:
            other_outlines = tuple(other["outline"] for other in nodes if other is not node)
            text = f"{name}: {format_nodes([node])}"
            rows.append(
                NodeRow(lesion, text, other_outlines, compute_centre_ras(**node["outline"]))
            )
    return rows
