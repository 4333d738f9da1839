"""Features and risk as a TID 1500 report, read back by dcmqi, dciodvfy and pydicom."""

import json

import pydicom
import pytest

import radiomics_outcome as ro
import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.catalogue import parse_column
from radiomics_outcome.io.dicom.export.codes import get_feature_code, get_feature_unit_code
from radiomics_outcome.workflows.dicom_export import export_case_files
from simulated_dose import add_head_and_neck_dose
from simulated_export import (
    create_case,
    create_ct,
    create_masks,
    list_validation_errors,
    run_program,
)
from support import make_protocol

MODEL = "simulated-head-neck"
IBSI = {"conventions": "ibsi"}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    root = dicom.write_head_and_neck_patient(tmp_path_factory.mktemp("patient"))
    structures = root / "rt" / "RS0"
    case = ro.load_case(
        {"PET": root / "pet", "CT": root / "ct"},
        {"GTVp": f"{structures}#GTV-1", "GTVn": f"{structures}#GTVn L"},
    )
    export = export_case_files(
        case, "sr", root / "report.dcm", protocols=["ct", "pet"], model=MODEL
    )
    return case, export["paths"]


def read_groups(path):
    """Return the content items of each measurement group, by its tracking identifier."""
    groups = pydicom.dcmread(path).ContentSequence[-1].ContentSequence
    return {group.ContentSequence[0].TextValue: group.ContentSequence for group in groups}


def read_numbers(items):
    codes = [(item.ConceptNameCodeSequence[0], item) for item in items if item.ValueType == "NUM"]
    return {
        code.get("CodeValue") or code.LongCodeValue: item.MeasuredValueSequence[
            0
        ].FloatingPointValue
        for code, item in codes
    }


def test_values_equal_extraction_and_prediction(exported):
    case, (path, *_) = exported
    groups = read_groups(path)
    assert list(groups) == ["CT.GTVp", "CT.GTVn", "PET.GTVp", "PET.GTVn", "Risk"]
    with pytest.warns(UserWarning, match="."):
        features = ro.extract_features(case, ["ct", "pet"], progress=False).iloc[0]
    for key in list(groups)[:-1]:
        expected = features.filter(like=key).dropna()
        assert sorted(read_numbers(groups[key]).values()) == sorted(expected)
    assert read_numbers(groups["CT.GTVp"])["Q4LE"] == features["CT.GTVp.original_firstorder_Mean"]
    assert read_numbers(groups["PET.GTVp"])["original_pet_SUVmax"] == pytest.approx(4, rel=1e-4)
    risk = ro.predict_risk(MODEL, case, progress=False).iloc[0].dropna()
    assert read_numbers(groups["Risk"]) == risk.drop(["group", "warnings"]).to_dict()
    assert risk["group"] in [item.get("TextValue") for item in groups["Risk"]]


def test_groups_refer_to_their_series_and_segment(exported):
    case, (path, *seg_paths) = exported
    groups = read_groups(path)
    for role, seg in zip(("CT", "PET"), map(pydicom.dcmread, seg_paths), strict=True):
        source = pydicom.dcmread(f"{case.images[role]}/IM0")
        assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == source.SeriesInstanceUID
        items = groups[f"{role}.GTVn"]
        (reference,) = [
            item.ReferencedSOPSequence[0] for item in items if item.ValueType == "IMAGE"
        ]
        assert reference.ReferencedSOPInstanceUID == seg.SOPInstanceUID
        assert seg.SegmentSequence[reference.ReferencedSegmentNumber - 1].SegmentLabel == "GTVn"
        assert source.SeriesInstanceUID in [item.get("UID") for item in items]
    report = pydicom.dcmread(path)
    assert (report.PatientName, report.StudyInstanceUID) == (dicom.NAME, source.StudyInstanceUID)


def test_dciodvfy_finds_no_error(exported):
    assert [list_validation_errors(path) for path in exported[1]] == [[], [], []]


def test_dcmqi_reads_codes_units_and_values(exported, tmp_path):
    path, output_path = exported[1][0], tmp_path / "report.json"
    run_program("tid1500reader", "--inputDICOM", path, "--outputMetadata", output_path)
    groups = json.loads(output_path.read_text("utf-8"))["Measurements"]
    items = {group["TrackingIdentifier"]: group["measurementItems"] for group in groups}
    for key, expected_items in read_groups(path).items():
        actual = {item["quantity"]["CodeValue"]: float(item["value"]) for item in items[key]}
        assert actual == pytest.approx(read_numbers(expected_items), rel=1e-8)
    (mean,) = [item for item in items["CT.GTVp"] if item["quantity"]["CodeValue"] == "Q4LE"]
    assert mean["quantity"]["CodingSchemeDesignator"] == "IBSI"
    assert mean["units"]["CodeValue"] == "[hnsf'U]"


