"""The Patient tab's session, on a real scene and a real worker."""

import json

import numpy as np
import pytest
import slicer

import scene_nodes
from radiomics_outcome.core.structure_names import infer_region
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.ipc.requests import CacheVolumeRequest, ExtractRequest, PredictRequest
from RadiomicsOutcomeLib.presenters import commands, formatting
from RadiomicsOutcomeLib.presenters.feature_table import build_display_table
from RadiomicsOutcomeLib.presenters.region_sources import list_region_sources
from RadiomicsOutcomeLib.scene.boxes import flatten_box_to_slice
from RadiomicsOutcomeLib.scene.result_nodes import ResultNodes
from RadiomicsOutcomeLib.scene.volumes import declare_suv
from support import ROOT, make_ball, make_texture, read_rows

GRID = Grid.from_spacing((40, 40, 70))
CT = make_texture(GRID.shape).astype(np.int16)
TUMOUR, NODE, OTHER_NODE = (
    make_ball(GRID.shape, r, (20, 20, x)) for r, x in ((12, 18), (4, 45), (3, 60))
)
VOLUME = "original_shape_VoxelVolume"


def update_state(session, **changes):
    with session.patient.edit_state() as state:
        for name, value in changes.items():
            setattr(state, name, value)
    return session.wait_until_idle()


@pytest.fixture
def lung_session(session):
    scene_nodes.create_volume("Planning CT", CT, GRID)
    scene_nodes.create_segmentation(
        GRID, {"Cord": ~TUMOUR, "GTV-1": TUMOUR, "gtv_n L": NODE, "GTVn2": OTHER_NODE}
    )
    update_state(session, model="lung-ct-survival")
    return session


@pytest.fixture
def sample_session(session):
    session.queue_command(commands.load_sample(session))
    session.wait_until_idle()
    return session


@pytest.mark.parametrize(
    ("region", "names"),
    [
        ("GTVp", ["GTV", "GTV-1", "GTVp", "gtv_p", "GTV T", "GTV Primaire", "GTVp 70Gy", "Tumour"]),
        ("GTVn", ["GTVn", "gtv_n L", "GTV-N2", "GTV LN", "GTV ggl IID", "Lymph node 1"]),
        (None, ["GTV-2", "CTVp", "PTV", "GTV neck", "GTV+5mm", "GTVp ring 5 mm", "Nodule"]),
    ],
)
def test_infer_region(region, names):
    assert {name: infer_region(name) for name in names} == dict.fromkeys(names, region)


def test_unambiguous_nodes_are_assigned(lung_session):
    features = lung_session.results.features["features"]
    assert features[f"CT.GTVp.{VOLUME}"] == TUMOUR.sum()
    assert features[f"CT.GTVn.{VOLUME}"] == NODE.sum() + OTHER_NODE.sum()
    assert formatting.format_region_source(lung_session.patient, "GTVn") == "gtv_n L + GTVn2"


def test_ambiguous_images_stay_unassigned(session):
    for name in ("CT before", "CT after"):
        scene_nodes.create_volume(name, CT, GRID)
    assert "choose it under Images" in session.wait_until_idle().notice


def test_edit_updates_risk_with_cached_volume(lung_session, logic, monkeypatch):
    score_before = lung_session.results.risk["score"]
    request_types, submit = [], lung_session.worker.submit

    def record_and_submit(request, *arguments):
        request_types.append(type(request))
        return submit(request, *arguments)

    monkeypatch.setattr(lung_session.worker, "submit", record_and_submit)
    node, (segment,) = (
        lung_session.patient.get_node("GTVp"),
        lung_session.patient.get_segment_ids("GTVp"),
    )
    scene_nodes.erase_slices(node, segment, slice(0, 16))
    lung_session.process_events()
    assert "risk" in lung_session.results.stale
    score_after = lung_session.wait_until_idle().risk["score"]
    assert request_types[:2] == [PredictRequest, ExtractRequest]
    assert CacheVolumeRequest not in request_types
    assert not lung_session.results.stale
    expected = logic.predict(
        lung_session.patient.reference_image, (node, segment), "lung-ct-survival"
    )
    assert score_before != score_after == expected["score"]


def test_transform_edit_updates_risk(lung_session):
    # A translation changes the intensities in the contour, but not its volume.
    update_state(lung_session, model="lung-nodule-malignancy")
    transform = scene_nodes.apply_transform(
        lung_session.patient.get_node("GTVp"), scene_nodes.create_translation()
    )
    before = lung_session.wait_until_idle().risk["score"]
    transform.SetMatrixTransformToParent(
        slicer.util.vtkMatrixFromArray(scene_nodes.create_translation(superior=3))
    )
    assert lung_session.wait_until_idle().risk["score"] != before


