"""Non-volume images, duplicates, phases, value mappings and unreadable headers in DICOM exports."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from pydicom import uid

import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.dicom.images import read_series
from radiomics_outcome.io.dicom.pet_overrides import PetOverrides
from radiomics_outcome.io.dicom.pixel_values import describe_lossy_compression
from radiomics_outcome.io.dicom.volume_selection import select_series
from radiomics_outcome.io.images.volumes import read_image
from radiomics_outcome.workflows.discovery.describe import describe_path
from radiomics_outcome.workflows.discovery.scan import scan_directory
from support import make_texture, read_rows

STORED = np.abs(make_texture((6, 10, 12))).astype(np.int16)
SAGITTAL = (0, 1, 0, 0, 0, -1)
REFORMATTED = ["DERIVED", "SECONDARY", "REFORMATTED"]


@pytest.fixture
def study_tags():
    return dicom.create_study_tags()


def build_non_volume_image(kind, study_tags, **tags):
    options = {
        "reference": {"orientation": SAGITTAL, "ImageType": REFORMATTED},
        "parallel reference": {"ImageType": REFORMATTED, "origin": (0, 0, 6)},
        "between slices": {"ImageType": REFORMATTED, "origin": (0, 0, 7.4)},
        "other pixel size": {"spacing": (3, 2, 2)},
        "localizer": {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
        "mip": {"ImageType": ["DERIVED", "SECONDARY", "MIP"]},
        "screen save": {"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]},
        "dose report": {"ImageType": ["DERIVED", "SECONDARY"], "ImageOrientationPatient": None},
        "colour": {},
    }[kind]
    (dataset,) = dicom.create_series(STORED[:1] + 500, study_tags, **options | tags)
    if kind == "colour":
        dataset.set_pixel_data(np.zeros((10, 12, 3), np.uint8), "RGB", 8)
    return dataset


@pytest.mark.parametrize("is_in_series", [True, False])
@pytest.mark.parametrize(
    "kind",
    [
        *("reference", "parallel reference", "between slices", "other pixel size", "localizer"),
        *("mip", "screen save", "dose report", "colour"),
    ],
)
def test_non_volume_image_is_omitted(tmp_path, study_tags, kind, is_in_series):
    slices = dicom.create_series(STORED, study_tags)
    tags = {"SeriesInstanceUID": slices[0].SeriesInstanceUID} if is_in_series else {}
    dicom.save_datasets(
        [*slices, build_non_volume_image(kind, study_tags, **tags)], tmp_path / "export"
    )
    image = read_image(tmp_path / "export", None, "CT")
    np.testing.assert_array_equal(image.voxels, STORED)
    assert ["without 1 non-volume image" in note for note in image.metadata.notes] == [
        True
    ] * is_in_series
    scan_directory(tmp_path / "export", tmp_path / "cohort.csv")
    assert read_rows(tmp_path / "cohort.csv")[0]["voxel_mm_CT"] == "1 x 1 x 3"


def test_mip_stack_is_read_only_by_name(tmp_path, study_tags):
    tags = {"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "CT_SOM5 MIP"], "SeriesNumber": 9}
    dicom.save_datasets(dicom.create_series(STORED + 1, study_tags, **tags), tmp_path, "mip")
    with pytest.raises(InputError, match=r"only projections.*#9"):
        read_image(tmp_path)
    dicom.save_datasets(dicom.create_series(STORED, study_tags), tmp_path)
    np.testing.assert_array_equal(read_image(tmp_path).voxels, STORED)
    assert "projection" in read_image(tmp_path, "9").metadata.notes[0]


def test_rotating_mip_does_not_compete(tmp_path, study_tags):
    views = dicom.create_pet_series(STORED, study_tags)
    for angle, view in enumerate(views):
        view.ImageOrientationPatient = np.round(
            [np.cos(angle), np.sin(angle), 0, 0, 0, -1], 5
        ).tolist()
    dicom.save_datasets(views + dicom.create_pet_series(STORED + 2500, study_tags), tmp_path)
    np.testing.assert_allclose(read_image(tmp_path).voxels, STORED / 2500 + 1, rtol=1e-5)


def test_mr_scout_does_not_compete(tmp_path, study_tags):
    scout = dicom.create_series(STORED + 1, study_tags, "MR", SeriesDescription="AAHead_Scout")
    dicom.save_datasets(scout + dicom.create_series(STORED, study_tags, "MR"), tmp_path)
    np.testing.assert_array_equal(read_image(tmp_path).voxels, STORED)


def test_directory_without_volume_is_refused(tmp_path, study_tags):
    with pytest.raises(InputError, match="only 1 non-volume image"):
        read_image(
            dicom.save_datasets([build_non_volume_image("screen save", study_tags)], tmp_path)
        )


@pytest.mark.parametrize("change", ["sender", "uid", "syntax"])
@pytest.mark.parametrize("copy_count", [1, 6])
def test_duplicate_slices_are_dropped(tmp_path, change, copy_count):
    slices = dicom.create_series(STORED)
    for duplicate in (duplicates := deepcopy(slices[-copy_count:])):
        duplicate.file_meta.SourceApplicationEntityTitle = "OTHER"
        if change == "uid":
            duplicate.SOPInstanceUID, duplicate.InstanceNumber = uid.generate_uid(), 99
        if change == "syntax":
            duplicate.compress(uid.RLELossless)
    image = read_image(dicom.save_datasets(slices + duplicates, tmp_path))
    np.testing.assert_array_equal(image.voxels, STORED)
    assert image.metadata.notes == ()


def test_duplicate_series_does_not_compete(tmp_path, study_tags):
    dicom.save_datasets(
        dicom.create_series(STORED, study_tags) + dicom.create_series(STORED, study_tags), tmp_path
    )
    np.testing.assert_array_equal(read_image(tmp_path).voxels, STORED)


def test_conflicting_duplicate_is_refused(tmp_path):
    slices = dicom.create_series(STORED)
    conflicting = deepcopy(slices[2])
    conflicting.PixelData = slices[3].PixelData
    with pytest.raises(InputError, match="one position with different pixel values"):
        read_image(dicom.save_datasets([*slices, conflicting], tmp_path))


def build_phases(study_tags, key, get_value, phase_count=3):
    series_uid, slices = uid.generate_uid(), []
    for phase in range(phase_count):
        planes = dicom.create_series(
            STORED + 100 * phase, study_tags, "MR", SeriesInstanceUID=series_uid
        )
        for index, plane in enumerate(planes):
            setattr(plane, key, get_value(phase, index))
        slices += planes
    return slices


@pytest.mark.parametrize(
    ("key", "get_value"),
    [
        ("EchoTime", lambda phase, index: 5 + 4 * phase),
        ("TemporalPositionIdentifier", lambda phase, index: phase + 1),
        ("AcquisitionNumber", lambda phase, index: phase + 9),
        ("DiffusionBValue", lambda phase, index: 500.0 * phase),
        ("TriggerTime", lambda phase, index: 400 * phase + index),
        ("AcquisitionTime", lambda phase, index: f"10{phase:02}{index:02}"),
        ("InstanceNumber", lambda phase, index: 3 * index + phase + 1),
    ],
)
def test_phase_must_be_chosen(tmp_path, study_tags, key, get_value):
    dicom.save_datasets(build_phases(study_tags, key, get_value), tmp_path)
    for path, choice in ((tmp_path, None), (tmp_path, "2"), (tmp_path / "IM0", None)):
        with pytest.raises(InputError, match=rf"#2\.1 .*{key}.*#2\.2 .*#2\.3 "):
            read_image(path, choice)
    for phase in range(3):
        image = read_image(tmp_path, f"2.{phase + 1}")
        np.testing.assert_array_equal(image.voxels, STORED + 100 * phase)
        assert f"volume {phase + 1} of 3" in image.metadata.notes[0]
    assert [line.split()[0] for line in describe_path(tmp_path)] == ["#2.1", "#2.2", "#2.3"]


def test_scan_sends_phases_to_review(tmp_path, study_tags):
    slices = build_phases(study_tags, "EchoTime", lambda phase, index: 5 + phase)
    structures = dicom.create_structure_set(
        slices, {"GTV": dicom.create_rectangles(slices[1:4], (2, 6), (2, 6))}
    )
    scan_directory(
        dicom.save_datasets([*slices, structures], tmp_path / "export"), tmp_path / "cohort.csv"
    )
    (row,) = read_rows(tmp_path / "cohort.csv")
    assert row["image:MR"] == ""
    assert "3 MR scans" in row["review"]


def test_incomplete_phase_has_gap(tmp_path, study_tags):
    slices = build_phases(study_tags, "TriggerTime", lambda phase, index: 400 * phase)
    del slices[8]
    dicom.save_datasets(slices, tmp_path)
    assert "lacks 1 slice" in read_image(tmp_path, "2.2").metadata.notes[1]
    np.testing.assert_array_equal(read_image(tmp_path, "2.3").voxels, STORED + 200)


def test_two_stacks_in_one_series_must_be_chosen(tmp_path, study_tags):
    axial = dicom.create_series(STORED, study_tags)
    tags = {"orientation": SAGITTAL, "SeriesInstanceUID": axial[0].SeriesInstanceUID}
    dicom.save_datasets(axial + dicom.create_series(STORED[:4], study_tags, **tags), tmp_path)
    with pytest.raises(InputError, match=r"#2\.1 .*axial.*#2\.2 .*sagittal"):
        read_image(tmp_path)
    np.testing.assert_array_equal(read_image(tmp_path, "2.2").voxels, STORED[:4])


def test_dynamic_pet_frame_is_corrected_to_series_start(tmp_path, study_tags):
    series_uid, slices = uid.generate_uid(), []
    for frame, start_time in enumerate(("114946.2", "115946.2", "120946.2")):
        slices += dicom.create_pet_series(
            np.full(STORED.shape, 2500 * (frame + 1)),
            study_tags,
            SeriesInstanceUID=series_uid,
            AcquisitionTime=start_time,
            ActualFrameDuration=600_000,
            FrameReferenceTime=600_000 * frame + 298_421,
        )
    dicom.save_datasets(slices, tmp_path)
    for frame in (1, 2, 3):
        np.testing.assert_allclose(read_image(tmp_path, f"3.{frame}").voxels, frame, rtol=1e-4)


def test_enhanced_pet_frames_use_own_slope_and_supplied_weight(tmp_path, study_tags):
    template = dicom.create_pet_series(STORED[:1], study_tags, PatientWeight=None, Units=None)[0]
    for key in ("ImagePositionPatient", "RescaleSlope", "RescaleIntercept", "DecayCorrection"):
        delattr(template, key)
    template.SOPClassUID = uid.EnhancedPETImageStorage
    template.DecayCorrected = template.AttenuationCorrected = "YES"
    template.DecayCorrectionDateTime = f"{dicom.STUDY_DATE}114946.2"
    template.set_pixel_data(np.concatenate([STORED, STORED + 100]), "MONOCHROME2", 16)
    template.PerFrameFunctionalGroupsSequence = [
        dicom.create_item(
            FrameContentSequence=[dicom.create_item(TemporalPositionIndex=time_index)],
            PlanePositionSequence=[dicom.create_item(ImagePositionPatient=[0, 0, 3 * k])],
            PixelValueTransformationSequence=[
                dicom.create_item(RescaleSlope=k + 1, RescaleIntercept=0)
            ],
            RealWorldValueMappingSequence=[build_mapping(k + 1, unit="Bq/ml")],
        )
        for time_index in (1, 2)
        for k in range(6)
    ]
    series = select_series(dicom.save_datasets([template], tmp_path), "3.2", "PET")
    with pytest.raises(InputError, match="weight"):
        read_series(series)
    expected = (STORED + 100) * np.arange(1, 7)[:, None, None] / 1250
    np.testing.assert_allclose(read_series(series, PetOverrides(140)).voxels, expected, rtol=1e-5)


def build_mapping(slope, intercept=0, first=0, last=30000, unit="um2/s"):
    mapping = dicom.create_item(
        RealWorldValueSlope=slope,
        RealWorldValueIntercept=intercept,
        MeasurementUnitsCodeSequence=[
            dicom.create_item(CodeValue=unit, CodingSchemeDesignator="UCUM")
        ],
    )
    mapping.add_new("RealWorldValueFirstValueMapped", "US", first)
    mapping.add_new("RealWorldValueLastValueMapped", "US", last)
    return mapping


def read_mapped(directory, mappings, modality="MR", slope=None):
    tags = {"RescaleSlope": slope, "RescaleIntercept": None if slope is None else 0}
    slices = dicom.create_series(
        STORED, None, modality, RealWorldValueMappingSequence=mappings, **tags
    )
    return read_image(dicom.save_datasets(slices, directory))


@pytest.mark.parametrize("slope", [None, 1, 2.5])
def test_mapping_is_applied_once_to_stored_values(tmp_path, slope):
    image = read_mapped(tmp_path, [build_mapping(2.5, -3)], slope=slope)
    np.testing.assert_array_equal(image.voxels, STORED * 2.5 - 3)
    assert "um2/s" in image.metadata.conversion


def test_piecewise_mapping_with_lookup_table(tmp_path):
    table = build_mapping(None, None, first=1, last=40)
    table.RealWorldValueLUTData = [float(value**2) for value in range(1, 41)]
    image = read_mapped(tmp_path, [table, build_mapping(2, first=41)])
    expected = np.select([STORED == 0, STORED <= 40], [np.nan, STORED**2.0], STORED * 2)
    np.testing.assert_array_equal(image.voxels, expected)


def test_conflicting_mappings_are_refused(tmp_path):
    with pytest.raises(InputError, match="2 conflicting mappings"):
        read_mapped(tmp_path, [build_mapping(1), build_mapping(2)])


def test_spectral_ct_takes_unit_of_mapping(tmp_path):
    image = read_mapped(tmp_path, [build_mapping(0.5, unit="mg/ml")], "CT", slope=1)
    assert image.unit == "mg/ml"
    np.testing.assert_array_equal(image.voxels, STORED / 2)


def test_lossy_flag_in_any_slice_is_noted(tmp_path):
    slices = dicom.create_series(STORED)
    slices[4].LossyImageCompression = "01"
    assert "lossy" in read_image(dicom.save_datasets(slices, tmp_path)).metadata.notes[0]


@pytest.mark.parametrize(
    ("syntax", "flag", "wavelet", "expected_start"),
    [
        (uid.JPEGExtended12Bit, None, 1, "was"),
        (uid.JPEGBaseline8Bit, "00", 1, "was"),
        (uid.JPEGLSNearLossless, None, 1, "was"),
        (uid.JPEG2000, "00", 0, "was"),
        (uid.JPEG2000, None, 1, "may"),
        (uid.JPEG2000, "00", 1, ""),
        (uid.JPEG2000Lossless, None, 1, ""),
    ],
)
def test_lossy_transfer_syntax_is_noted(syntax, flag, wavelet, expected_start):
    (plane,) = dicom.create_series(STORED[:1], LossyImageCompression=flag)
    plane.file_meta.TransferSyntaxUID = syntax
    plane.PixelData = bytes.fromhex("ff4fff51 ff52 000c 00 00000100 05 04 04 00") + bytes([wavelet])
    assert describe_lossy_compression(plane)[:3] == expected_start


@pytest.mark.parametrize(
    ("key", "value"),
    [("PixelSpacing", ["0.75", "0.75"]), ("SliceThickness", "0.75"), ("RescaleSlope", "0.75")],
)
def test_decimal_comma_is_named(tmp_path, key, value):
    for file in dicom.save_datasets(
        dicom.create_series(STORED, **{key: value}), tmp_path
    ).iterdir():
        file.write_bytes(file.read_bytes().replace(b"0.75", b"0,75"))
    with pytest.raises(InputError, match=rf"{key} '0,75.*' has a decimal comma") as error:
        read_image(tmp_path)
    assert ("6 unreadable files" in str(error.value)) == (key != "RescaleSlope")


def test_unreadable_series_is_not_replaced_by_another(tmp_path, study_tags):
    for file in dicom.save_datasets(
        dicom.create_series(STORED, study_tags, SliceThickness="0.75"), tmp_path
    ).iterdir():
        file.write_bytes(file.read_bytes().replace(b"0.75", b"0,75"))
    dicom.save_datasets(dicom.create_series(STORED, study_tags, SeriesNumber=7), tmp_path, "other")
    with pytest.raises(InputError, match="several series"):
        read_image(tmp_path)


@pytest.mark.parametrize("byte_count", [140, 400, 900])
def test_truncated_headers_are_named(tmp_path, byte_count):
    for file in dicom.save_datasets(dicom.create_series(STORED), tmp_path).iterdir():
        file.write_bytes(file.read_bytes()[:byte_count])
    with pytest.raises(InputError, match=r"6 unreadable files.*cut short"):
        read_image(tmp_path)


def test_truncated_last_slice_is_noted(tmp_path):
    slices = dicom.create_series(STORED)
    file = Path(dicom.save_datasets(slices[-1:], tmp_path, "last"), "last0")
    file.write_bytes(file.read_bytes()[:400])
    image = read_image(dicom.save_datasets(slices[:-1], tmp_path))
    assert "1 DICOM file with an unreadable header" in image.metadata.notes[0]


def test_offset_phases_are_not_interleaved(tmp_path, study_tags):
    slices = build_phases(study_tags, "AcquisitionNumber", lambda phase, index: phase + 1, 2)
    for plane in slices[6:]:
        plane.ImagePositionPatient[2] += 1.3
    with pytest.raises(InputError, match=r"#2\.1 .*#2\.2 "):
        read_image(dicom.save_datasets(slices, tmp_path))
    np.testing.assert_array_equal(read_image(tmp_path, "2.2").voxels, STORED + 100)


def test_consecutive_acquisitions_form_one_volume(tmp_path, study_tags):
    slices = build_phases(study_tags, "AcquisitionNumber", lambda phase, index: phase + 1, 2)
    for plane in slices[6:]:
        plane.ImagePositionPatient[2] += 15
    image = read_image(dicom.save_datasets(slices, tmp_path))
    np.testing.assert_array_equal(image.voxels, np.concatenate([STORED, STORED[1:] + 100]))
    assert "1 repeated slice" in image.metadata.notes[0]


def test_interleaved_acquisition_with_gap_is_one_volume(tmp_path):
    slices = dicom.create_series(np.concatenate([STORED, STORED]), modality="MR")
    for index, plane in enumerate(slices):
        plane.AcquisitionNumber = index % 2 + 1
    image = read_image(dicom.save_datasets(slices[:9] + slices[10:], tmp_path))
    assert len(image.voxels) == 12
