"""RTSTRUCT contours as planning systems and converters write them."""

from itertools import permutations

import numpy as np
import pytest
from skimage.draw import polygon2mask
from skimage.measure import points_in_poly

import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.images.regions import read_region
from radiomics_outcome.io.images.volumes import read_image, write_volume
from support import make_protocol, make_texture

SHAPE = (14, 32, 32)
SETTINGS = make_protocol().parts[0].setting
OCTAGON = [(8, 12), (8, 17), (12, 21), (17, 21), (21, 17), (21, 12), (17, 8), (12, 8)]
# Vertices as OpenCV's findContours returns them, and the masks that they were traced from.
TRACES = {
    "rectangle": ([[(0, 0), (2, 0), (2, 3), (0, 3)]], ["####", "####", "####"]),
    "point": ([[(0, 0)], [(0, 2), (1, 2), (1, 3), (0, 3)]], ["#.##", "..##"]),
    "lines": ([[(0, 0), (2, 2)], [(0, 4), (2, 4)]], ["#...#", ".#..#", "..#.#"]),
    "thin ring": (
        [[(0, 1), (1, 0), (2, 1), (1, 2)], [(1, 0), (0, 1), (1, 2), (2, 1)]],
        [".#.", "#.#", ".#."],
    ),
    "hole with island": (
        [
            [(0, 0), (4, 0), (4, 4), (0, 4)],
            [(1, 0), (0, 1), (0, 3), (1, 4), (3, 4), (4, 3), (4, 1), (3, 0)],
            [(2, 2)],
        ],
        ["#####", "#...#", "#.#.#", "#...#", "#####"],
    ),
}


def create_series(**tags):
    return dicom.create_series(make_texture(SHAPE), **{"spacing": (2, 1, 1)} | tags)


def create_contours(slices, pixels):
    return [
        np.array([dicom.compute_patient_point(plane, *pixel) for pixel in pixels])
        for plane in slices
    ]


def get_contour_items(structure_set):
    return structure_set.ROIContourSequence[0].ContourSequence


def read_mask(directory, slices, structure_set):
    """Return the region, and its mask on the whole image."""
    dicom.save_datasets(slices, directory)
    dicom.save_datasets([structure_set], directory, "RS")
    region, grid = read_region("RS0", directory, SETTINGS, "GTVp"), read_image(directory).grid
    return region, region.sample_box(grid, np.zeros(3, int), np.array(grid.shape))


def rasterise_structure(directory, slices, contours, **options):
    return read_mask(
        directory, slices, dicom.create_structure_set(slices, {"GTV": contours}, **options)
    )


def extract_values(directory, images, protocol_name="pyradiomics", source="RS0"):
    case = CaseFiles("", images, {"GTVp": source}, base_directory=directory).load_case(
        make_protocol(protocol_name)
    )
    return extract_case_features(case, make_protocol(protocol_name))


def create_box_mask(slice_range, size=10):
    mask = np.zeros(SHAPE, bool)
    mask[slice_range, 4 : 4 + size, 4 : 4 + size] = True
    return mask


@pytest.mark.parametrize("name", TRACES)
def test_traced_boundary_restores_mask(tmp_path, name):
    slices = create_series(spacing=(2, 0.9765625, 0.9765625), origin=(-249.51, -180.3, 11))
    polygons, rows = TRACES[name]
    contours = [c.round(2) for p in polygons for c in create_contours(slices[3:6], np.add(p, 5))]
    expected = np.zeros(SHAPE, bool)
    expected[3:6, 5 : 5 + len(rows), 5 : 5 + len(rows[0])] = [[c == "#" for c in r] for r in rows]
    region, actual = rasterise_structure(tmp_path, slices, contours)
    np.testing.assert_array_equal(actual, expected)
    assert ("inside or on" in region.method, region.notes) == (True, ())