def test_edit_clears_result_when_not_live(lung_session):
    update_state(lung_session, live=False)
    lung_session.recompute_results()
    assert lung_session.wait_until_idle().risk
    scene_nodes.erase_slices(
        lung_session.patient.get_node("GTVp"),
        lung_session.patient.get_segment_ids("GTVp")[0],
        slice(0, 16),
    )
    assert (lung_session.wait_until_idle().risk, lung_session.results.notice) == (
        None,
        "Press Apply.",
    )


@pytest.mark.parametrize("action", ["assign", "delete"])
def test_new_patient_clears_regions_and_values(lung_session, scene, action):
    assert update_state(
        lung_session, model="oropharynx-survival", values={"HPV": "positive", "age": "61"}
    ).risk
    if action == "delete":
        scene.RemoveNode(lung_session.patient.reference_image)
        lung_session.wait_until_idle()
    second_ct = scene_nodes.create_volume("Another CT", CT, GRID)
    lung_session.wait_until_idle()
    lung_session.patient.assign_image("CT", second_ct)
    assert lung_session.wait_until_idle().risk is None
    assert (lung_session.patient.get_node("GTVp"), lung_session.patient.state.values) == (None, {})


def test_absent_region_differs_from_undrawn(sample_session):
    sample_session.patient.assign_region("GTVn", None)
    assert "GTVn has not been drawn" in sample_session.wait_until_idle().notice
    sample_session.patient.add_contour("GTVn")
    assert "GTVn has not been drawn" in sample_session.wait_until_idle().notice
    sample_session.patient.declare_no_nodes(True)
    assert sample_session.wait_until_idle().risk["features"][f"CT.GTVn.{VOLUME}"] == 0
    assert formatting.format_region_source(sample_session.patient, "GTVn") == "No nodes (N0)"


def test_pet_requires_declared_unit(sample_session):
    declare_suv(sample_session.patient.get_node("PET"), False)
    assert "needs SUV" in sample_session.wait_until_idle().notice
    assert formatting.format_pet_unit(sample_session.patient).startswith("Unit unknown")
    declare_suv(sample_session.patient.get_node("PET"))
    assert sample_session.wait_until_idle().risk


def test_box_region_needs_box_model(lung_session):
    lung_session.patient.assign_region("GTVp", scene_nodes.create_box((-45, -20, 20), (14, 14, 14)))
    assert "this is a box" in lung_session.wait_until_idle().notice
    assert update_state(lung_session, model="lung-ct-box-survival").risk


def test_flatten_box(lung_session):
    lung_session.patient.assign_region(
        "GTVp", box := scene_nodes.create_box((-18, -20, 20.4), (11, 9, 14))
    )
    flatten_box_to_slice(box, GRID)
    features = update_state(lung_session, model="").features["features"]
    assert features["CT.GTVp.original_firstorder_Mean"] == pytest.approx(
        CT[20, 16:25, 13:24].mean()
    )
    assert features["CT.GTVp.original_shape_Sphericity"] is None


def test_rings_and_unions(lung_session, scene):
    lung_session.patient.add_ring("GTVp", 3)
    lung_session.patient.add_union()
    features = lung_session.wait_until_idle().features["features"]
    assert features[f"CT.GTVp+GTVn.{VOLUME}"] == (TUMOUR | NODE | OTHER_NODE).sum()
    assert features[f"CT.GTVp ring 3 mm.{VOLUME}"] == pytest.approx(
        4 / 3 * np.pi * (15**3 - 12**3), rel=0.1
    )
    ResultNodes(scene).show_outlines(lung_session.results.outlines)
    assert len(list_region_sources(lung_session.patient.scene)) == 4


def test_import_mask_volume(session):
    scene_nodes.create_volume("CT", CT, GRID)
    scene_nodes.create_volume("patient_mask", TUMOUR.view(np.uint8), GRID)
    session.wait_until_idle()
    (source,) = list_region_sources(session.patient.scene)
    session.patient.toggle_source("GTVp", source)
    assert session.wait_until_idle().features["features"][f"CT.GTVp.{VOLUME}"] == TUMOUR.sum()


def test_compared_models(lung_session):
    compared = update_state(
        lung_session,
        compared=["lung-ct-box-survival", "oropharynx-survival"],
        values={"HPV": "negative", "age": "70"},
    ).compared_risks
    assert "this is a contour" in compared["lung-ct-box-survival"]
    assert compared["oropharynx-survival"]["group"] == "high"
    assert lung_session.results.risk["model"] == "lung-ct-survival"


