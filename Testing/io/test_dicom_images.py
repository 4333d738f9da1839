"""Reading of DICOM image series: geometry, transfer syntaxes and invalid input."""

import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

import simulated_dicom as dicom
from radiomics_outcome.core import limits
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.itk import to_itk
from radiomics_outcome.io.images.volumes import read_image
from support import make_ball, make_texture, measure_features

STORED = make_texture((9, 14, 18)).astype(np.int16)
COS, SIN = np.cos(np.pi / 6), np.sin(np.pi / 6)
ORIENTATIONS = {
    "axial": dicom.AXIAL,
    "feet first": (-1, 0, 0, 0, 1, 0),
    "sagittal": (0, 1, 0, 0, 0, -1),
    "rotated by 30 degrees": (1, 0, 0, 0, COS, SIN),
}


def assert_matches_itk(image, directory):
    expected = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(directory)))
    actual = to_itk(image.voxels, image.grid)
    np.testing.assert_array_equal(image.voxels, sitk.GetArrayFromImage(expected))
    for getter in ("GetOrigin", "GetSpacing", "GetDirection"):
        np.testing.assert_allclose(
            getattr(actual, getter)(), getattr(expected, getter)(), atol=1e-5
        )


@pytest.mark.parametrize("orientation", ORIENTATIONS.values(), ids=ORIENTATIONS)
def test_series_matches_itk(tmp_path, orientation):
    slices = dicom.create_series(
        STORED,
        spacing=(2.5, 0.7, 0.9),
        origin=(5, -7, 9),
        orientation=orientation,
        RescaleIntercept=-1024,
    )
    image = read_image(dicom.save_datasets(slices, tmp_path))
    np.testing.assert_array_equal(image.voxels, STORED - 1024)
    assert (image.unit, image.voxels.dtype) == ("HU", np.int16)
    assert_matches_itk(image, tmp_path)


def test_ibsi_phantom_matches_itk_and_nifti(data):
    directory = data / "ibsi1" / "ct_radiomics_phantom"
    image = read_image(directory / "dicom" / "image")
    assert_matches_itk(image, directory / "dicom" / "image")
    nifti = read_image(directory / "nifti" / "image" / "phantom.nii.gz")
    np.testing.assert_array_equal(image.canonical.voxels, nifti.canonical.voxels)


def test_rotated_grid_keeps_volume(tmp_path):
    ball_mask = make_ball((21, 41, 41), 15, spacing=(2, 1, 1))
    orientation = ORIENTATIONS["rotated by 30 degrees"]
    image = read_image(
        dicom.save_datasets(
            dicom.create_series(ball_mask * 100, spacing=(2, 1, 1), orientation=orientation),
            tmp_path,
        )
    )
    volume = measure_features(image.voxels, image.voxels > 0, grid=image.grid)[
        "original_shape_VoxelVolume"
    ]
    assert volume == pytest.approx(2 * ball_mask.sum(), rel=1e-5)


@pytest.mark.parametrize(
    "stored", [STORED, (STORED + 40000.0).astype(np.uint16)], ids=["signed", "unsigned"]
)
@pytest.mark.parametrize("codec", ["RLE", "JPEG", "JPEG2000", "deflated"])
def test_compressed_series_keeps_values(tmp_path, codec, stored):
    slices = dicom.create_series(stored, RescaleSlope=0.5, RescaleIntercept=-1000)
    for plane in slices:
        if codec == "RLE":
            plane.compress(uid.RLELossless)
        elif codec == "deflated":
            plane.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
        else:
            itk_image = sitk.GetImageFromArray(plane.pixel_array)
            sitk.WriteImage(itk_image, tmp_path / "a.dcm", useCompression=True, compressor=codec)
            encoded = pydicom.dcmread(tmp_path / "a.dcm")
            assert encoded.file_meta.TransferSyntaxUID.is_compressed
            plane["PixelData"] = encoded["PixelData"]
            plane.file_meta.TransferSyntaxUID = encoded.file_meta.TransferSyntaxUID
    image = read_image(dicom.save_datasets(slices, tmp_path / "肺" / "Sättiger"))
    np.testing.assert_array_equal(image.voxels, stored * 0.5 - 1000)