@pytest.mark.parametrize("manufacturer", ["Qurit", "Varian Medical Systems"])
def test_traced_boundary_matches_scikit_image(tmp_path, manufacturer):
    slices = create_series()
    structure_set = dicom.create_structure_set(
        slices, {"GTV": create_contours(slices[3:6], OCTAGON)}
    )
    structure_set.Manufacturer = manufacturer
    actual = read_mask(tmp_path, slices, structure_set)[1]
    np.testing.assert_array_equal(actual[4], polygon2mask(SHAPE[1:], OCTAGON))


def test_planning_system_box_on_centres_keeps_area(tmp_path):
    slices = create_series()
    contours = dicom.create_rectangles(slices[3:6], (4.5, 14.5), (4.5, 14.5))
    structure_set = dicom.create_structure_set(slices, {"GTV": contours})
    structure_set.Manufacturer = "Varian Medical Systems"
    assert read_mask(tmp_path, slices, structure_set)[1].sum() == 300


@pytest.mark.parametrize("step", [(0, 0.7, 2), (0, 0, 2)])
def test_trace_that_assumes_regular_slices_uses_references(tmp_path, step):
    slices = create_series(step=step)
    del slices[-5:-1]
    spacing = 2 * 13 / 9
    contours = [np.array([(c, r, k * spacing) for r, c in OCTAGON]) for k in (3, 4, 5)]
    structure_set = dicom.create_structure_set(slices, {"GTV": contours})
    structure_set.Manufacturer = "Qurit"
    for item, plane in zip(get_contour_items(structure_set), slices[3:6]):
        item.ContourImageSequence = [
            dicom.create_item(ReferencedSOPInstanceUID=plane.SOPInstanceUID)
        ]
    mask = read_mask(tmp_path, slices, structure_set)[1]
    expected = make_texture(SHAPE).astype(np.int16)[3:6, polygon2mask(SHAPE[1:], OCTAGON)]
    np.testing.assert_array_equal(read_image(tmp_path).voxels[mask], expected.ravel())


@pytest.mark.parametrize("file_format", ["dicom", "nifti"])
def test_unreferenced_contours_ignore_image_order_and_protocol(tmp_path, file_format):
    study_tags, voxels = (
        dicom.create_study_tags(),
        np.where(create_box_mask(slice(3, 9), 9), 40, -800),
    )
    ct = dicom.create_series(voxels, study_tags, spacing=(2, 1, 1))
    pet = dicom.create_pet_series(
        2500 + make_texture((14, 8, 8)), study_tags, spacing=(2, 4, 4), origin=(1.4, 1.4, 0)
    )
    structure_set = dicom.create_structure_set(
        ct, {"GTV": dicom.create_rectangles(ct[3:9], (4, 13), (4, 13))}
    )
    del structure_set.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence
    dicom.save_datasets([structure_set], tmp_path, "RS")
    images = {"CT": "ct", "PET": "pet"}
    for role, slices in (("CT", ct), ("PET", pet)):
        image = read_image(dicom.save_datasets(slices, tmp_path / images[role]))
        if file_format == "nifti":
            images[role] += ".nii"
            write_volume(tmp_path / images[role], image.voxels, image.grid)
    for order in map(dict, permutations(images.items())):
        result = extract_values(tmp_path, order)
        assert result.regions["CT.GTVp"].voxels == 6 * 9 * 9
        assert result.values["CT.GTVp.original_firstorder_Minimum"] == 40
        pet_case = CaseFiles("", order, {"GTVp": "RS0"}, base_directory=tmp_path).load_case(
            make_protocol("pet")
        )
        assert pet_case.regions["GTVp"].mask.shape == (6, 9, 9)


def test_unreferenced_trace_stays_on_grid_of_its_mask(tmp_path):
    study_tags = dicom.create_study_tags()
    ct = dicom.create_series(make_texture((14, 64, 64)), study_tags, spacing=(2, 1, 1))
    pet = dicom.create_pet_series(2500 + make_texture(SHAPE), study_tags, spacing=(2, 2, 2))
    structure_set = dicom.create_structure_set(pet, {"GTV": create_contours(pet[3:6], OCTAGON)})
    del structure_set.ReferencedFrameOfReferenceSequence
    dicom.save_datasets(ct + pet, tmp_path)
    dicom.save_datasets([structure_set], tmp_path, "RS")
    actual = extract_values(tmp_path, {"CT": ".", "PET": "."}).regions["PET.GTVp"].voxels
    assert actual == 3 * polygon2mask(SHAPE[1:], OCTAGON).sum()


