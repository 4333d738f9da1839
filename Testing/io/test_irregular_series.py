"""Gantry tilt, gaps and mixed slice spacing."""

import json
from dataclasses import asdict, replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import affine_transform

import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image, ImageMetadata
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.imaging.shear import resample_sheared
from radiomics_outcome.io.artifacts.presets import load_protocol
from radiomics_outcome.io.images.volumes import read_image, write_volume
from radiomics_outcome.ipc.requests import CacheVolumeRequest
from radiomics_outcome.worker.cases import CaseBuilder
from support import make_texture, read_rows

STORED = make_texture((14, 20, 18)).astype(np.int16)
VOLUME, MEAN = "CT.GTVp.original_shape_VoxelVolume", "CT.GTVp.original_firstorder_Mean"
EXTRACT = ("extract", "--image", "CT=ct", "--protocol", "pyradiomics", "--out", "f.csv")


def build_slices(heights, thicknesses=None):
    slices = dicom.create_series(STORED[: len(heights)])
    for index, (plane, height) in enumerate(zip(slices, heights, strict=True)):
        plane.ImagePositionPatient = [0, 0, height]
        plane.SliceThickness = thicknesses[index] if thicknesses else 3
    return slices


def save_series_with_gaps(directory, *missing_indices, **tags):
    slices = dicom.create_series(STORED, **tags)
    return dicom.save_datasets(
        [plane for k, plane in enumerate(slices) if k not in missing_indices], directory
    )


def build_box(low_mm, high_mm):
    return Region.from_box(
        np.array([8.5, 8.5, (low_mm + high_mm) / 2]), np.diag([6, 6, high_mm - low_mm])
    )


def extract_values(image, region, protocol="pyradiomics"):
    return extract_case_features(
        Case({"CT": image}, {"GTVp": region}), load_protocol(protocol)
    ).values


def extract_row(run, region_source):
    run(*EXTRACT, "--region", f"GTVp={region_source}")
    (row,) = read_rows("f.csv")
    return float(row[VOLUME]), float(row[MEAN])


@pytest.mark.parametrize("axes", list(permutations(range(3))))
def test_resample_sheared_matches_scipy(axes):
    affine = Grid.from_spacing(STORED.shape, (3, 0.8, 0.9)).affine.copy()
    affine[:2, 0] = 0.413, -1.217
    voxels = STORED.transpose(axes)
    grid = Grid(voxels.shape, affine[:, [*axes, 3]])
    actual, target_grid, note, _ = resample_sheared(voxels, grid)
    matrix = np.linalg.inv(grid.affine) @ target_grid.affine
    expected = affine_transform(voxels, matrix, output_shape=actual.shape, order=0, mode="nearest")
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_allclose(target_grid.spacing, np.array([3, 0.8, 0.9])[list(axes)])
    assert f"{np.degrees(np.arctan(np.hypot(0.413, 1.217) / 3)):.1f} degrees" in note


@pytest.mark.parametrize("shift", [1.5, -1.5, 0.05, 1.0919])
def test_tilted_series_keeps_acquired_voxels(run, shift):
    slices = dicom.create_series(STORED, step=(0, shift, 3))
    image = read_image(dicom.save_datasets(slices, "ct"))
    assert "gantry tilt" in image.metadata.notes[0]
    contours = dicom.create_rectangles(slices[3:9], (5, 13), (4, 11))
    dicom.save_datasets([dicom.create_structure_set(slices, {"GTV": contours})], "rt")
    expected = STORED[3:9, 5:13, 4:11]
    assert extract_row(run, "rt") == pytest.approx((3 * expected.size, expected.mean()))