def test_jpeg_ls_is_decoded(tmp_path):
    pytest.importorskip("jpeg_ls")
    for plane in (slices := dicom.create_series(STORED)):
        plane.compress(uid.JPEGLSLossless)
    np.testing.assert_array_equal(read_image(dicom.save_datasets(slices, tmp_path)).voxels, STORED)


def test_lossy_compression_is_flagged(tmp_path):
    image = read_image(
        dicom.save_datasets(dicom.create_series(STORED, LossyImageCompression="01"), tmp_path)
    )
    assert "lossy" in image.metadata.notes[0]


def test_enhanced_file_uses_per_frame_attributes(tmp_path):
    slices, order = dicom.create_series(STORED), [4, 2, 0, 1, 3, 8, 7, 6, 5]
    enhanced = dicom.create_instance("CT", dicom.create_study_tags())
    enhanced.SOPClassUID = uid.EnhancedCTImageStorage
    enhanced.set_pixel_data(STORED[order], "MONOCHROME2", 16)
    enhanced.SharedFunctionalGroupsSequence = [
        dicom.create_item(
            PixelMeasuresSequence=[dicom.create_item(PixelSpacing=[0.7, 0.9], SliceThickness=5)],
            PlaneOrientationSequence=[dicom.create_item(ImageOrientationPatient=list(dicom.AXIAL))],
        )
    ]
    enhanced.PerFrameFunctionalGroupsSequence = [
        dicom.create_item(
            PlanePositionSequence=[
                dicom.create_item(ImagePositionPatient=slices[k].ImagePositionPatient)
            ],
            PixelValueTransformationSequence=[
                dicom.create_item(RescaleSlope=1, RescaleIntercept=k)
            ],
        )
        for k in order
    ]
    image = read_image(dicom.save_datasets([enhanced], tmp_path) / "IM0")
    np.testing.assert_array_equal(image.voxels, STORED + np.arange(9)[:, None, None])
    np.testing.assert_allclose(image.grid.spacing, [3, 0.7, 0.9])


def test_files_without_preamble_are_read(tmp_path):
    for plane in dicom.create_series(STORED):
        del plane.file_meta
        plane.save_as(
            tmp_path / f"{plane.InstanceNumber}.dcm", implicit_vr=True, little_endian=True
        )
    np.testing.assert_array_equal(read_image(tmp_path).voxels, STORED)


def test_file_path_selects_its_series(tmp_path):
    dicom.save_datasets(dicom.create_series(STORED), tmp_path)
    dicom.save_datasets(dicom.create_series(STORED + 1), tmp_path, "other")
    np.testing.assert_array_equal(read_image(tmp_path / "other3").voxels, STORED + 1)


def test_series_ignores_duplicates_scouts_and_other_files(tmp_path):
    slices = dicom.create_series(STORED)
    scout = dicom.create_series(
        STORED[:1],
        orientation=ORIENTATIONS["sagittal"],
        ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"],
    )
    scout[0].SeriesInstanceUID = slices[0].SeriesInstanceUID
    dicom.save_datasets(slices[:4] + scout, tmp_path / "a")
    dicom.save_datasets(slices[4:], tmp_path / "b")
    shutil.copy(tmp_path / "b" / "IM1", tmp_path / "b" / "IM1 (copy)")
    (tmp_path / "a" / "readme.txt").write_text("Exported on Friday")
    np.testing.assert_array_equal(read_image(tmp_path).voxels, STORED)


def test_rounded_positions_are_regular(tmp_path):
    for plane in (slices := dicom.create_series(STORED, spacing=(3.27, 1, 1))):
        plane.ImagePositionPatient[2] = round(float(plane.ImagePositionPatient[2]), 1)
    assert read_image(dicom.save_datasets(slices, tmp_path)).grid.spacing[0] == pytest.approx(
        3.27, abs=0.01
    )