@pytest.mark.parametrize(
    ("offsets_mm", "first_slice"), [([0.5], 2), ([-0.9], 2), ([1], 3), ([0.6, -0.6], 2)]
)
def test_off_centre_contours_fill_containing_slices(tmp_path, offsets_mm, first_slice):
    slices = create_series()
    contours = dicom.create_rectangles(slices[2:11], (4, 14), (4, 14))
    contours = [c + np.array([0, 0, z]) for c, z in zip(contours, np.resize(offsets_mm, 9))]
    region, actual = rasterise_structure(tmp_path, slices, contours)
    np.testing.assert_array_equal(actual, create_box_mask(slice(first_slice, first_slice + 9)))
    assert "assigned to the slice that contains it" in region.notes[0]


def test_contours_far_from_referenced_slices_are_refused(tmp_path):
    slices = create_series()
    contours = [
        c + np.array([0, 0, 4.7]) for c in dicom.create_rectangles(slices[2:6], (4, 14), (4, 14))
    ]
    structure_set = dicom.create_structure_set(slices, {"GTV": contours})
    for item, plane in zip(get_contour_items(structure_set), slices[2:6]):
        item.ContourImageSequence = [
            dicom.create_item(ReferencedSOPInstanceUID=plane.SOPInstanceUID)
        ]
    with pytest.raises(InputError, match="do not lie on the slices that they refer to"):
        read_mask(tmp_path, slices, structure_set)


@pytest.mark.parametrize("indices", [range(5, 9), range(1, 8), range(1, 9, 2), range(9)])
@pytest.mark.parametrize("contour_type", ["INTERPOLATED_PLANAR", "OPEN_PLANAR", "CLOSEDPLANAR"])
def test_closed_contours_of_other_types_are_filled(tmp_path, contour_type, indices):
    slices = create_series()
    contours = [np.r_[c, c[:1]] for c in dicom.create_rectangles(slices[2:11], (4, 14), (4, 14))]
    structure_set = dicom.create_structure_set(slices, {"GTV": contours})
    for index in indices:
        get_contour_items(structure_set)[index].ContourGeometricType = contour_type
    actual = read_mask(tmp_path, slices, structure_set)[1]
    np.testing.assert_array_equal(actual, create_box_mask(slice(2, 11)))


@pytest.mark.parametrize("contour_type", ["SPLINE", "OPEN_NONPLANAR", "POINT", ""])
def test_contour_that_cannot_be_filled_is_refused(tmp_path, contour_type):
    slices = create_series()
    structure_set = dicom.create_structure_set(
        slices, {"GTV": dicom.create_rectangles(slices, (4, 9), (4, 9))}
    )
    get_contour_items(structure_set)[-1].ContourGeometricType = contour_type
    with pytest.raises(InputError, match=contour_type or "ContourGeometricType ''"):
        read_mask(tmp_path, slices, structure_set)


def test_marker_is_reported_or_refused(tmp_path):
    slices = create_series()
    marker = [np.array([[20.3, 20.3, 7.0]])]
    contours = dicom.create_rectangles(slices[2:5], (4, 14), (4, 14))
    structure_set = dicom.create_structure_set(slices, {"GTV": marker + contours})
    get_contour_items(structure_set)[0].ContourGeometricType = "POINT"
    region, actual = read_mask(tmp_path, slices, structure_set)
    assert (actual.sum(), "are omitted: 1" in region.notes[0]) == (300, True)
    with pytest.raises(InputError, match="only contours of type POINT"):
        rasterise_structure(tmp_path, slices, marker, contour_type="POINT")


