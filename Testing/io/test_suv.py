"""SUV conversion, against reference objects and values calculated from the formula."""

import zipfile

import numpy as np
import pytest

import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.images.volumes import read_image
from support import make_protocol, read_rows

REFERENCE_OBJECTS = "0_0 2_0 2_1 2_2 2_3 2_4 2_5 3_0 3_2 3_3 3_4 4_0 4_1".split()  # noqa: SIM905
STORED = np.full((3, 4, 4), 2500)
NEXT_DAY = "20190824"


@pytest.fixture(scope="module")
def reference_directory(data, tmp_path_factory):
    with zipfile.ZipFile(data / "suv-objects" / "objects.zip") as archive:
        archive.extractall(directory := tmp_path_factory.mktemp("objects"))
    assert sorted(path.name for path in directory.iterdir()) == [
        f"DRO_{name}" for name in REFERENCE_OBJECTS
    ]
    return directory


@pytest.mark.parametrize("mask", ["RS", "mask/DRO_mask.nii.gz"])
@pytest.mark.parametrize("name", REFERENCE_OBJECTS)
def test_reference_object_suv(reference_directory, name, mask):
    files = CaseFiles(
        name, {"PET": "PT"}, {"GTVp": mask}, base_directory=reference_directory / f"DRO_{name}"
    )
    case = files.load_case(make_protocol("pet"))
    image, aligned = (
        case.images["PET"],
        case.regions["GTVp"].resample_to_grid(case.images["PET"].grid),
    )
    values = image.voxels[tuple((np.argwhere(aligned.mask) + aligned.start).T)]
    expected = np.array([0.2, 1, 4])
    if name == "2_3":
        # It stores SUV by body surface truncated to hundredths: 5, 26 and 105, which no factor
        # can make 0.2, 1 and 4. Du Bois' formula gives 1.8481 square metres for 70 kg and 175 cm.
        step = 0.01 * 70 / 18.481
        expected = np.floor(expected / step) * step
    # The objects' manual asks for two decimals.
    assert np.percentile(values, [0, 50, 100]) == pytest.approx(expected, abs=0.005)


def test_real_pet_suvmax(data, run, tmp_path):
    with zipfile.ZipFile(data / "sarcoma" / "STS_001_PET_DICOM.zip") as archive:
        archive.extractall(tmp_path)
    case = ("--image", "PET=raw_pet_dicom_STS_001", "--region", "GTVp=raw_pet_dicom_STS_001")
    run("extract", *case, "--protocol", "pyradiomics", "--out", "f.csv")
    assert round(float(read_rows("f.csv")[0]["PET.GTVp.original_firstorder_Maximum"]), 4) == 7.9107


def read_suv(directory, stored=STORED, **tags):
    return read_image(dicom.save_datasets(dicom.create_pet_series(stored, **tags), directory))


def test_conversion_description(tmp_path):
    image = read_suv(tmp_path)
    np.testing.assert_allclose(image.voxels, 1, rtol=1e-6)
    assert image.metadata.conversion == (
        "SUV from Bq/ml: 70 kg, 350.0 MBq, half-life 109.8 min, "
        "109.8 min from the injection to the series' time."
    )


def make_scan_times(day, time):
    return {"SeriesDate": day, "AcquisitionDate": day, "SeriesTime": time, "AcquisitionTime": time}


def make_injection_tags(time=None, timestamp=None, **tags):
    times = {"RadiopharmaceuticalStartTime": time, "RadiopharmaceuticalStartDateTime": timestamp}
    return {"tracer": times | tags}


SUV_AFTER_ONE_HOUR = 0.5 * 2 ** (3600 / dicom.HALF_LIFE)
LONG_HALF_LIFE = {"RadionuclideHalfLife": 3 * 86400}
INSTANT_FRAME = {"FrameReferenceTime": 0, "ActualFrameDuration": 1}
# The mean activity of a frame of two minutes is at 59.937 s.
EARLY_SERIES_TIME = {
    "SeriesTime": "110000",
    "FrameReferenceTime": 59937,
    "ActualFrameDuration": 120000,
}
# From the formula: 2,500 Bq/ml x 70,000 g / 350 MBq is 0.5 before any decay.
CONVERSIONS = {
    "over midnight": (
        make_scan_times(NEXT_DAY, "003000") | make_injection_tags("233000"),
        SUV_AFTER_ONE_HOUR,
    ),
    "over midnight, dated": (
        make_scan_times(NEXT_DAY, "003000") | make_injection_tags(timestamp="20190823233000"),
        SUV_AFTER_ONE_HOUR,
    ),
    "dates shifted but for the injection's": (make_injection_tags(timestamp="20240101100000"), 1),
    "in another time zone": (
        make_injection_tags(timestamp="20190823080000+0000") | {"TimezoneOffsetFromUTC": "+0200"},
        1,
    ),
    "in another time zone, before 1970": (
        make_injection_tags(timestamp="19000101080000+0000") | {"TimezoneOffsetFromUTC": "+0200"},
        1,
    ),
    "corrected to the injection": ({"DecayCorrection": "ADMIN"}, 0.5),
    "not corrected": (
        {"DecayCorrection": "NONE", "CorrectedImage": ["ATTN"], "SeriesTime": "110000"}
        | INSTANT_FRAME,
        1,
    ),
    "a series time that the frames confirm": (
        EARLY_SERIES_TIME | {"FrameReferenceTime": 3046109},
        SUV_AFTER_ONE_HOUR,
    ),
    "the same, counted to a frame's start": (
        EARLY_SERIES_TIME | {"FrameReferenceTime": 2986200},
        SUV_AFTER_ONE_HOUR,
    ),
    "a series time with no frame times": ({"SeriesTime": "110000"}, SUV_AFTER_ONE_HOUR),
    "a series time that frames and factor contradict": (
        EARLY_SERIES_TIME | {"DecayFactor": 1.00633},
        1,
    ),
    "a series time that only the factor confirms": (
        EARLY_SERIES_TIME | {"DecayFactor": 1.37793},
        SUV_AFTER_ONE_HOUR,
    ),
    "a series opened minutes before the scan": (EARLY_SERIES_TIME | {"SeriesTime": "114500"}, 1),
    "reconstructed later": ({"SeriesTime": "160000"} | INSTANT_FRAME, 1),
    "a series time that was blanked": ({"SeriesTime": "000000"} | INSTANT_FRAME, 1),
    "a dose in MBq": ({"tracer": {"RadionuclideTotalDose": 350}}, 1),
    "a weight in grams": ({"PatientWeight": 70000}, 1),
    "gallium": (
        make_scan_times(dicom.STUDY_DATE, "110737") | {"tracer": {"RadionuclideHalfLife": 4057}},
        1,
    ),
    "a long-lived tracer": (
        make_scan_times("20190826", "100000")
        | make_injection_tags(timestamp="20190823100000", **LONG_HALF_LIFE),
        1,
    ),
    "SUV already": ({"Units": "GML", "RescaleSlope": 0.001, "PatientWeight": None}, 2.5),
    "a woman's lean mass": (
        {
            "Units": "GML",
            "SUVType": "LBMJANMA",
            "PatientSize": 2,
            "PatientSex": "F",
            "RescaleSlope": 0.0004,
        },
        (8780 + 244 * 17.5) / 9270,
    ),
}