def shift_slice(slices, index, offset):
    slices[index].ImagePositionPatient = list(np.add(slices[index].ImagePositionPatient, offset))
    return slices


def update_slice(slices, index, **tags):
    slices[index].update(dicom.create_item(**tags))
    return slices


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda s: shift_slice(s, 4, (0, 0, 3)), "several slices at one position"),
        (lambda s: shift_slice(s, 4, (1, 0, 0)), "shifted in plane"),
        (lambda s: update_slice(s, 3, PixelSpacing=""), "no valid ImagePositionPatient"),
        (lambda s: update_slice(s, 3, RescaleSlope=0), "no usable rescale slope"),
    ],
)
def test_invalid_series_is_refused(tmp_path, corrupt, message):
    with pytest.raises(InputError, match=message):
        read_image(dicom.save_datasets(corrupt(dicom.create_series(STORED)), tmp_path))


@pytest.mark.parametrize("is_compressed", [False, True])
def test_truncated_slice_is_refused(tmp_path, is_compressed):
    for plane in (slices := dicom.create_series(STORED))[: 9 * is_compressed]:
        plane.compress(uid.RLELossless)
    truncated_file = dicom.save_datasets(slices, tmp_path) / "IM4"
    truncated_file.write_bytes(truncated_file.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        read_image(tmp_path)


def test_changed_files_invalidate_cache(tmp_path):
    incomplete = [s for s in dicom.create_series(STORED) if s.InstanceNumber != 5]
    assert (
        "lacks 1 slice" in read_image(dicom.save_datasets(incomplete, tmp_path)).metadata.notes[0]
    )
    assert (
        read_image(dicom.save_datasets(dicom.create_series(STORED), tmp_path)).metadata.notes == ()
    )


def test_series_selection_by_role_and_number(tmp_path):
    study_tags = dicom.create_study_tags()
    dicom.save_datasets(dicom.create_series(STORED, study_tags), tmp_path, "a")
    dicom.save_datasets(dicom.create_pet_series(STORED, study_tags), tmp_path, "b")
    dicom.save_datasets(
        dicom.create_pet_series(STORED, study_tags, CorrectedImage=["DECY"]), tmp_path, "c"
    )
    assert [read_image(tmp_path, None, role).unit for role in ("CT", "PET")] == ["HU", "SUV"]
    with pytest.raises(InputError, match="no MR series, only CT, PET"):
        read_image(tmp_path, None, "MR")
    dicom.save_datasets(dicom.create_series(STORED[:5], study_tags, SeriesNumber=7), tmp_path, "d")
    with pytest.raises(InputError, match=r"#2 \(CT, 9 slices\), #7 \(CT, 5 slices\)"):
        read_image(tmp_path, None, "CT")
    assert len(read_image(tmp_path, "7", "CT").voxels) == 5


def test_multiple_patients_are_refused(tmp_path):
    dicom.save_datasets(dicom.create_series(STORED, dicom.create_study_tags("1")), tmp_path, "a")
    dicom.save_datasets(
        dicom.create_pet_series(STORED, dicom.create_study_tags("2")), tmp_path, "b"
    )
    with pytest.raises(InputError, match="several patients"):
        read_image(tmp_path, None, "CT")


def test_oversized_series_is_refused(tmp_path):
    for plane in (slices := dicom.create_series(STORED)):
        plane.Rows = plane.Columns = 20000
    with pytest.raises(InputError, match=f"limit of {limits.MAX_IMAGE_VOXELS:,}"):
        read_image(dicom.save_datasets(slices, tmp_path))


@pytest.mark.parametrize("key", ["RescaleSlope", "RescaleIntercept"])
def test_rescale_is_required_for_ct_only(tmp_path, key):
    for modality in ("CT", "MR"):
        slices = dicom.create_series(np.full((3, 4, 4), 1064), modality=modality)
        delattr(slices[1], key)
        dicom.save_datasets(slices, tmp_path / modality)
    assert (read_image(tmp_path / "MR").voxels == 1064).all()
    with pytest.raises(InputError, match=f"has no {key}"):
        read_image(tmp_path / "CT")
