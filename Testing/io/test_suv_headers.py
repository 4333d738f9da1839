"""Expected values are calculated from 70 kg and 350 MBq: 2,500 Bq/ml is 0.5 before decay."""

from copy import deepcopy

import numpy as np
import pytest
from pydicom import uid

import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.artifacts.digests import compute_case_digest
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.dicom.pet_overrides import PetOverrides
from radiomics_outcome.io.images.volumes import read_image

STORED = np.full((3, 4, 4), 2500)
DECAY_RATE = np.log(2) / dicom.HALF_LIFE
NO_DATES = dict.fromkeys(("StudyDate", "SeriesDate", "AcquisitionDate"), "")
DATE = dicom.STUDY_DATE


def compute_suv(seconds_after_injection):
    return 0.5 * np.exp(DECAY_RATE * seconds_after_injection)


def make_frame_tags(start, duration, has_factor=False):
    """Tags of a frame that begins `start` seconds after the decay correction time."""
    mean_activity = np.exp(-DECAY_RATE * np.linspace(start, start + duration, 100_001)).mean()
    tags = {
        "ActualFrameDuration": duration * 1000,
        "FrameReferenceTime": round(-np.log(mean_activity) / DECAY_RATE * 1000, 3),
    }
    return tags | ({"DecayFactor": round(1 / mean_activity, 6)} if has_factor else {})


def make_times(series, acquisition, injection="100000"):
    tracer = {"RadiopharmaceuticalStartTime": injection}
    return {"SeriesTime": series, "AcquisitionTime": acquisition, "tracer": tracer}


def read_pet(directory, slices, overrides=PetOverrides()):  # noqa: B008
    return read_image(dicom.save_datasets(slices, directory), overrides=overrides)


TIMINGS = {
    "late window": (make_times("100000", "110000") | make_frame_tags(3600, 1200), 0),
    "window after 90 min": (make_times("100000", "113000") | make_frame_tags(5400, 1200), 0),
    "injection 14 s after the start": (
        make_times("100000", "105000", "100014") | make_frame_tags(3000, 1200),
        -14,
    ),
    "first frame before the injection": (make_times("100000", "100000", "100030"), -30),
    "late window, series time of the window": (
        make_times("110000", "110000") | make_frame_tags(3600, 1200, has_factor=True),
        0,
    ),
    "late window, series time of the reconstruction": (
        make_times("150000", "110000") | make_frame_tags(3600, 1200),
        0,
    ),
    "decay factor without reference time": (
        make_times("150000", "112000")
        | make_frame_tags(1200, 180, has_factor=True)
        | {"FrameReferenceTime": None},
        3600,
    ),
    "reference time at the frame start": (
        make_times("150000", "110000") | {"FrameReferenceTime": 0, "ActualFrameDuration": 600000},
        3600,
    ),
    "blank dates": (make_times("110000", "110000") | NO_DATES, 3600),
    "zero dates": (make_times("110000", "110000") | dict.fromkeys(NO_DATES, "00000000"), 3600),
    "blank acquisition date": (make_times("110000", "110000") | {"AcquisitionDate": None}, 3600),
    "blank series date": (make_times("110000", "110000") | {"SeriesDate": None}, 3600),
    "blank dates at midnight": (make_times("235900", "000100", "225900") | NO_DATES, 3600),
    "AcquisitionDateTime only": (
        make_times("110000", None) | {"AcquisitionDateTime": f"{DATE}110000"},
        3600,
    ),
}


@pytest.mark.parametrize(("tags", "interval"), TIMINGS.values(), ids=TIMINGS)
def test_frame_timing(tmp_path, tags, interval):
    image = read_pet(tmp_path, dicom.create_pet_series(STORED, **tags))
    np.testing.assert_allclose(image.voxels, compute_suv(interval), rtol=1e-5)


