"""Masks from RTSTRUCT, SEG and label maps, and the matching of structure names."""

import numpy as np
import openpyxl
import pytest
import SimpleITK as sitk
from skimage.measure import points_in_poly

import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.structure_names import infer_region, match_names
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.polygons import rasterise_polygons
from radiomics_outcome.imaging.regions import paste_into_box
from radiomics_outcome.io.cases import CaseFiles, derive_case_id
from radiomics_outcome.io.images.regions import read_region
from radiomics_outcome.io.images.volumes import read_image, write_volume
from support import make_protocol, make_texture

SHAPE = (10, 30, 34)
SETTINGS = make_protocol().parts[0].setting
VOLUME_FEATURE = "original_shape_VoxelVolume"


def to_full_mask(region, grid):
    aligned = region.resample_to_grid(grid)
    return paste_into_box(aligned.mask, aligned.start, np.zeros(3, int), np.array(grid.shape))


def create_box_mask(slices, rows, columns):
    mask = np.zeros(SHAPE, bool)
    mask[slice(*slices), slice(*rows), slice(*columns)] = True
    return mask


@pytest.fixture
def ct(tmp_path):
    """Tilted by 30 degrees, with pixels that are not square."""
    orientation = (1, 0, 0, 0, np.cos(np.pi / 6), np.sin(np.pi / 6))
    slices = dicom.create_series(
        make_texture(SHAPE), spacing=(3, 0.8, 1.1), origin=(-9, 4, 70), orientation=orientation
    )
    dicom.save_datasets(slices, tmp_path)
    return slices


@pytest.fixture
def mask_reader(ct, tmp_path):
    """A function that saves structures on `ct`, and returns a region's mask on its grid."""

    def read_mask(structures, selector="", name="GTVp", **options):
        dicom.save_datasets([dicom.create_structure_set(ct, structures, **options)], tmp_path, "RS")
        region = read_region(f"RS0{selector}", tmp_path, SETTINGS, name)
        return to_full_mask(region, read_image(tmp_path).grid)

    return read_mask


def test_ibsi_rtstruct_matches_nifti_mask(data):
    directory = data / "ibsi1" / "ct_radiomics_phantom"
    actual, expected = (
        to_full_mask(case.regions["GTVp"], case.images["CT"].grid)
        for mask in ("dicom/mask", "nifti/mask/mask.nii.gz")
        for case in [
            CaseFiles(
                "", {"CT": "dicom/image"}, {"GTVp": mask}, base_directory=directory
            ).load_case(make_protocol())
        ]
    )
    assert 2 * (actual & expected).sum() / (actual.sum() + expected.sum()) >= 0.999


@pytest.mark.parametrize("seed", range(5))
def test_polygon_matches_scikit_image(seed):
    rng = np.random.default_rng(seed)
    angles, radii = np.sort(rng.uniform(0, 2 * np.pi, 60)), rng.uniform(3, 25, 60)
    corners = np.round(np.c_[np.sin(angles), np.cos(angles)] * radii[:, None], 4)
    start, mask = rasterise_polygons([np.c_[np.zeros(60), corners]])
    centres = np.argwhere(np.ones(mask.shape[1:])) + start[1:]
    np.testing.assert_array_equal(mask.ravel(), points_in_poly(centres, corners))


def test_nested_contours_keep_hole_and_island(ct, mask_reader):
    contours = [
        contour
        for span in ((12, 16), (4, 24), (8, 20))
        for contour in dicom.create_rectangles(ct[2:6], span, span)
    ]
    outer, hole, island = (
        create_box_mask((2, 6), span, span) for span in ((4, 24), (8, 20), (12, 16))
    )
    np.testing.assert_array_equal(mask_reader({"GTV": contours}), outer & ~hole | island)


def test_keyhole_contour_keeps_hole(ct, mask_reader):
    (outer,), (inner,) = (
        dicom.create_rectangles(ct[2:3], span, span) for span in ((4, 24), (8, 20))
    )
    keyhole = np.concatenate([outer, outer[:1], inner[:1], inner[::-1]])
    expected = create_box_mask((2, 3), (4, 24), (4, 24)) & ~create_box_mask(
        (2, 3), (8, 20), (8, 20)
    )
    np.testing.assert_array_equal(mask_reader({"GTV": [keyhole]}), expected)