@pytest.mark.parametrize(
    ("feature", "document", "setting", "expected"),
    [
        ("original_firstorder_Kurtosis", IBSI, {}, "IPH6"),
        ("original_glcm_Contrast", IBSI, {"weightingNorm": "no_weighting"}, "ACUI"),
        ("original_firstorder_Mean", IBSI, {"voxelArrayShift": 1000}, "Q4LE"),
        ("original_firstorder_Kurtosis", {}, {}, None),
        ("original_firstorder_TotalEnergy", IBSI, {}, None),
        ("original_firstorder_Energy", IBSI, {"voxelArrayShift": 1000}, None),
        ("original_firstorder_Variance", IBSI, {"sampleVariance": True}, None),
        ("original_glcm_Contrast", IBSI, {"symmetricalGLCM": False}, None),
        ("original_glrlm_RunEntropy", IBSI, {"weightingNorm": "euclidean"}, None),
        ("original_shape_Sphericity", IBSI | {"lesions": "weighted"}, {}, None),
        ("original_ivh_V10", IBSI, {}, None),
        ("wavelet-LLH_firstorder_Mean", IBSI, {}, None),
    ],
)
def test_only_ibsi_definitions_get_ibsi_codes(feature, document, setting, expected):
    code = get_feature_code(parse_column(feature), make_protocol(document, **setting).parts[0])
    assert code[:2] == ((expected, "IBSI") if expected else (feature, "99RADOUTCOME"))


@pytest.mark.parametrize(
    ("feature", "image_unit", "setting", "expected"),
    [
        ("original_shape_SurfaceVolumeRatio", "HU", {}, "/mm"),
        ("original_shape_MeshVolume", "HU", {}, "mm3"),
        ("original_firstorder_TotalEnergy", "HU", {}, "[hnsf'U]2.mm3"),
        ("original_firstorder_Variance", "SUV", {}, "g2/ml2"),
        ("original_pet_SUVmax", "SUV", {}, "{SUVbw}g/ml"),
        ("original_firstorder_Mean", "MR units", {}, "[arb'U]"),
        ("original_firstorder_Mean", "HU", {"normalize": True}, "[arb'U]"),
        ("square_firstorder_Mean", "HU", {}, "[arb'U]"),
        ("original_glcm_Contrast", "HU", {}, "1"),
    ],
)
def test_units_are_ucum(feature, image_unit, setting, expected):
    part = make_protocol(**setting).parts[0]
    assert get_feature_unit_code(parse_column(feature), part, image_unit).value == expected


def test_dose_metrics_refer_to_the_segment_on_ct(tmp_path):
    root = dicom.write_head_and_neck_patient(tmp_path)
    add_head_and_neck_dose(root)
    images = {"CT": root / "ct", "DOSE": next(root.rglob("RD*"))}
    case = ro.load_case(images, {"GTVp": f"{root}/rt/RS0#GTV-1"})
    protocol = {"image": "DOSE", "featureClass": {"dvh": ["Dmean"]}}
    export = export_case_files(case, "sr", root / "a.dcm", protocols=[protocol])
    assert export["paths"] == [str(root / "a.dcm"), str(root / "a.CT.seg.dcm")]
    items = read_groups(root / "a.dcm")["DOSE.GTVp"]
    expected = ro.extract_features(case, protocol, progress=False).iloc[0, 0]
    assert read_numbers(items) == {"original_dvh_Dmean": expected}
    (value,) = [item.MeasuredValueSequence[0] for item in items if item.ValueType == "NUM"]
    assert value.MeasurementUnitsCodeSequence[0].CodeValue == "Gy"


def test_undefined_feature_is_a_comment(tmp_path):
    masks = create_masks()
    mask = masks["GTVp"]
    mask[3:] = False
    case = create_case(dicom.save_datasets(create_ct(), tmp_path / "ct"), masks)
    protocol = IBSI | {"featureClass": {"shape": ["Sphericity", "VoxelVolume"]}}
    export_case_files(case, "sr", tmp_path / "a.dcm", protocols=[protocol])
    items = read_groups(tmp_path / "a.dcm")["CT.GTVp"]
    assert read_numbers(items) == {"YEKZ": 3 * mask.sum()}
    assert "original_shape_Sphericity" in items[-1].TextValue
    assert list(read_numbers(read_groups(tmp_path / "a.dcm")["CT.GTVn"])) == ["YEKZ", "QCFX"]


def test_series_of_two_patients_are_refused(tmp_path):
    ct = dicom.save_datasets(create_ct(), tmp_path / "ct")
    other_ct = dicom.save_datasets(create_ct(PatientID="other"), tmp_path / "other")
    regions = create_case(ct, create_masks()).regions
    case = ro.load_case(
        {"CT": ct, "CT_week2": other_ct}, regions, registrations={"week2": "aligned"}
    )
    with pytest.raises(InputError, match="differ in Patient ID"):
        ro.export_dicom(
            case, tmp_path / "a.dcm", "sr", protocol={"featureClass": {"lesions": None}}
        )