@pytest.mark.parametrize(("tags", "expected"), CONVERSIONS.values(), ids=CONVERSIONS)
def test_suv_conversion(tmp_path, tags, expected):
    np.testing.assert_allclose(read_suv(tmp_path, **tags).voxels, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("RadionuclideTotalDose", 175e6),
        ("RadionuclideHalfLife", 4057),
        ("RadiopharmaceuticalStartTime", "103000"),
    ],
)
def test_inconsistent_injection_is_refused(tmp_path, key, value):
    slices = dicom.create_pet_series(STORED)
    other = dicom.create_pet_series(STORED, tracer={key: value})[
        0
    ].RadiopharmaceuticalInformationSequence
    slices[1].RadiopharmaceuticalInformationSequence = other
    with pytest.raises(InputError, match=f"disagree on {key}"):
        read_image(dicom.save_datasets(slices, tmp_path))


def test_per_bed_frame_times_keep_series_time(tmp_path):
    slices = dicom.create_pet_series(STORED, **EARLY_SERIES_TIME)
    for minute, plane in zip((10, 13, 16), slices):
        plane.AcquisitionTime = f"11{minute}00"
    np.testing.assert_allclose(
        read_image(dicom.save_datasets(slices, tmp_path)).voxels, SUV_AFTER_ONE_HOUR, rtol=1e-6
    )


def test_per_slice_rescale_slope(tmp_path):
    for slope, plane in zip((0.2, 1, 4), slices := dicom.create_pet_series(STORED)):
        plane.RescaleSlope = slope
    voxels = read_image(dicom.save_datasets(slices, tmp_path)).voxels
    np.testing.assert_allclose(voxels[:, 0, 0], [0.2, 1, 4], rtol=1e-6)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"PatientWeight": None}, "weight is missing"),
        ({"PatientWeight": 0}, "weight is missing"),
        ({"PatientWeight": 1.75}, "weight is 1.75"),
        ({"tracer": {"RadionuclideTotalDose": None}}, "dose is missing"),
        ({"tracer": {"RadionuclideTotalDose": 9.5}}, "9.5, in no evident unit"),
        ({"tracer": {"RadionuclideTotalDose": 350000}}, "in no evident unit"),
        ({"tracer": {"RadionuclideHalfLife": None}}, "half-life is missing"),
        (make_injection_tags(), "time of the injection is missing"),
        (make_injection_tags("120000"), "injection is after the scan"),
        (make_injection_tags("000000"), "over 4 half-lives before"),
        (make_injection_tags("100000", "20190823103000"), "two different times"),
        (make_injection_tags("100000", **LONG_HALF_LIFE), "date of the injection is missing"),
        ({"RadiopharmaceuticalInformationSequence": None}, "records no injections"),
        ({"SeriesTime": "160000"}, "series time is not the start"),
        ({"DecayCorrection": None}, "how it is corrected for decay"),
        ({"Units": "CNTS"}, "CNTS, with no calibration"),
        ({"Units": None}, "states no unit"),
        ({"Units": "GML", "SUVType": "LBM", "PatientSex": "M"}, "height is missing"),
        ({"Units": "GML", "SUVType": "LBM", "PatientSize": 1.7}, "sex is missing"),
        ({"RescaleSlope": 0.004}, "in SUV already"),
        (EARLY_SERIES_TIME, "series time and its frames' times disagree"),
        ({"CorrectedImage": ["ATTN"]}, "whether decay is corrected"),
        ({"DecayCorrection": "NONE"} | INSTANT_FRAME, "whether decay is corrected"),
        ({"CorrectedImage": None, "AttenuationCorrectionMethod": "NONE"}, "for attenuation"),
        ({"RescaleSlope": None}, "no RescaleSlope"),
        ({"RescaleIntercept": None}, "no RescaleIntercept"),
        ({"CorrectedImage": ["DECY"]}, "not corrected for attenuation"),
    ],
)
def test_undetermined_suv_is_refused(tmp_path, tags, message):
    with pytest.raises(InputError, match=message):
        read_suv(tmp_path, **tags)