def test_overlapping_contours_use_union_or_xor(ct, mask_reader):
    spans = (4, 14), (10, 20)
    contours = [
        contour for span in spans for contour in dicom.create_rectangles(ct[2:4], span, span)
    ]
    first_mask, second_mask = (create_box_mask((2, 4), span, span) for span in spans)
    np.testing.assert_array_equal(
        mask_reader({"GTV": contours + contours[:1]}), first_mask | second_mask
    )
    np.testing.assert_array_equal(
        mask_reader({"GTV": contours}, contour_type="CLOSEDPLANAR_XOR"), first_mask ^ second_mask
    )


def test_structure_selection(ct, mask_reader):
    spans = {"GTV T": (2, 8), "GTVn1": (10, 14), "GTVn2+": (16, 20), "Sättiger 肺": (22, 26)}
    structures = {
        name: dicom.create_rectangles(ct[2:5], span, span) for name, span in spans.items()
    }
    primary, node, other, lung = (create_box_mask((2, 5), span, span) for span in spans.values())
    for selector, name, expected in [
        ("", "GTVp", primary),
        ("", "GTVn", node | other),
        ("#Sättiger 肺", "GTVp", lung),
        ("#4", "GTVp", lung),
        ("#GTVn2++GTV T", "all", other | primary),
        ("", "sättiger 肺", lung),
    ]:
        np.testing.assert_array_equal(
            mask_reader(structures | {"GTVp": []}, selector, name), expected
        )


@pytest.mark.parametrize(
    ("names", "selector", "region", "message"),
    [
        (
            ["GTVp", "GTV primary"],
            "",
            "GTVp",
            r"several segments that match \(1: GTVp, 2: GTV primary\)",
        ),
        (["GTV1", "GTV2"], "", "GTVp", "several segments that match"),
        (["GTVp", "GTVn", "GTV2"], "", "GTVn", r"\(2: GTVn, 3: GTV2\)"),
        (["GTV", "GTV"], "#GTV", "GTVp", "several segments that match"),
        (["BODY"], "", "GTVp", "no segment whose name matches GTVp"),
        (["GTV"], "", "GTVn", "or write 'none'"),
        (["GTV", "Cord"], "#cord", "GTVp", "did you mean 'Cord'"),
    ],
)
def test_ambiguous_selection_is_refused(ct, mask_reader, names, selector, region, message):
    with pytest.raises(InputError, match=message):
        mask_reader(
            [(name, dicom.create_rectangles(ct[2:5], (2, 8), (2, 8))) for name in names],
            selector,
            region,
        )


def test_missing_contours_are_refused(ct, mask_reader, tmp_path):
    with pytest.raises(InputError, match="only some of the slices"):
        mask_reader({"GTV": dicom.create_rectangles(ct[1:9:2], (2, 8), (2, 8))})
    with pytest.raises(InputError, match="no contour on slice 4 of its 7"):
        mask_reader({"GTV": dicom.create_rectangles(ct[1:4] + ct[5:8], (2, 8), (2, 8))})
    assert "1 slice between" in read_region("RS0#GTV", tmp_path, SETTINGS, "GTVn").notes[0]


def test_open_contours_and_truncated_file_are_refused(ct, mask_reader, tmp_path):
    structures = {"GTV": dicom.create_rectangles(ct, (2, 8), (2, 8))}
    with pytest.raises(InputError, match="open contours"):
        mask_reader(structures, contour_type="OPEN_PLANAR")
    mask_reader(structures)
    content = (tmp_path / "RS0").read_bytes()
    for removed_byte_count in range(60, 1500, 7):
        (tmp_path / "RS0").write_bytes(content[:-removed_byte_count])
        with pytest.raises(InputError, match="cut short"):
            read_region("RS0", tmp_path, SETTINGS)


def extract_features(directory, images, regions, protocol_name="pyradiomics"):
    case = CaseFiles("", images, regions, base_directory=directory).load_case(
        make_protocol(protocol_name)
    )
    return extract_case_features(case, make_protocol(protocol_name))