def test_tilted_series_positions_sphere(tmp_path):
    tilt, centre = np.radians(25), np.array([20, 22, 30])
    column_direction = np.array([0, np.cos(tilt), np.sin(tilt)])
    k, j, i = np.indices((30, 48, 40))
    points = k[..., None] * (0, 0, 1.5) + j[..., None] * column_direction + i[..., None] * (1, 0, 0)
    stored = 100 * (np.linalg.norm(points - centre, axis=-1) < 11)
    slices = dicom.create_series(stored, orientation=(1, 0, 0, *column_direction), step=(0, 0, 1.5))
    image = read_image(dicom.save_datasets(slices, tmp_path))
    indices = np.argwhere(image.voxels)
    assert len(indices) * image.grid.spacing.prod() == pytest.approx(4 / 3 * np.pi * 11**3, 0.01)
    np.testing.assert_allclose((image.grid.affine @ [*indices.mean(0), 1])[:3], centre, atol=0.1)


def test_region_in_tilt_padding_is_refused(tmp_path):
    image = read_image(dicom.save_datasets(dicom.create_series(STORED, step=(0, 1, 3)), tmp_path))
    with pytest.raises(InputError, match="outside the acquired field of view"):
        extract_values(image, build_box(28.5, 37.5))


@pytest.mark.parametrize("missing_indices", [(9,), (1,), (8, 9, 12), (7, 9, 11)])
def test_gap_outside_region_changes_no_feature(tmp_path, missing_indices):
    complete = read_image(save_series_with_gaps(tmp_path / "complete"))
    image = read_image(save_series_with_gaps(tmp_path / "gap", *missing_indices))
    assert f"lacks {len(missing_indices)} slice" in image.metadata.notes[0]
    region = build_box(4.5, 19.5)
    np.testing.assert_equal(extract_values(image, region), extract_values(complete, region))


@pytest.mark.parametrize("protocol", ["pyradiomics", "ct"])
@pytest.mark.parametrize("orientation", [dicom.AXIAL, (-1, 0, 0, 0, 1, 0)])
def test_gap_inside_box_is_refused(tmp_path, protocol, orientation):
    tags = {"orientation": orientation, "origin": (17 * (orientation[0] < 0), 0, 0)}
    image = read_image(save_series_with_gaps(tmp_path, 4, step=(0, 0, 3), **tags))
    with pytest.raises(InputError, match=r"lacks slices inside GTVp \(a gap of 3 mm"):
        extract_values(image, build_box(4.5, 13.5), protocol)


def test_alternate_missing_slices_are_gaps(tmp_path):
    image = read_image(save_series_with_gaps(tmp_path, 5, 7, 9, 11))
    with pytest.raises(InputError, match="lacks slices inside"):
        extract_values(image, build_box(19.5, 28.5))


@pytest.mark.parametrize("source", ["rt", "mask.nii.gz"])
@pytest.mark.parametrize("drawn_indices", [range(2, 9), (2, 3, 4, 6, 7, 8)])
def test_gap_is_refused_only_inside_region(run, source, drawn_indices):
    slices, mask = dicom.create_series(STORED), np.zeros(STORED.shape, np.uint8)

    def save_region(indices):
        mask[:] = 0
        mask[list(indices), 5:13, 4:11] = 1
        write_volume(Path("mask.nii.gz"), mask, Grid.from_spacing(mask.shape, (3, 1, 1)))
        contours = dicom.create_rectangles([slices[k] for k in indices], (5, 13), (4, 11))
        dicom.save_datasets([dicom.create_structure_set(slices, {"GTV": contours})], "rt")

    dicom.save_datasets(slices[:5] + slices[6:], "ct")
    save_region(drawn_indices)
    message = run(*EXTRACT, "--region", f"GTVp={source}", succeeds=False)
    assert "lacks slices inside" in message
    save_region(range(6, 11))
    expected = STORED[6:11, 5:13, 4:11]
    assert extract_row(run, source) == pytest.approx((3 * expected.size, expected.mean()))


@pytest.mark.parametrize("shift_mm", [0, 30])
def test_gap_follows_transformed_scene_volume(tmp_path, shift_mm):
    image = read_image(save_series_with_gaps(tmp_path, 4))
    record = json.loads(json.dumps(asdict(image.metadata)))
    affine = image.grid.translate(np.array([0, 0, shift_mm])).affine
    cases = CaseBuilder()
    cases.cache_voxels(CacheVolumeRequest("ct", image.voxels))
    message = {"cache_key": "ct", "affine": affine, "unit": "HU", "record": record}
    restored = cases.build_case({"images": {"CT": message}, "regions": {}}).images["CT"]
    assert extract_values(restored, build_box(16.5 + shift_mm, 25.5 + shift_mm))[VOLUME] == 324
    with pytest.raises(InputError, match="lacks slices inside"):
        extract_values(restored, build_box(7.5 + shift_mm, 16.5 + shift_mm))