def test_uncorrected_beds_cross_midnight_without_dates(tmp_path):
    tags = make_times("235800", "235800", "230000") | NO_DATES | {"ActualFrameDuration": 1}
    slices = dicom.create_pet_series(
        STORED, DecayCorrection="NONE", CorrectedImage=["ATTN"], **tags
    )
    for plane, time in zip(slices, ("235800", "000000", "000200"), strict=True):
        plane.AcquisitionTime = time
    expected = compute_suv(np.array([3480, 3600, 3720]))
    np.testing.assert_allclose(read_pet(tmp_path, slices).voxels[:, 0, 0], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        (make_times("110000", "110000") | make_frame_tags(1200, 180), "frames' times disagree"),
        (make_times("100000", "113000"), "series time is not the start"),
        (make_times("100000", "100000", "101000") | make_frame_tags(0, 3600), "after the scan"),
        (make_times("110000", None), "acquisition time is missing"),
        (
            NO_DATES
            | {
                "tracer": {
                    "RadionuclideHalfLife": 282276,
                    "RadiopharmaceuticalStartDateTime": f"{DATE}100000",
                }
            },
            "date of the scan is missing",
        ),
    ],
)
def test_undetermined_timing_is_refused(tmp_path, tags, message):
    with pytest.raises(InputError, match=message):
        read_pet(tmp_path, dicom.create_pet_series(STORED, **tags))


@pytest.mark.parametrize(
    ("timestamp", "interval"),
    [
        (f"{DATE}110000.000000", 3600),
        ("20240101110000", 3600),
        (f"{DATE}100000", 0),
        (f"{DATE}170000", 4800),
    ],
    ids=["before the series time", "other date", "at the injection", "implausible"],
)
def test_siemens_decay_time(tmp_path, timestamp, interval):
    slices = dicom.create_pet_series(STORED, **make_times("112000", "112000"))
    for plane in slices:
        plane.private_block(0x0071, "SIEMENS MED PT", create=True).add_new(0x22, "DT", timestamp)
    np.testing.assert_allclose(read_pet(tmp_path, slices).voxels, compute_suv(interval), rtol=1e-6)