@pytest.mark.parametrize(
    ("degrees", "plane_spacing"), [(8, 2), (35, 3), (90, 1.3), (0, 0.7), (0, 3)]
)
def test_oblique_contours_match_extruded_polygon(tmp_path, degrees, plane_spacing):
    slices = create_series()
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    axes = np.array([[1, 0, 0], [0, cosine, sine], [0, -sine, cosine]])
    angles, centre = np.linspace(0, 2 * np.pi, 40, endpoint=False), np.array([15.2, 15.4, 13.1])
    ellipse = np.c_[9 * np.cos(angles), 7 * np.sin(angles)]
    heights = (np.arange(6) - 2.5) * plane_spacing
    contours = [np.c_[ellipse, np.full(40, height)] @ axes + centre for height in heights]
    region, actual = rasterise_structure(tmp_path, slices, contours)
    local = (np.argwhere(np.ones(SHAPE))[:, ::-1] * (1, 1, 2) - centre) @ axes.T
    expected = points_in_poly(local[:, :2], ellipse) & (np.abs(local[:, 2]) < 3 * plane_spacing)
    assert (actual.ravel() != expected).sum() <= 0.02 * expected.sum()
    assert "were resampled" in region.notes[-1]


def test_contours_without_thickness_or_common_normal_are_refused(tmp_path):
    slices = create_series()
    square = np.array([(4, 4, 4), (14, 4, 4), (14, 14, 12), (4, 14, 12)])
    with pytest.raises(InputError, match="thickness is unknown"):
        rasterise_structure(tmp_path, slices, [square])
    with pytest.raises(InputError, match="parallel planes"):
        rasterise_structure(tmp_path, slices, [square, square[:, ::-1]])


@pytest.mark.parametrize(
    ("heights", "tilt"),
    [
        (np.arange(14) * 2, 0.3),
        ([*range(0, 39, 3), 42], 0),
        ([*range(0, 10, 2), *range(12, 48, 4)], 0),
    ],
)
def test_contours_on_irregular_series_select_acquired_voxels(tmp_path, heights, tilt):
    slices = create_series()
    thicknesses = np.diff(heights, prepend=-heights[1]).clip(max=4)
    for plane, height, thickness in zip(slices, heights, thicknesses, strict=True):
        plane.ImagePositionPatient = [0, round(tilt * height, 4), float(height)]
        plane.SliceThickness = float(thickness)
    mask = rasterise_structure(
        tmp_path, slices, dicom.create_rectangles(slices[2:8], (4, 14), (4, 14))
    )[1]
    expected = make_texture(SHAPE).astype(np.int16)[create_box_mask(slice(2, 8))]
    image = read_image(tmp_path)
    np.testing.assert_array_equal(np.unique(image.voxels[mask]), np.unique(expected))
    # The region's ends are midway between slices, and are rounded to the image's slices.
    length = (heights[7] + heights[8] - heights[1] - heights[2]) / 2
    areas = mask.sum(axis=(1, 2))[mask.any(axis=(1, 2))]
    assert set(areas) == {100}
    assert abs(len(areas) - length / image.grid.spacing[0]) <= 0.5 + 1e-6


def test_contours_across_gap_are_refused(tmp_path):
    slices = create_series()
    del slices[5:7]
    with pytest.raises(InputError, match="lacks slices inside"):
        rasterise_structure(
            tmp_path, slices, dicom.create_rectangles(slices[2:8], (4, 14), (4, 14))
        )


def test_oblique_contours_need_frame_of_reference(tmp_path):
    slices = create_series(orientation=(1, 0, 0, 0, 0.8, 0.6))
    contours = dicom.create_rectangles(slices[2:6], (4, 14), (4, 14))
    dicom.save_datasets([dicom.create_structure_set(slices, {"GTV": contours})], tmp_path, "RS")
    write_volume(tmp_path / "ct.nii", make_texture(SHAPE), Grid.from_spacing(SHAPE, (2, 1, 1)))
    with pytest.raises(InputError, match="drawn on another series"):
        extract_values(tmp_path, {"CT": "ct.nii"})
