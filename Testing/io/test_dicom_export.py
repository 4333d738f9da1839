"""Regions as SEG and RTSTRUCT, read back by this package, dcmqi, rt-utils and dciodvfy."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from matplotlib.path import Path as Polygon

import radiomics_outcome as ro
import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.settings import ProtocolSettings
from radiomics_outcome.imaging.regions import paste_into_box
from radiomics_outcome.imaging.tracing import trace_polygons
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.images.regions import read_region
from radiomics_outcome.io.images.structure_sets import ReferenceImages
from radiomics_outcome.io.images.volumes import read_image
from radiomics_outcome.workflows.dicom_export import export_case_files
from simulated_export import (
    SHAPE,
    create_case,
    create_ct,
    create_masks,
    list_validation_errors,
    read_with_dcmqi,
)

FORMATS = ("seg", "rtstruct")
MASKS = create_masks()
OBLIQUE = (0.8, 0.6, 0, -0.48, 0.64, 0.6)
GEOMETRIES = {
    "axial": {"spacing": (3, 0.7, 0.9), "origin": (-120.3, 88.1, -400)},
    "descending": {"step": (0, 0, -2.5)},
    "oblique": {"orientation": OBLIQUE, "origin": (-20, 13, 7), "spacing": (2, 0.8, 0.8)},
    "sagittal": {"orientation": (0, 1, 0, 0, 0, -1), "step": (2, 0, 0)},
}


def read_mask(path, name, series_directory):
    grid, settings = read_image(series_directory).grid, ProtocolSettings.model_validate({})
    references = ReferenceImages([series_directory])
    region = read_region(f"{path}#{name}", path.parent, settings, name, references)
    aligned = region.resample_to_grid(grid)
    return paste_into_box(aligned.mask, aligned.start, np.zeros(3, int), np.array(grid.shape))


def export_masks(slices, masks, dicom_format, tmp_path):
    directory = dicom.save_datasets(slices, tmp_path / "ct")
    path = tmp_path / "out" / "regions.dcm"
    export = export_case_files(create_case(directory, masks), dicom_format, path)
    return path, directory, export["warnings"]


def read_with_sitk(directory):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(directory)))


def read_source_values(path, slices):
    """Return the stored pixels under the first segment, found by SOP Instance UID alone."""
    seg, slices_by_uid = pydicom.dcmread(path), {plane.SOPInstanceUID: plane for plane in slices}
    values = []
    for group, frame in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        reference = group.DerivationImageSequence[0].SourceImageSequence[0]
        plane = slices_by_uid[reference.ReferencedSOPInstanceUID]
        assert group.PlanePositionSequence[0].ImagePositionPatient == plane.ImagePositionPatient
        values += (plane.pixel_array[frame > 0] - 1024).tolist()
    return values


@pytest.mark.parametrize("density", [0.3, 0.6, 0.9])
def test_polygons_enclose_exactly_the_mask(density):
    mask = np.random.default_rng(2).random((25, 31)) < density
    centres = np.argwhere(np.ones_like(mask))
    counts = sum(Polygon(polygon).contains_points(centres) for polygon in trace_polygons(mask))
    np.testing.assert_array_equal(counts.reshape(mask.shape), mask)


@pytest.mark.parametrize("dicom_format", FORMATS)
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_round_trip(geometry, dicom_format, tmp_path):
    slices = create_ct(**GEOMETRIES[geometry])
    path, directory, warnings = export_masks(slices, MASKS, dicom_format, tmp_path)
    assert warnings == []
    for name, expected in MASKS.items():
        np.testing.assert_array_equal(read_mask(path, name, directory), expected)


@pytest.mark.parametrize("geometry", ["axial", "descending", "oblique"])
def test_dcmqi_restores_every_voxel(geometry, tmp_path):
    path, directory, _ = export_masks(create_ct(**GEOMETRIES[geometry]), MASKS, "seg", tmp_path)
    actual = read_with_dcmqi(path, read_with_sitk(directory))
    np.testing.assert_array_equal(actual, list(MASKS.values()))


def test_seg_of_distant_slices_keeps_series_spacing(tmp_path):
    mask, slices = np.zeros(SHAPE, bool), create_ct(SliceThickness=None)
    mask[1, 3:6, 3:6] = mask[7, 20:25, 20:25] = True
    path, directory, _ = export_masks(slices, {"GTVn": mask}, "seg", tmp_path)
    measures = pydicom.dcmread(path).SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    assert (measures.SliceThickness, measures.SpacingBetweenSlices) == (3, 3)
    np.testing.assert_array_equal(read_with_dcmqi(path, read_with_sitk(directory)), [mask])


# rt-utils swaps the two pixel spacings, so these series have square pixels.
@pytest.mark.parametrize("geometry", ["descending", "oblique", "sagittal"])
def test_rt_utils_restores_every_voxel(geometry, tmp_path):
    pytest.importorskip("cv2", reason="rt-utils needs OpenCV")
    rt_utils = pytest.importorskip("rt_utils")
    path, directory, _ = export_masks(
        create_ct(**GEOMETRIES[geometry]), MASKS, "rtstruct", tmp_path
    )
    rtstruct = rt_utils.RTStructBuilder.create_from(str(directory), str(path))
    for name, expected in MASKS.items():
        actual = rtstruct.get_roi_mask_by_name(name).transpose(2, 0, 1)
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("dicom_format", FORMATS)
def test_dciodvfy_finds_no_error(dicom_format, tmp_path):
    path, _, _ = export_masks(create_ct(**GEOMETRIES["oblique"]), MASKS, dicom_format, tmp_path)
    assert list_validation_errors(path) == []


@pytest.mark.parametrize("dicom_format", FORMATS)
@pytest.mark.parametrize("row_shift", [0.37, 0.5, -0.5])
def test_tilted_series_keeps_acquired_pixels(row_shift, dicom_format, tmp_path):
    slices = create_ct(step=(0, row_shift, 3))
    image = read_image(dicom.save_datasets(slices, tmp_path / "ct"))
    mask = np.zeros(image.grid.shape, bool)
    mask[:, :32] = MASKS["GTVp"]
    path, directory, _ = export_masks(slices, {"GTVp": mask}, dicom_format, tmp_path)
    np.testing.assert_array_equal(read_mask(path, "GTVp", directory), mask)
    if dicom_format == "seg":
        assert sorted(read_source_values(path, slices)) == sorted(image.voxels[mask].tolist())


@pytest.mark.parametrize("dicom_format", FORMATS)
def test_mixed_spacing_uses_acquired_slices(dicom_format, tmp_path):
    slices = create_ct(spacing=(1, 1, 1))
    for plane, height in zip(slices, [0, 1, 2, 3, 4, 6, 9, 12, 15, 18]):
        plane.ImagePositionPatient, plane.SliceThickness = [0, 0, height], 1 if height < 5 else 3
    mask = np.zeros(read_image(dicom.save_datasets(slices, tmp_path / "ct")).grid.shape, bool)
    mask[2:11, 5:9, 5:9] = True
    path, directory, warnings = export_masks(slices, {"GTVp": mask}, dicom_format, tmp_path)
    assert warnings == []
    np.testing.assert_array_equal(read_mask(path, "GTVp", directory), mask)
    mask[11, 5:9, 5:9] = True
    _, _, (warning,) = export_masks(slices, {"GTVp": mask}, dicom_format, tmp_path)
    assert "changes 16 voxels" in warning


@pytest.mark.parametrize("dicom_format", FORMATS)
def test_gap_is_refused_only_inside_region(dicom_format, tmp_path):
    slices = create_ct()
    del slices[5]
    path, directory, _ = export_masks(slices, {"GTVn": MASKS["GTVn"]}, dicom_format, tmp_path)
    np.testing.assert_array_equal(read_mask(path, "GTVn", directory), MASKS["GTVn"])
    with pytest.raises(InputError, match="lacks slices inside GTVp"):
        export_masks(slices, MASKS, dicom_format, tmp_path)


@pytest.mark.parametrize("dicom_format", FORMATS)
def test_enhanced_series_is_referenced_by_frame(dicom_format, tmp_path):
    enhanced = dicom.create_instance("CT", dicom.create_study_tags())
    enhanced.SOPClassUID = pydicom.uid.EnhancedCTImageStorage
    enhanced.set_pixel_data(np.zeros(SHAPE, np.int16), "MONOCHROME2", 16)
    enhanced.SharedFunctionalGroupsSequence = [
        dicom.create_item(
            PixelMeasuresSequence=[dicom.create_item(PixelSpacing=[1, 1], SliceThickness=3)],
            PlaneOrientationSequence=[dicom.create_item(ImageOrientationPatient=list(dicom.AXIAL))],
            PixelValueTransformationSequence=[
                dicom.create_item(RescaleSlope=1, RescaleIntercept=0)
            ],
        )
    ]
    enhanced.PerFrameFunctionalGroupsSequence = [
        dicom.create_item(PlanePositionSequence=[dicom.create_item(ImagePositionPatient=[0, 0, z])])
        for z in range(27, -1, -3)
    ]
    path, directory, _ = export_masks([enhanced], {"GTVp": MASKS["GTVp"]}, dicom_format, tmp_path)
    np.testing.assert_array_equal(read_mask(path, "GTVp", directory), MASKS["GTVp"])
    elements = pydicom.dcmread(path).iterall()
    frames = [element.value for element in elements if element.keyword == "ReferencedFrameNumber"]
    assert set(frames) == {4, 5, 6, 7, 8}


@pytest.mark.parametrize("dicom_format", FORMATS)
@pytest.mark.parametrize(
    ("charset", "name", "region_name"),
    [
        ("ISO_IR 192", "Müller^Zoë", "Läsion"),
        ("ISO_IR 100", "Müller^Zoë", "肿瘤"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎", "GTVp"),
    ],
)
def test_identity_is_copied(charset, name, region_name, dicom_format, tmp_path):
    slices = create_ct(SpecificCharacterSet=charset, PatientName=name, PatientSex="U")
    for plane in slices:
        plane.StudyDescription = name
        del plane.SliceThickness
    path, _, _ = export_masks(slices, {region_name: MASKS["GTVp"]}, dicom_format, tmp_path)
    instance = pydicom.dcmread(path)
    for keyword in dicom.create_study_tags().keys() - {"InstitutionName"} | {"PatientSex"}:
        assert instance[keyword].value == slices[0][keyword].value
    assert instance.StudyDescription == name
    values = {str(element.value) for element in instance.iterall() if element.VR != "SQ"}
    expected_uids = {plane.SOPInstanceUID for plane in slices} | {slices[0].SeriesInstanceUID}
    assert expected_uids | {region_name} <= values
    assert instance.SeriesInstanceUID != slices[0].SeriesInstanceUID


def test_registered_series_keeps_its_own_coordinates(tmp_path):
    baseline = dicom.save_datasets(create_ct(), tmp_path / "baseline")
    follow_up = dicom.save_datasets(create_ct(origin=(0, 0, 100)), tmp_path / "week2")
    case = ro.load_case(
        {"CT": baseline, "CT_week2": follow_up},
        create_case(baseline, {"GTVp": MASKS["GTVp"]}).regions,
        registrations={"week2": sitk.TranslationTransform(3, (2, 0, 100))},
    )
    with pytest.warns(UserWarning, match="(?s)patient's name.*coordinates of the original series"):
        ro.export_dicom(case, tmp_path / "a.dcm", "rtstruct", series="CT_week2")
    expected = np.roll(MASKS["GTVp"], 2, axis=2)
    np.testing.assert_array_equal(read_mask(tmp_path / "a.dcm", "GTVp", follow_up), expected)


def test_ibsi_phantom_through_command_line(data, run, tmp_path):
    root = data / "ibsi1" / "ct_radiomics_phantom"
    (mask_path,), directory = (root / "nifti" / "mask").iterdir(), root / "dicom" / "image"
    options = "--image", f"CT={directory}", "--region", f"GTVp={mask_path}", "--format", "seg"
    assert "carries the patient's name" in run("export", *options, "--out", "a.dcm")
    mask = sitk.ReadImage(mask_path)
    (actual,) = read_with_dcmqi(tmp_path / "a.dcm", mask)
    np.testing.assert_array_equal(actual, sitk.GetArrayFromImage(mask) > 0)


def test_invalid_input_writes_nothing(tmp_path):
    directory = dicom.save_datasets(create_ct(), tmp_path / "ct")
    case, path = create_case(directory, MASKS), tmp_path / "out" / "a.dcm"
    sitk.WriteImage(read_with_sitk(directory), tmp_path / "ct.nrrd")
    other_slices = create_ct()
    contours = {"GTVp": dicom.create_rectangles(other_slices[2:5], (4, 9), (4, 9))}
    other_directory = dicom.save_datasets(other_slices, tmp_path / "other")
    dicom.save_datasets([dicom.create_structure_set(other_slices, contours)], other_directory, "RS")
    no_frame = dicom.save_datasets(create_ct(FrameOfReferenceUID=None), tmp_path / "no-frame")
    for image, regions, message in [
        (tmp_path / "ct.nrrd", case.regions, "CT image did not come from DICOM"),
        (read_with_sitk(directory), case.regions, "CT image did not come from DICOM"),
        (no_frame, case.regions, "has no FrameOfReferenceUID"),
        (directory, {"GTVp": other_directory / "RS0"}, "another frame of reference"),
        (directory, {"GTVn": None}, "no region to export"),
        (directory, {"a\\b": case.regions["GTVp"]}, "cannot name a DICOM structure"),
    ]:
        with pytest.raises(InputError, match=message):
            ro.export_dicom(ro.load_case({"CT": image}, regions), path)
    for options, message in [
        ({"format": "rtss"}, "no DICOM format 'rtss'"),
        ({"series": "PET"}, "image named 'PET'"),
        ({"model": "brock"}, "holds only regions"),
    ]:
        with pytest.raises(InputError, match=message):
            ro.export_dicom(case, path, **options)
    assert not path.parent.exists()


def test_only_an_earlier_export_is_replaced(tmp_path):
    slices = create_ct()
    path, directory, _ = export_masks(slices, MASKS, "rtstruct", tmp_path)
    case = create_case(directory, MASKS)
    export_case_files(case, "seg", path)
    assert pydicom.dcmread(path).Modality == "SEG"
    with pytest.raises(InputError, match="also an input"):
        export_case_files(CaseFiles("a", case.images, {"GTVp": f"{path}#GTVp"}), "seg", path)
    slices[0].save_as(path, enforce_file_format=True)
    with pytest.raises(InputError, match="is a DICOM file and would be lost"):
        export_case_files(case, "seg", path)