def make_enhanced_pet(unit="Bq/ml", mapping_slope=2.0, **tags):
    """Three frames, two minutes apart, that store 1,250 with a slope of 2."""
    slices = dicom.create_pet_series(STORED // 2)
    dataset = deepcopy(slices[0])
    for key in (
        *("Units", "DecayCorrection", "CorrectedImage", "AcquisitionDate", "AcquisitionTime"),
        *("RescaleSlope", "RescaleIntercept", "ImagePositionPatient", "ImageOrientationPatient"),
        "PixelSpacing",
    ):
        delattr(dataset, key)
    dataset.SOPClassUID = dataset.file_meta.MediaStorageSOPClassUID = uid.EnhancedPETImageStorage
    dataset.NumberOfFrames, dataset.PixelData = 3, b"".join(s.PixelData for s in slices)
    dataset.RadiopharmaceuticalInformationSequence = [
        dicom.create_item(
            RadiopharmaceuticalStartDateTime=f"{DATE}080000+0000",
            RadionuclideTotalDose=350,
            RadionuclideHalfLife=dicom.HALF_LIFE,
        )
    ]
    mapping = dicom.create_item(
        RealWorldValueSlope=mapping_slope,
        RealWorldValueIntercept=0.0,
        MeasurementUnitsCodeSequence=[dicom.create_item(CodeValue=unit)],
    )
    dataset.SharedFunctionalGroupsSequence = [
        dicom.create_item(
            PixelMeasuresSequence=[dicom.create_item(PixelSpacing=slices[0].PixelSpacing)],
            PlaneOrientationSequence=[
                dicom.create_item(ImageOrientationPatient=slices[0].ImageOrientationPatient)
            ],
            PixelValueTransformationSequence=[
                dicom.create_item(RescaleSlope=2, RescaleIntercept=0)
            ],
            RealWorldValueMappingSequence=[mapping],
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        dicom.create_item(
            PlanePositionSequence=[
                dicom.create_item(ImagePositionPatient=plane.ImagePositionPatient)
            ],
            FrameContentSequence=[
                dicom.create_item(
                    FrameAcquisitionDateTime=f"{DATE}110{2 * index}00+0200",
                    FrameAcquisitionDuration=1.0,
                )
            ],
        )
        for index, plane in enumerate(slices)
    ]
    defaults = {
        "AttenuationCorrected": "YES",
        "DecayCorrected": "YES",
        "DecayCorrectionDateTime": f"{DATE}103000+0200",
    }
    dataset.update(defaults | tags)
    return dataset


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, compute_suv(1800)),
        ({"mapping_slope": 4.0}, 2 * compute_suv(1800)),
        ({"unit": "g/ml{SUVbw}", "mapping_slope": 0.002}, 2.5),
        ({"DecayCorrected": "NO"}, compute_suv(np.array([3600, 3720, 3840]))),
    ],
    ids=["decay-corrected", "mapping differs from rescaling", "SUV", "not decay-corrected"],
)
def test_enhanced_pet(tmp_path, arguments, expected):
    image = read_pet(tmp_path, [make_enhanced_pet(**arguments)])
    np.testing.assert_allclose(image.voxels[:, 0, 0], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"AttenuationCorrected": "NO"}, "not corrected for attenuation"),
        ({"DecayCorrectionDateTime": ""}, "DecayCorrectionDateTime is missing"),
        ({"unit": "{counts}"}, "with no calibration"),
    ],
)
def test_undetermined_enhanced_pet_is_refused(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        read_pet(tmp_path, [make_enhanced_pet(**arguments)])


def test_legacy_converted_pet(tmp_path):
    dataset = make_enhanced_pet()
    del dataset.DecayCorrected, dataset.DecayCorrectionDateTime
    dataset.SeriesTime = "110000"
    dataset.SharedFunctionalGroupsSequence[0].UnassignedSharedConvertedAttributesSequence = [
        dicom.create_item(Units="BQML", DecayCorrection="START", CorrectedImage=["ATTN", "DECY"])
    ]
    dataset.TimezoneOffsetFromUTC = "+0200"
    np.testing.assert_allclose(read_pet(tmp_path, [dataset]).voxels, compute_suv(3600), rtol=1e-6)


@pytest.fixture
def incomplete_pet(tmp_path):
    slices = dicom.create_pet_series(
        STORED, PatientWeight=None, tracer={"RadionuclideTotalDose": None}
    )
    return dicom.save_datasets(slices, tmp_path / "pet")


def make_case(directory, weight, dose):
    values = {"suv:weight_kg": weight, "SUV: dose_MBq": dose, "age": "61"}
    return CaseFiles("a", {"PET": str(directory)}, {}, values)


def test_supplied_weight_and_dose_are_recorded(incomplete_pet):
    case = make_case(incomplete_pet, "84", "210")
    image = case.load_image("PET")
    np.testing.assert_allclose(image.voxels, 2, rtol=1e-6)
    assert "84 kg (supplied; the header has none), 210.0 MBq (supplied" in image.metadata.conversion
    assert case.values == {"age": "61"}


def test_supplied_weight_replaces_header_value(tmp_path):
    image = read_pet(tmp_path, dicom.create_pet_series(STORED), PetOverrides(weight_kg=140))
    np.testing.assert_allclose(image.voxels, 2, rtol=1e-6)
    assert "140 kg (supplied; the header has 70), 350.0 MBq," in image.metadata.conversion


def test_supplied_values_change_cache_key(incomplete_pet):
    inputs = [("70", "350"), ("71", "350"), ("70", "351"), ("70", "350")]
    assert len({compute_case_digest(make_case(incomplete_pet, *pair)) for pair in inputs}) == 3


@pytest.mark.parametrize(
    ("weight", "dose", "message"),
    [
        ("", "350", "weight is missing; supply it .suv:weight_kg"),
        ("70", "NA", "dose is missing; supply it .suv:dose_mbq"),
        ("70 kg", "350", "suv:weight_kg is '70 kg'"),
        ("70", "350000000", "give a number of MBq"),
    ],
)
def test_invalid_supplied_value_is_refused(incomplete_pet, weight, dose, message):
    with pytest.raises(InputError, match=message):
        make_case(incomplete_pet, weight, dose).load_image("PET")
