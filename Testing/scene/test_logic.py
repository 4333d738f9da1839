"""The console's methods, on MRML nodes and a real worker."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import slicer
import vtk

import scene_nodes
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.ipc.requests import ListPresetsRequest, SamplePatientRequest
from RadiomicsOutcomeLib.environment import PackageInstallation, WorkerEnvironment
from RadiomicsOutcomeLib.worker_client import WorkerClient, WorkerError
from support import (
    ROOT,
    get_lung_paths,
    get_sarcoma_paths,
    make_ball,
    read_rows,
    simulate_survival_columns,
    write_table,
)

GRID = Grid.from_spacing((30, 30, 50))
LEFTWARD_RAMP = np.indices(GRID.shape)[2].astype(np.int16)
BALL = make_ball(GRID.shape, 8, (15, 15, 20))
MEAN, VOLUME = "CT.GTVp.original_firstorder_Mean", "CT.GTVp.original_shape_VoxelVolume"


@pytest.fixture
def ct(scene):
    return scene_nodes.create_volume("CT", LEFTWARD_RAMP, GRID)


@pytest.fixture
def tumour(scene):
    return scene_nodes.create_segmentation(GRID, {"GTVp": BALL})


def load_nodes(scene, image, mask):
    volume = scene.volumes.AddArchetypeVolume(str(image), "image", 0)
    labels = scene.volumes.AddArchetypeVolume(str(mask), "mask", 1)
    segmentation = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(labels, segmentation)
    return volume, segmentation


@pytest.mark.parametrize("case", ["lung", "sarcoma", "left-handed brain"])
@pytest.mark.parametrize("protocol", [None, "pyradiomics-wavelet"])
def test_node_features_match_cli(data, scene, logic, run, case, protocol):
    brain = [data / "pyradiomics" / f"brain1_{part}.nrrd" for part in ("image", "label")]
    image, mask = {"lung": get_lung_paths(4), "sarcoma": get_sarcoma_paths(2)}.get(case, brain)
    role = "MR" if "brain" in case else "CT"
    protocol = protocol or role.lower()
    run(
        "extract",
        "--image",
        f"{role}={image}",
        "--region",
        f"GTVp={mask}",
        "--protocol",
        protocol,
        "--out",
        "f.csv",
    )
    expected = {name: float(cell) for name, cell in list(read_rows("f.csv")[0].items())[1:]}
    volume, segmentation = load_nodes(scene, image, mask)
    assert logic.extract({role: volume}, segmentation, protocol)["features"] == pytest.approx(
        expected, rel=1e-11
    )


def test_risk_matches_cli(data, scene, logic, run):
    image, mask = get_lung_paths(5)
    run(
        "predict",
        "--image",
        f"CT={image}",
        "--region",
        f"GTVp={mask}",
        "--model",
        "lung-ct-survival",
        "--out",
        "r.csv",
    )
    (expected,) = read_rows("r.csv")
    for sources in (load_nodes(scene, image, mask), (Path(image), mask)):
        risk = logic.predict(*sources, "lung-ct-survival")
        assert (risk["score"], risk["group"]) == (float(expected["score"]), expected["group"])
        assert risk["probabilities"] == {
            name: float(expected[name]) for name in risk["probabilities"]
        }


def test_scaling_transform_changes_shape_features(logic, ct, tumour):
    for node in (ct, tumour):
        scene_nodes.apply_transform(node, np.diag([1, 1, 0.5, 1]))
    features = logic.extract({"CT": ct}, tumour, "pyradiomics")["features"]
    assert features[VOLUME] == BALL.sum() / 2
    assert features["CT.GTVp.original_shape_Flatness"] == pytest.approx(0.5)


def test_image_translation_is_applied(logic, ct, tumour):
    assert logic.extract(ct, tumour)["features"][MEAN] == 20
    scene_nodes.apply_transform(ct, scene_nodes.create_translation(right=10))
    assert logic.extract(ct, tumour)["features"][MEAN] == 30


def create_grid_transform(scene, right):
    field = vtk.vtkImageData()
    field.SetDimensions(4, 4, 4)
    field.SetOrigin(-150, -150, -150)
    field.SetSpacing(100, 100, 100)
    field.AllocateScalars(vtk.VTK_DOUBLE, 3)
    for axis, value in enumerate((right, 0, 0)):
        field.GetPointData().GetScalars().FillComponent(axis, value)
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(field)
    node = scene.AddNewNodeByClass("vtkMRMLTransformNode", "Deformation")
    node.SetAndObserveTransformToParent(warp)
    return node


def test_grid_transform_applies_only_to_segments(scene, logic, ct, tumour):
    warp = create_grid_transform(scene, right=3)
    tumour.SetAndObserveTransformNodeID(warp.GetID())
    features = logic.extract(ct, tumour)["features"]
    assert (features[MEAN], features[VOLUME]) == (17, BALL.sum())
    ct.SetAndObserveTransformNodeID(warp.GetID())
    with pytest.raises(InputError, match="CT is under the non-linear transform Deformation"):
        logic.extract(ct, tumour)


def test_fraction_outside_is_reported(logic, scene, tumour):
    ct = scene_nodes.create_volume("CT", LEFTWARD_RAMP[:15], GRID)
    with pytest.raises(InputError, match="55% of GTVp lies outside"):
        logic.extract(ct, tumour)
    result = logic.extract(ct, tumour, {"extends": "ct", "setting": {"maximumFractionOutside": 1}})
    assert result["regions"]["CT.GTVp"]["fraction_outside"] == BALL[15:].sum() / BALL.sum()


def test_overlapping_and_shared_layer_segments(logic, ct):
    masks = {
        "CTV": make_ball(GRID.shape, 11, (15, 15, 20)),
        "GTV": BALL,
        "node": make_ball(GRID.shape, 3, (15, 15, 42)),
    }
    node = scene_nodes.create_segmentation(GRID, masks)
    node.GetSegmentation().CollapseBinaryLabelmaps(False)
    assert node.GetSegmentation().GetNumberOfLayers() == 2
    features = logic.extract(
        ct, {name: (node, name) for name in masks} | {"both": (node, "GTV", "node")}
    )["features"]
    for name, mask in (masks | {"both": BALL | masks["node"]}).items():
        assert features[f"CT.{name}.original_shape_VoxelVolume"] == mask.sum()
    with pytest.raises(InputError, match="has 3 segments"):
        logic.extract(ct, node)


def test_rotated_roi_matches_slicer(logic, ct):
    roi = scene_nodes.create_box((0, 0, 0), (14.3, 6.2, 5.1))
    rotation = vtk.vtkTransform()
    rotation.Translate(-24, -15, 15)
    rotation.RotateWXYZ(35, 0.2, 0.3, 1)
    scene_nodes.apply_transform(roi, slicer.util.arrayFromVTKMatrix(rotation.GetMatrix()))
    inside_values = [x for z, y, x in np.ndindex(GRID.shape) if roi.IsPointInROIWorld([-x, -y, z])]
    features = logic.extract(ct, roi)["features"]
    assert (features[VOLUME], features[MEAN]) == (
        len(inside_values),
        pytest.approx(np.mean(inside_values)),
    )


def test_vector_volume_is_refused(logic, scene, tumour):
    rgb_volume = scene.AddNewNodeByClass("vtkMRMLVectorVolumeNode", "Photo")
    slicer.util.updateVolumeFromArray(rgb_volume, np.zeros((4, 4, 4, 3), np.uint8))
    with pytest.raises(InputError, match="Photo has 3 values for each voxel"):
        logic.extract(rgb_volume, tumour)


def test_unnotified_voxel_edit_is_detected(logic, ct, tumour):
    logic.extract(ct, tumour)
    slicer.util.arrayFromVolume(ct)[...] += 5
    assert logic.extract(ct, tumour)["features"][MEAN] == 25


def test_console_study(logic, tmp_path):
    training_path, external_path = (
        write_table(tmp_path / f"{seed}.csv", simulate_survival_columns(90, seed=seed))
        for seed in (0, 1)
    )
    steps, model = [], tmp_path / "m.romodel"
    metrics = logic.train(
        training_path, model, time="days", event="died", progress=lambda *step: steps.append(step)
    )
    assert metrics["c_index"]["low"] > 0.55
    assert steps[-1] == (16, 16)
    assert (
        logic.validate(model, features=external_path, time="days", event="died")["p_method"]
        == "log-rank"
    )
    assert sum(curve["patients"] for curve in logic.kaplanMeier(model)["curves"]) == 90
    assert logic.loadModel(model)["name"] == "m"


def test_console_cohort_extraction(data, logic, tmp_path):
    images, masks = zip(get_lung_paths(3), get_lung_paths(5))
    cohort = write_table(tmp_path / "c.csv", {"id": "ab", "image:CT": images, "region:GTVp": masks})
    result = logic.extractCohort(cohort, "ct", tmp_path / "f.csv")
    assert list(result["failed"]) == ["a"]
    assert result["patients"]["b"]["features"][MEAN] == float(
        read_rows(tmp_path / "f.csv")[0][MEAN]
    )


def test_worker_restarts_after_crash(logic, worker, ct, tumour):
    logic.extract(ct, tumour)
    request = worker.submit(SamplePatientRequest())
    worker._process.kill()
    while not request.is_done:
        worker.poll()
    with pytest.raises(WorkerError, match="your scene is unchanged"):
        request.get_result()
    assert logic.extract(ct, tumour)["features"][MEAN] == 20


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
def test_worker_exits_with_parent(worker):
    parent_script = f"""
import os
from pathlib import Path
from radiomics_outcome.ipc.requests import LoadProtocolRequest
from RadiomicsOutcomeLib.worker_client import WorkerClient, WorkerEnvironment
worker = WorkerClient(WorkerEnvironment(Path({str(worker.environment.home)!r})))
worker.call(LoadProtocolRequest(["ct"]))
print(worker._process.pid, flush=True)
os.abort()
"""
    pid = subprocess.run(
        [sys.executable, "-c", parent_script],
        cwd=ROOT / "RadiomicsOutcome",
        capture_output=True,
        text=True,
    ).stdout
    command = Path(f"/proc/{int(pid)}/cmdline")
    deadline = time.monotonic() + 20
    while command.exists() and command.read_bytes():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_installation_is_explicit_and_atomic(tmp_path):
    environment = WorkerEnvironment(tmp_path / "home")
    with pytest.raises(InputError, match="press Install"):
        WorkerClient(environment).call(ListPresetsRequest())
    assert not environment.home.exists()
    installation = PackageInstallation(environment, wheels=str(tmp_path))
    installation._process.wait()
    with pytest.raises(InputError, match="could not be installed"):
        installation.is_finished()
    assert [path.name for path in environment.home.iterdir()] == ["install.log"]