def test_gap_keeps_position_in_cropped_volume(tmp_path):
    image = read_image(save_series_with_gaps(tmp_path, 6))
    grid = image.grid.get_subgrid(np.array([3, 0, 0]), image.voxels[3:].shape)
    cropped = replace(
        Image(image.voxels[3:], grid),
        metadata=ImageMetadata.from_dict(asdict(image.metadata), grid),
    )
    with pytest.raises(InputError, match="lacks slices inside"):
        extract_values(cropped, build_box(13.5, 22.5))


@pytest.mark.parametrize(
    ("heights", "thicknesses"),
    [
        ([0, 2, 4, 6, 8, 10, 15, 20, 25, 30], [2] * 6 + [5] * 4),
        ([0, 6, 12, 18, 21, 24, 27, 30, 33], None),
        ([0, 5, 10, 13.5, 15.5, 17.5, 19.5, 21.5], [5] * 3 + [2] * 5),
        ([0, 3, 6, 9, 13.5, 16.5, 19.5], None),
        ([0, 2.5, 5, 7.5, 10, 13, 16, 19, 22], None),
    ],
)
def test_mixed_spacing_uses_nearest_slice(tmp_path, heights, thicknesses):
    image = read_image(dicom.save_datasets(build_slices(heights, thicknesses), tmp_path))
    assert image.grid.spacing[0] == pytest.approx(np.diff(heights).min())
    assert image.metadata.coverage is None
    assert "resampled to a slice spacing" in image.metadata.notes[0]
    source_indices = []
    for index, plane in enumerate(image.voxels):
        distances = np.abs((image.grid.affine @ [index, 0, 0, 1])[2] - heights)
        (source_index,) = (k for k in range(len(heights)) if (STORED[k] == plane).all())
        assert distances[source_index] == pytest.approx(distances.min())
        source_indices.append(source_index)
    assert set(source_indices) == set(range(len(heights)))


def test_contours_on_coarse_section_keep_volume(run):
    heights = [0, 2, 4, 6, 8, 11, 15, 19, 23, 27, 31]
    slices = build_slices(heights, [2] * 5 + [4] * 6)
    dicom.save_datasets(slices, "ct")
    contours = dicom.create_rectangles(slices[6:10], (5, 13), (4, 11))
    dicom.save_datasets([dicom.create_structure_set(slices, {"GTV": contours})], "rt")
    expected = STORED[6:10, 5:13, 4:11]
    assert extract_row(run, "rt") == pytest.approx((4 * expected.size, expected.mean()))


def test_gap_in_coarse_section_is_refused(tmp_path):
    heights = [0, 2, 4, 6, 11, 16, 21, 31, 36, 41]
    image = read_image(dicom.save_datasets(build_slices(heights, [2] * 4 + [5] * 6), tmp_path))
    with pytest.raises(InputError, match="lacks slices inside"):
        extract_values(image, build_box(19, 33))


def test_gap_with_rounded_positions_keeps_spacing(tmp_path):
    heights = [round(3.27 * k, 1) for k in range(14) if k != 9]
    image = read_image(dicom.save_datasets(build_slices(heights), tmp_path))
    assert image.grid.spacing[0] == pytest.approx(3.27, abs=0.01)
    assert len(image.metadata.notes) == 1
    np.testing.assert_array_equal(np.delete(image.voxels, 9, axis=0), STORED[:13])


def test_tilt_with_gap(tmp_path):
    image = read_image(save_series_with_gaps(tmp_path, 4, step=(0, 0.2, 3)))
    assert extract_values(image, build_box(1.5, 10.5))[VOLUME] == pytest.approx(324)
    with pytest.raises(InputError, match="lacks slices inside"):
        extract_values(image, build_box(7.5, 16.5))