def test_contours_use_referenced_series(tmp_path):
    dicom.write_head_and_neck_patient(tmp_path)
    images, regions = {"CT": "ct", "PET": "pet"}, {"GTVp": "rt", "GTVn": "rt"}
    both, pet = (
        extract_features(tmp_path, images, regions, protocol_name)
        for protocol_name in ("pyradiomics", "pet")
    )
    assert both.values[f"CT.GTVp.{VOLUME_FEATURE}"] == dicom.PRIMARY_VOLUME_MM3
    assert both.values[f"CT.GTVn.{VOLUME_FEATURE}"] == dicom.NODE_VOLUME_MM3
    assert both.values["PET.GTVp.original_firstorder_Maximum"] == pytest.approx(4)
    assert pet.regions["PET.GTVp"].voxels == both.regions["PET.GTVp"].voxels == 6 * 8 * 7
    assert "centres are inside" in pet.regions["PET.GTVp"].method
    assert not any("not given" in warning for warning in pet.warnings)


def test_contours_on_nifti_require_matching_slices(tmp_path):
    image = read_image(dicom.write_head_and_neck_patient(tmp_path) / "ct")
    write_volume(tmp_path / "ct.nii", image.voxels, image.grid)
    result = extract_features(tmp_path, {"CT": "ct.nii"}, {"GTVp": "rt"})
    assert result.values[f"CT.GTVp.{VOLUME_FEATURE}"] == dicom.PRIMARY_VOLUME_MM3
    assert "series that it refers to is not given" in result.warnings[0]
    for thickness, message in ((1, "only some of the slices"), (5, "drawn on another series")):
        write_volume(
            tmp_path / "ct.nii", image.voxels, Grid.from_spacing((20, 64, 64), (thickness, 1, 1))
        )
        with pytest.raises(InputError, match=message):
            extract_features(tmp_path, {"CT": "ct.nii"}, {"GTVp": "rt"})


def test_other_examination_is_refused(tmp_path):
    dicom.write_head_and_neck_patient(tmp_path / "a")
    dicom.write_head_and_neck_patient(tmp_path / "b")
    with pytest.raises(InputError, match="another frame of reference than that of the PET"):
        extract_features(tmp_path, {"CT": "a/ct", "PET": "b/pet"}, {"GTVp": "a/rt"})
    with pytest.raises(InputError, match="drawn on another series"):
        extract_features(tmp_path, {"CT": "b/ct"}, {"GTVp": "a/rt"})


def test_contours_outside_series_are_reported(tmp_path):
    slices = dicom.create_series(make_texture(SHAPE))
    structures = dicom.create_structure_set(
        slices, {"GTV": dicom.create_rectangles(slices[4:8], (2, 8), (2, 8))}
    )
    with pytest.raises(InputError, match="25% of GTVp lies outside"):
        extract_features(
            dicom.save_datasets([*slices[:7], structures], tmp_path), {"CT": "."}, {"GTVp": "."}
        )


def test_seg_matches_source_label_maps(data):
    directory = data / "slicer-formats" / "dcmqi"
    grid = read_image(directory / "ct-3slice").grid

    def read_mask(source):
        return to_full_mask(read_region(source, directory, SETTINGS), grid)

    np.testing.assert_array_equal(read_mask("liver.dcm"), read_mask("liver_seg.nrrd"))
    expected = []
    for name in (f"partial_overlaps-{n}.nrrd" for n in (1, 2, 3)):
        labels = np.unique(sitk.GetArrayFromImage(sitk.ReadImage(directory / name)))[1:]
        expected += [read_mask(f"{name}#{label}").tobytes() for label in labels]
    assert sorted(read_mask(f"partial_overlaps.dcm#{n}").tobytes() for n in range(1, 6)) == sorted(
        expected
    )


def set_frame_geometry(seg, slices):
    seg.SharedFunctionalGroupsSequence = [
        dicom.create_item(
            PixelMeasuresSequence=[dicom.create_item(PixelSpacing=[1, 1], SliceThickness=1)],
            PlaneOrientationSequence=[dicom.create_item(ImageOrientationPatient=list(dicom.AXIAL))],
        )
    ]
    seg.PerFrameFunctionalGroupsSequence = [
        dicom.create_item(
            PlanePositionSequence=[
                dicom.create_item(ImagePositionPatient=plane.ImagePositionPatient)
            ]
        )
        for plane in slices
    ]


