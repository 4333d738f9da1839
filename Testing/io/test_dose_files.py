"""Doses from RTDOSE and volume files, their sums, and their discovery."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.structure_names import is_dose_name
from radiomics_outcome.features.dose_preparation import prepare_dose
from radiomics_outcome.features.dose_settings import Eqd2Settings
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.artifacts.digests import compute_case_digest
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.dicom.dose_selection import list_dose_sets
from radiomics_outcome.io.dicom.series_listing import list_series
from radiomics_outcome.io.images.volumes import read_image_source, write_volume
from simulated_dicom import IDENTIFIERS, create_study_tags, write_head_and_neck_patient
from simulated_dose import add_head_and_neck_dose, create_rtdose, create_rtplan, save_dataset
from support import read_rows

STUDY = create_study_tags()
SHAPE = (4, 5, 6)
EQD2 = Eqd2Settings(alphaBeta=3)


def read_dose(source):
    return read_image_source(str(source), Path(), "DOSE")


def write_uniform_dose(path, gray, shape=SHAPE, study=STUDY, **options):
    return save_dataset(create_rtdose(np.full(shape, gray), study, **options), path)


def write_plan(path, fraction_count, beams=(1,)):
    plan = create_rtplan(STUDY, fraction_count, beams)
    save_dataset(plan, path)
    return [plan.SOPInstanceUID]


def compute_gradient(x, y, z):
    return 30 + 0.1 * x + 0.2 * y + 0.3 * z


def compute_voxel_coordinates(grid):
    return np.einsum(
        "ab,b...->a...", grid.affine[:3], [*np.indices(grid.shape), np.ones(grid.shape)]
    )


@pytest.mark.parametrize(
    ("offsets", "heights", "x_sign"),
    [
        ([0, 3, 6, 9], [10, 13, 16, 19], 1),
        ([10, 13, 16, 19], [10, 13, 16, 19], 1),
        ([0, -3, -6, -9], [10, 7, 4, 1], 1),
        ([10, 7, 4, 1], [10, 7, 4, 1], 1),
        ([0, 2, 5, 10], [10, 12, 15, 20], 1),
        ([0, -1.37, -4.1, -9], [10, 8.63, 5.9, 1], 1),
        ([0, 3, 6, 9], [10, 7, 4, 1], -1),
    ],
    ids=[
        "relative",
        "absolute",
        "descending",
        "absolute descending",
        "uneven",
        "irregular",
        "feet first",
    ],
)
def test_frame_offsets(tmp_path, offsets, heights, x_sign):
    z, y, x = np.meshgrid(
        heights, -4 + 2 * np.arange(5), 7 + x_sign * 1.5 * np.arange(6), indexing="ij"
    )
    dataset = create_rtdose(
        compute_gradient(x, y, z),
        STUDY,
        (3, 2, 1.5),
        ImagePositionPatient=[7, -4, 10],
        ImageOrientationPatient=[x_sign, 0, 0, 0, 1, 0],
        GridFrameOffsetVector=offsets,
    )
    dose = read_dose(save_dataset(dataset, tmp_path / "RD"))
    coordinates = compute_voxel_coordinates(dose.grid)
    assert dose.unit == "Gy"
    assert dose.voxels == pytest.approx(compute_gradient(*coordinates), abs=1e-4)
    assert np.ptp(coordinates[2]) == pytest.approx(np.ptp(heights))


def test_rtdose_matches_itk(tmp_path):
    gray = np.random.default_rng(0).uniform(0, 70, SHAPE)
    dataset = create_rtdose(gray, STUDY, (3, 2, 1.5), FrameIncrementPointer=0x3004000C)
    path = save_dataset(dataset, tmp_path / "RD.dcm")
    expected, actual = sitk.ReadImage(path), read_dose(path)
    # ITK returns the stored values.
    expected_gray = sitk.GetArrayFromImage(expected) * dataset.DoseGridScaling
    assert actual.voxels == pytest.approx(expected_gray, abs=1e-4)
    assert actual.grid.spacing[::-1] == pytest.approx(expected.GetSpacing())


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"DoseUnits": "RELATIVE"}, "DoseUnits 'RELATIVE'"),
        ({"DoseGridScaling": None}, "DoseGridScaling"),
        ({"DoseType": "ERROR"}, "dose difference"),
        ({"GridFrameOffsetVector": [5, 8, 11, 14]}, "starts at 5"),
        ({"GridFrameOffsetVector": [0, 3, 3, 6]}, "distinct positions"),
        ({"GridFrameOffsetVector": [0, 3]}, "distinct positions"),
        ({"PixelData": bytes(8)}, "damaged"),
    ],
)
def test_invalid_rtdose_raises(tmp_path, tags, message):
    with pytest.raises(InputError, match=message):
        read_dose(write_uniform_dose(tmp_path / "RD", 60, **tags))


def test_plan_dose_replaces_its_beams_and_copies(tmp_path):
    plan_uids = write_plan(tmp_path / "RP", 30, (1, 2))
    write_uniform_dose(tmp_path / "beam1", 25, plan_uids=plan_uids, beams=[1])
    with pytest.raises(InputError, match="lacks the dose of beam 2 "):
        read_dose(tmp_path)
    assert "lacks the dose of beam 2 " in read_dose(tmp_path / "beam1").metadata.notes[0]
    write_uniform_dose(tmp_path / "beam2", 35, plan_uids=plan_uids, beams=[2])
    (tmp_path / "copy").write_bytes((tmp_path / "beam2").read_bytes())
    beam_sum = read_dose(tmp_path)
    assert beam_sum.voxels == pytest.approx(60)
    assert (beam_sum.metadata.fraction_counts, beam_sum.metadata.notes) == ((30,), ())
    write_uniform_dose(tmp_path / "plan", 61, plan_uids=plan_uids)
    assert read_dose(tmp_path).voxels == pytest.approx(61)
    for first, second in (("plan", "beam1"), ("beam2", "copy")):
        with pytest.raises(InputError, match="count it twice"):
            read_dose(f"{tmp_path / first} + {tmp_path / second}")


def test_different_doses_with_one_uid_are_not_copies(tmp_path):
    for gray in (50, 60):
        dataset = create_rtdose(np.full(SHAPE, gray), STUDY)
        dataset.SOPInstanceUID = "1.2.3"
        save_dataset(dataset, tmp_path / f"RD{gray}")
    with pytest.raises(InputError, match="several doses"):
        read_dose(tmp_path)


def test_beams_without_plan_get_note(tmp_path):
    for beam in (1, 2):
        write_uniform_dose(tmp_path / f"RD{beam}", 20 + beam, plan_uids=["1.2"], beams=[beam])
    assert "2 beams, and no RTPLAN" in read_dose(tmp_path).metadata.notes[0]


def test_plans_are_added_only_on_request(tmp_path):
    first = write_uniform_dose(tmp_path / "RD1", 50, plan_uids=["1.1"])
    write_uniform_dose(tmp_path / "RD2", 16, plan_uids=["1.2"])
    with pytest.raises(InputError, match="several doses"):
        read_dose(tmp_path)
    keys = [dose_set.key for dose_set in list_dose_sets(list_series(tmp_path))]
    assert read_dose(f"{tmp_path}#{'+'.join(keys)}").voxels == pytest.approx(66)
    total = write_uniform_dose(tmp_path / "total", 67, plan_uids=["1.1", "1.2"])
    assert read_dose(tmp_path).voxels == pytest.approx(67)
    with pytest.raises(InputError, match="count it twice"):
        read_dose(f"{total} + {first}")
    with pytest.raises(InputError, match="finished sum of 2 plans"):
        prepare_dose("DOSE", read_dose(total), EQD2)


def test_sum_refuses_copy_and_other_frame(tmp_path):
    first = write_uniform_dose(tmp_path / "RD1", 50)
    with pytest.raises(InputError, match="identical"):
        read_dose(f"{first} + {write_uniform_dose(tmp_path / 'RD2', 50)}")
    other = write_uniform_dose(tmp_path / "RD3", 16, study=create_study_tags())
    with pytest.raises(InputError, match="frames of reference"):
        read_dose(f"{first} + {other}")


def test_sum_on_different_grids(tmp_path):
    coarse_grid = Grid.from_spacing((8, 8, 8), (4, 3, 3))
    gray = compute_gradient(*compute_voxel_coordinates(coarse_grid))
    first = save_dataset(create_rtdose(gray, STUDY, (4, 3, 3)), tmp_path / "RD1")
    boost = write_uniform_dose(
        tmp_path / "RD2", 10, spacing=(2, 1, 1), ImagePositionPatient=[5.5, 6, 7]
    )
    total = read_dose(f"{first} + {boost}")
    x, y, z = compute_voxel_coordinates(total.grid)
    in_boost = (x > 5) & (x < 11) & (y > 5.5) & (y < 10.5) & (z > 6) & (z < 14)
    interior = (np.minimum(x, y) >= 0) & (np.maximum(x, y) <= 21) & (z >= 0) & (z <= 28)
    expected = compute_gradient(x, y, z) + 10 * in_boost
    assert total.voxels[interior] == pytest.approx(expected[interior], abs=1e-4)
    assert in_boost.sum() == np.prod(SHAPE)
    assert np.array_equal(read_dose(f"{boost} + {first}").voxels, total.voxels)


def test_eqd2_converts_each_plan_with_its_fractions(tmp_path):
    first = write_uniform_dose(tmp_path / "RD1", 50, plan_uids=write_plan(tmp_path / "RP", 25))
    boost = write_uniform_dose(tmp_path / "RD2", 21)
    # 25 x 2 Gy is its own equivalent, and 3 x 7 Gy is 21 * (7 + 3) / (2 + 3) = 42 Gy.
    total = read_dose(f"{first} + {boost}#fractions=3")
    assert prepare_dose("DOSE", total, EQD2).voxels == pytest.approx(92)
    with_default = Eqd2Settings(alphaBeta=3, defaultFractions=3)
    assert prepare_dose("DOSE", read_dose(boost), with_default).voxels == pytest.approx(42)
    assert prepare_dose("DOSE", read_dose(first), with_default).voxels == pytest.approx(50)
    for source, settings in ((boost, EQD2), (f"{first} + {boost}", with_default)):
        with pytest.raises(InputError, match="number of fractions"):
            prepare_dose("DOSE", read_dose(source), settings)


def test_volume_in_centigray_needs_its_unit(tmp_path):
    path, other_path = tmp_path / "dose.nrrd", tmp_path / "other.nrrd"
    write_volume(path, np.full(SHAPE, 6000, np.uint16), Grid.from_spacing(SHAPE))
    write_volume(other_path, np.full(SHAPE, 10.0), Grid.from_spacing(SHAPE))
    with pytest.raises(InputError, match="in cGy or unscaled"):
        prepare_dose("DOSE", read_dose(path), None)
    with pytest.raises(InputError, match="in cGy or unscaled"):
        read_dose(f"{path} + {other_path}")
    assert read_dose(f"{path}#unit=cGy + {other_path}").voxels == pytest.approx(70)
    with pytest.raises(InputError, match="not an option"):
        read_dose(f"{path}#fractions=0")


def test_case_digest_covers_summands_and_plan(tmp_path):
    first = write_uniform_dose(tmp_path / "RD1", 50, plan_uids=write_plan(tmp_path / "RP", 25))
    case = CaseFiles("a", {"DOSE": f"{first} + {write_uniform_dose(tmp_path / 'RD2', 16)}"}, {})
    digests = [compute_case_digest(case)]
    write_uniform_dose(tmp_path / "RD2", 20)
    digests.append(compute_case_digest(case))
    (tmp_path / "RP").unlink()
    assert len({*digests, compute_case_digest(case)}) == 3


def test_scan_and_extract_dose(run, tmp_path):
    directory = write_head_and_neck_patient(tmp_path / "export" / "a")
    run("scan", "export", "--out", "without.csv")
    add_head_and_neck_dose(directory)
    run("scan", "export", "--out", "cohort.csv")
    (row,) = read_rows(tmp_path / "cohort.csv")
    assert row["image:DOSE"] == "export/a/rt/RD"
    assert row["id"] == read_rows(tmp_path / "without.csv")[0]["id"]
    run("extract", "--cohort", "cohort.csv", "--protocol", "dose", "--out", "f.csv", "--jobs", 1)
    (features,) = read_rows(tmp_path / "f.csv")
    assert 60 < float(features["DOSE.GTVp.original_dvh_D95"]) < 70
    assert float(features["DOSE.GTVp.original_dvh_Volume"]) == pytest.approx(4.032)
    notes = "".join(path.read_text() for path in tmp_path.glob("f.*") if path.is_file()).lower()
    assert not [identifier for identifier in IDENTIFIERS if identifier in notes]
    add_head_and_neck_dose(directory, "RD2")
    assert "There are 2 doses" in run("scan", "export", "--out", "two.csv")


def test_scan_finds_dose_volumes(run, tmp_path):
    for name in ("p1_low_dose_CT", "p1_low_dose_mask", "p2_CT", "p2_dose", "p2_mask"):
        write_volume(tmp_path / f"{name}.nrrd", np.ones(SHAPE, np.uint8), Grid.from_spacing(SHAPE))
    run("scan", ".", "--out", "cohort.csv")
    assert [row["image:DOSE"] for row in read_rows(tmp_path / "cohort.csv")] == ["", "p2_dose.nrrd"]
    assert not any(map(is_dose_name, ["Dose 5200[cGy]", "low-dose", "CT dose reduced"]))