def test_stability_spans_perturbed_scores(lung_session, logic):
    results = update_state(
        lung_session, model="oropharynx-survival", values={"HPV": "negative", "age": "70"}
    )

    def compute_score(radius):
        outline = scene_nodes.create_segmentation(
            GRID, {"x": make_ball(GRID.shape, radius, (20, 20, 18))}
        )
        values = {"HPV": "negative", "age": 70}
        return logic.predict(
            lung_session.patient.reference_image, outline, "oropharynx-survival", values
        )["score"]

    reported_bounds = (
        results.stability["text"].partition("(score ")[2].partition(")")[0].split(" to ")
    )
    # With 1 mm voxels, a margin is accurate to about a third of a voxel.
    for score, radius in zip(reported_bounds, (10, 14), strict=True):
        assert compute_score(radius - 0.35) < float(score) < compute_score(radius + 0.35)
    assert "The risk group does not change" in results.stability["text"]


def test_feature_display_table(lung_session):
    lung_session.patient.declare_no_nodes(True)
    table = build_display_table(
        lung_session.wait_until_idle().features,
        {"CT": "HU"},
        ["CT.GTVp.original_firstorder_Mean"],
    )
    assert table.headings == ["Feature", "GTVp", "GTVn", "Unit"]
    matches = table.filter_rows("firstorder mean")
    assert matches.rows[0] == [
        "★ CT intensity mean",
        f"{CT[TUMOUR].mean():.4g}",
        "undefined",
        "HU",
    ]
    assert "Average intensity" in matches.tooltips[0][0]
    assert matches.tooltips[0][2] == "Undefined, because the patient has no such region."
    assert [row[0] for row in table.filter_rows("asymmetry").rows] == ["CT intensity skewness"]


def test_plot_emphasises_patient_group(lung_session, scene):
    nodes, risk = ResultNodes(scene), lung_session.results.risk
    nodes.show_plot(risk["plot"])
    series = [
        nodes.chart.GetNthPlotSeriesNode(n) for n in range(nodes.chart.GetNumberOfPlotSeriesNodes())
    ]
    assert (
        max(series, key=lambda s: s.GetLineWidth()).GetName()
        == f"{risk['group'].capitalize()}er-risk half (this patient)"
    )
    years, alive = (
        slicer.util.arrayFromTableColumn(series[-1].GetTableNode(), axis) for axis in "xy"
    )
    assert alive[years <= 2][-1] == pytest.approx(
        100 - 100 * risk["probabilities"]["event_probability_730_days"]
    )
    assert sum(counts[0] for counts in risk["plot"]["at_risk"].values()) == 196


def test_exports_are_exact_and_escaped(sample_session, tmp_path):
    for name in ("f.csv", "<b>.html"):
        sample_session.queue_command(
            commands.export_results(
                sample_session, str(tmp_path / name), as_report=name.endswith("html")
            )
        )
    features = sample_session.wait_until_idle().features["features"]
    assert {
        name: float(cell) if cell else None
        for name, cell in list(read_rows(tmp_path / "f.csv")[0].items())[1:]
    } == features
    page = (tmp_path / "<b>.html").read_text("utf-8")
    for expected in (
        "<h1>&lt;b&gt;</h1>",
        "research use only",
        "(simulated)",
        "Model card",
        sample_session.results.risk["card"]["standing"],
    ):
        assert expected in page
    assert page.count("data:image/png") == 2


def test_scene_round_trip(lung_session, scene, tmp_path):
    lung_session.patient.add_ring("GTVp", 3)
    before = update_state(
        lung_session, model="oropharynx-survival", values={"HPV": "positive", "age": "61"}
    )
    saved_state = lung_session.patient.state
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear(False)
    assert lung_session.wait_until_idle().risk is None
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert lung_session.wait_until_idle().risk["score"] == before.risk["score"]
    assert lung_session.patient.state == saved_state


@pytest.mark.parametrize("scene_path", sorted(ROOT.glob("Testing/formats/*/scene.mrb")))
def test_stored_scene_formats(session, scene, scene_path):
    expected = json.loads(scene_path.with_suffix(".json").read_text())
    assert scene.ReadFromMRB(str(scene_path), True)
    assert session.wait_until_idle().features["features"] == pytest.approx(expected["features"])
    assert vars(session.patient.state).items() >= expected["choices"].items()


def test_missing_model_file_is_reported(lung_session):
    assert "gone.romodel does not exist" in update_state(lung_session, model="gone.romodel").notice
    assert lung_session.results.risk is None


def test_apply_after_cancel(lung_session):
    lung_session.recompute_results()
    lung_session.process_events()
    lung_session.cancel_requests()
    assert not lung_session.worker.is_running
    lung_session.recompute_results()
    assert lung_session.wait_until_idle().risk