@pytest.mark.parametrize(
    ("colours", "background", "label"), [("PALETTE COLOR", None, 7), ("MONOCHROME2", 255, 0)]
)
def test_label_map_seg_palette_and_background(tmp_path, colours, background, label):
    mask = create_box_mask((1, 4), (3, 9), (5, 12))
    seg = dicom.create_instance("SEG", dicom.create_study_tags(), SegmentationType="LABELMAP")
    seg.set_pixel_data(np.where(mask, label, background or 0).astype(np.uint8), colours, 8)
    if background:
        seg.add_new("PixelPaddingValue", "US", background)
    seg.SegmentSequence = [
        dicom.create_item(SegmentNumber=background or 0, SegmentLabel="Background"),
        dicom.create_item(SegmentNumber=label, SegmentLabel="Segment"),
    ]
    set_frame_geometry(seg, dicom.create_series(make_texture(SHAPE)))
    region = read_region("IM0", dicom.save_datasets([seg], tmp_path), SETTINGS)
    np.testing.assert_array_equal(to_full_mask(region, Grid.from_spacing(SHAPE, (3, 1, 1))), mask)


@pytest.mark.parametrize("segmentation_type", ["BINARY", "FRACTIONAL"])
def test_seg_keeps_overlaps_and_empty_slices(tmp_path, segmentation_type):
    slices = dicom.create_series(make_texture(SHAPE))
    masks = [
        create_box_mask((1, 4), (3, 9), (5, 12)),
        create_box_mask((2, 3), (6, 14), (5, 9)) | create_box_mask((8, 9), (20, 25), (5, 9)),
    ]
    frames = [(n, k) for n, mask in enumerate(masks) for k in range(10) if mask[k].any()][::-1]
    pixels = np.array([masks[n][k] for n, k in frames])
    seg = dicom.create_instance(
        "SEG",
        dicom.create_study_tags(),
        SegmentationType=segmentation_type,
        MaximumFractionalValue=200,
    )
    seg.set_pixel_data(np.where(pixels, 110, 90).astype(np.uint8), "MONOCHROME2", 8)
    if segmentation_type == "BINARY":
        seg.BitsAllocated, seg.PixelData = 1, np.packbits(pixels, bitorder="little").tobytes()
    seg.SegmentSequence = [
        dicom.create_item(SegmentNumber=n, SegmentLabel=s) for n, s in ((1, "GTVp"), (2, "GTVn"))
    ]
    set_frame_geometry(seg, [slices[k] for _, k in frames])
    for group, (n, _) in zip(seg.PerFrameFunctionalGroupsSequence, frames):
        group.SegmentIdentificationSequence = [dicom.create_item(ReferencedSegmentNumber=n + 1)]
    dicom.save_datasets([seg], tmp_path)
    for name, mask in zip(("GTVp", "GTVn"), masks):
        region = read_region("IM0", tmp_path, SETTINGS, name)
        np.testing.assert_array_equal(
            to_full_mask(region, Grid.from_spacing(SHAPE, (3, 1, 1))), mask
        )
        assert region.mask.sum() * region.grid.spacing.prod() == 3 * mask.sum()


def test_union_of_labels_and_files(tmp_path):
    grid, masks = (
        Grid.from_spacing(SHAPE),
        [create_box_mask((1, 4), (n, n + 4), (2, 8)) for n in (2, 10, 20)],
    )
    write_volume(
        tmp_path / "labels.nii", sum(n * m for n, m in enumerate(masks, 1)).astype(np.uint8), grid
    )
    write_volume(tmp_path / "a + b.nii", masks[1].view(np.uint8), grid)
    write_volume(tmp_path / "b.nii", masks[1].view(np.uint8), grid)
    for source, expected in [
        ("labels.nii#1+3", masks[0] | masks[2]),
        ("labels.nii#3 + b.nii", masks[1] | masks[2]),
        ("a + b.nii", masks[1]),
    ]:
        np.testing.assert_array_equal(
            to_full_mask(read_region(source, tmp_path, SETTINGS), grid), expected
        )
    with pytest.raises(InputError, match="no label 4"):
        read_region("labels.nii#1+4", tmp_path, SETTINGS)


def test_overlapping_regions_are_reported(ct, mask_reader, tmp_path):
    spans = {"GTVp": (2, 12), "GTVn": (8, 16), "apart": (20, 24)}
    mask_reader(
        {name: dicom.create_rectangles(ct[2:5], span, span) for name, span in spans.items()}
    )
    result = extract_features(tmp_path, {"CT": "."}, dict.fromkeys(spans, "RS0"))
    assert [diagnostics.voxels for diagnostics in result.regions.values()] == [300, 192, 48]
    assert result.warnings == ["25% of GTVn is also in GTVp, and is measured in both."]


def test_case_id_ignores_dicom_path():
    sources = ["a/lung.v2.nii.gz", f"{dicom.NAME}#2", f"{dicom.UID_ROOT}1.dcm"]
    assert list(map(derive_case_id, sources)) == ["lung.v2", "case", "case"]


def test_cropped_mask_gives_same_features(tmp_path):
    grid, mask = Grid.from_spacing(SHAPE, (3, 0.8, 0.8)), create_box_mask((2, 7), (5, 20), (6, 22))
    write_volume(tmp_path / "ct.nii", make_texture(SHAPE), grid)
    write_volume(tmp_path / "whole.nrrd", mask.view(np.uint8), grid)
    write_volume(
        tmp_path / "cropped.nrrd",
        np.ones((5, 15, 16), np.uint8),
        grid.get_subgrid(np.array([2, 5, 6]), (5, 15, 16)),
    )
    full_result, cropped_result = (
        extract_features(tmp_path, {"CT": "ct.nii"}, {"GTVp": f"{n}.nrrd"}, "ct")
        for n in ("whole", "cropped")
    )
    assert full_result.values == cropped_result.values


@pytest.mark.parametrize(
    "name", ["GTVn+5", "GTVn_PTV", "CTV nodes", "GTVn ring", "GTV 5mm", "GTV+50"]
)
def test_margin_name_is_ignored(name):
    matches = match_names(["GTV", name])
    assert (infer_region(name), matches.matched, matches.ambiguous) == (
        None,
        {"GTVp": [0]},
        {},
    )


def test_patterns_replace_or_extend_builtin_names():
    names = ["GTV1", "GTV-2", "gtv_3", "GTVn", "Parotid L"]
    assert match_names(names).matched == {}
    assert match_names(names, {"GTVn": "usual, GTV 2, GTV3"}).matched == {
        "GTVp": [0],
        "GTVn": [1, 2, 3],
    }
    patterns = {"GTVp": "gtv2", "GTVn": "GTV1", "parotid": "parot*"}
    assert match_names(names, patterns).matched == {"GTVp": [1], "GTVn": [0], "parotid": [4]}
    assert match_names(names, {"GTVp": "GTV1", "GTVn": "GTV?"}).ambiguous.keys() == {"GTVp", "GTVn"}


def test_builtin_name_accuracy_on_298_patients(data):
    workbook = openpyxl.load_workbook(
        data / "tables" / "as-published" / "INFO_GTVcontours_HN_original.xlsx"
    )
    name_counts, patient_counts = (
        {"correct": 0, "none": 0, "wrong": 0},
        {"correct": 0, "review": 0, "wrong": 0},
    )
    for _, *cells in (row[:3] for sheet in workbook for row in list(sheet.values)[1:] if row[0]):
        labelled_names = [
            (name.strip(), region)
            for region, cell in zip(("GTVp", "GTVn"), cells)
            for name in (cell or "").split(",")
            if name.strip()
        ]
        for name, region in labelled_names:
            name_counts[{region: "correct", None: "none"}.get(infer_region(name), "wrong")] += 1
        expected = {
            r: [n for n, pair in enumerate(labelled_names) if pair[1] == r]
            for _, r in labelled_names
        }
        matches = match_names([name for name, _ in labelled_names])
        # With no GTVp, or an ambiguity, the patient is flagged for review; a missed node is not.
        needs_review = bool(matches.ambiguous) or "GTVp" not in matches.matched
        has_mismatch = any(
            expected.get(region) != indices for region, indices in matches.matched.items()
        )
        if has_mismatch or not (needs_review or matches.matched == expected):
            patient_counts["wrong"] += 1
        else:
            patient_counts["review" if needs_review else "correct"] += 1
    assert name_counts == {"correct": 386, "none": 32, "wrong": 12}
    assert patient_counts == {"correct": 267, "review": 30, "wrong": 1}
