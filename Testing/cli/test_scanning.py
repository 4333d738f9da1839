"""The commands `scan` and `describe`, on DICOM exports and on volume files."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import simulated_dicom as dicom
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.images.volumes import write_volume
from support import make_ball, make_texture, read_rows, simulate_survival_columns, write_table

VOLUME_FEATURE = "original_shape_VoxelVolume"
GRID = Grid.from_spacing((12, 20, 30), (2, 1, 1))
PRIMARY, NODE = make_ball(GRID.shape, 4, (6, 9, 8)), make_ball(GRID.shape, 3, (6, 9, 22))
IDENTIFYING_PATH = f"export/{dicom.NAME} {dicom.BIRTH_DATE}"


def scan_cohort(run, *options, directory="export"):
    run("scan", directory, "--out", "lists/cohort.csv", "--overwrite", *options)
    return {row["id"]: row for row in read_rows("lists/cohort.csv")}


def extract_volumes(run, protocol="pyradiomics"):
    run("extract", "--cohort", "lists/cohort.csv", "--protocol", protocol, "--out", "f.csv")
    return {
        row["id"]: [float(cell) for name, cell in row.items() if name.endswith(VOLUME_FEATURE)]
        for row in read_rows("f.csv")
    }


def write_volumes(**contents):
    for name, voxels in contents.items():
        write_volume(
            Path("export", name),
            make_texture(GRID.shape) if voxels is None else voxels.astype(np.uint8),
            GRID,
        )


def test_scan_and_extract_planning_export(run):
    dicom.write_head_and_neck_patient("export/007", "a")
    dicom.write_head_and_neck_patient("export/肺 Sättiger", "b", names=["GTV T"])
    first_row, second_row = scan_cohort(run, "--ids", "folder").values()
    assert first_row == {
        "id": "007",
        "image:CT": "../export/007/ct",
        "image:PET": "../export/007/pet",
        "region:GTVp": "../export/007/rt/RS0#GTV-1",
        "region:GTVn": "../export/007/rt/RS0#GTVn L+GTVn R",
        "scanner_CT": "Simulated CT One",
        "voxel_mm_CT": "1 x 1 x 3",
        "scanner_PET": "Simulated PT One",
        "voxel_mm_PET": "2 x 2 x 3",
        "review": "",
    }
    assert (second_row["region:GTVn"], "N0" in second_row["review"]) == ("none", True)
    actual = extract_volumes(run)
    assert actual["007"][:2] == [dicom.PRIMARY_VOLUME_MM3, dicom.NODE_VOLUME_MM3]
    assert actual["肺 Sättiger"][:2] == [dicom.PRIMARY_VOLUME_MM3, 0]
    diagnostics = json.loads(Path("f.notes.json").read_text("utf-8"))["patients"]["007"]["regions"][
        "PET.GTVp"
    ]
    assert (diagnostics["scanner"], diagnostics["voxel_mm"]) == ("Simulated PT One", "2 x 2 x 3")
    assert "70 kg, 350.0 MBq" in diagnostics["conversion"]


def test_ambiguous_names_need_patterns(run):
    dicom.write_head_and_neck_patient("export/a", "a", names=["GTV1", "GTV2", "GTV3"])
    dicom.write_head_and_neck_patient("export/b", "b")
    row = scan_cohort(run, "--ids", "patient-id")["a"]
    assert row["region:GTVp"] == row["region:GTVn"] == ""
    assert "GTVp may be 'GTV1', 'GTV2', 'GTV3'." in row["review"]
    assert (
        scan_cohort(run, "--ids", "patient-id", "--names", "GTVn=usual,GTV2,GTV3")["a"]["review"]
        == ""
    )
    assert extract_volumes(run)["a"][:2] == [dicom.PRIMARY_VOLUME_MM3, dicom.NODE_VOLUME_MM3]


def test_flat_directory_is_split_by_patient(run):
    for patient, names in (("a", ["GTV"]), ("b", ["Cord", "GTV"])):
        dicom.write_head_and_neck_patient(patient, patient, names)
        for count, file in enumerate(path for path in Path(patient).rglob("*") if path.is_file()):
            Path("export").mkdir(exist_ok=True)
            file.rename(f"export/{count}{patient}.dcm")
    scan_cohort(run, "--ids", "patient-id")
    assert {p: actual[0] for p, actual in extract_volumes(run).items()} == {
        "a": dicom.PRIMARY_VOLUME_MM3,
        "b": 3 * 3 * 8 * 8,
    }
    assert "no directory of their own" in run("scan", "export", "--ids", "folder", succeeds=False)


def test_shared_patient_id_is_split_by_directory(run):
    dicom.write_head_and_neck_patient("export/a", "ANON")
    dicom.write_head_and_neck_patient("export/b", "ANON")
    shutil.rmtree(dicom.write_head_and_neck_patient("export/c", "ANON") / "rt")
    assert [row["image:CT"] for row in scan_cohort(run, "--ids", "folder").values()] == [
        "../export/a/ct",
        "../export/b/ct",
        "../export/c/ct",
    ]


def test_referenced_series_is_selected(run):
    directory, other_study_tags = (
        dicom.write_head_and_neck_patient("export/a"),
        dicom.create_study_tags(),
    )
    dicom.save_datasets(
        dicom.create_series(make_texture((5, 8, 8)), other_study_tags, SeriesNumber=9),
        directory / "ct",
        "other",
    )
    dicom.save_datasets(
        dicom.create_pet_series(make_texture((5, 8, 8)), other_study_tags),
        directory / "earlier pet",
    )
    (row,) = scan_cohort(run).values()
    assert (row["image:CT"], row["image:PET"]) == ("../export/a/ct#2", "../export/a/pet")
    assert [actual[0] for actual in extract_volumes(run).values()] == [dicom.PRIMARY_VOLUME_MM3]
    shutil.rmtree(directory / "pet")
    (row,) = scan_cohort(run).values()
    assert (row["image:PET"], row["review"]) == (
        "",
        "The PET is not in the structures' frame of reference.",
    )
    shutil.copy(directory / "rt" / "RS0", directory / "rt" / "RS1")
    (row,) = scan_cohort(run).values()
    assert row["region:GTVp"] == row["image:CT"] == ""
    assert "GTVp is in 2 files" in row["review"]


def test_pseudonym_is_stable(run):
    dicom.write_head_and_neck_patient("export/m", "m")
    ((code, row),) = scan_cohort(run).items()
    dicom.write_head_and_neck_patient("export/a", "a")
    assert scan_cohort(run)[code] == row


def test_dicom_series_pairs_with_nifti_mask(run):
    dicom.save_datasets(
        dicom.create_series(make_texture(GRID.shape), spacing=(2, 1, 1)), "export/a/DICOM"
    )
    write_volumes(**{"a/masks/mask.nii.gz": PRIMARY})
    scan_cohort(run, "--ids", "folder")
    assert extract_volumes(run) == {"a": [2 * PRIMARY.sum()]}


def test_converted_copy_and_single_patient_centre(run):
    for subdirectory in ("north/a", "north/b", "south/c"):
        dicom.write_head_and_neck_patient(f"export/{subdirectory}", subdirectory)
    write_volumes(**{"north/a/nifti/CT.nii": None})
    rows = scan_cohort(run, "--ids", "folder")
    assert {patient: row["image:CT"][-4:] for patient, row in rows.items()} == {
        p: f"{p}/ct" for p in "abc"
    }


LABEL_MAP = PRIMARY + 2 * NODE
LAYOUTS = {
    "HECKTOR 2022": {
        **{f"imagesTr/{p}__{m}.nii.gz": None for p in ("P-1", "P-10") for m in ("CT", "PT")},
        "labelsTr/P-1.nii.gz": LABEL_MAP,
        "labelsTr/P-10.nii.gz": PRIMARY,
    },
    "HECKTOR 2025": {
        **{f"{p}/{p}__{m}.nii.gz": None for p in ("P-1", "P-10") for m in ("CT", "PT")},
        "P-1/P-1.nii.gz": LABEL_MAP,
        "P-10/P-10.nii.gz": PRIMARY,
    },
    "nnU-Net": {
        **{f"imagesTr/{p}_000{m}.nii.gz": None for p in ("P-1", "P-10") for m in (0, 1)},
        "labelsTr/P-1.nii.gz": 2 * PRIMARY + NODE,
        "labelsTr/P-10.nii.gz": 2 * PRIMARY,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_challenge_layouts(run, layout):
    write_volumes(**LAYOUTS[layout])
    if layout == "nnU-Net":
        labels = {"background": 0, "lymph nodes": 1, "primary tumor": 2}
        Path("export/dataset.json").write_text(
            json.dumps({"channel_names": {"0": "PET", "1": "CT"}, "labels": labels})
        )
    rows = scan_cohort(run)
    assert rows["P-1"]["image:CT"].endswith(("P-1__CT.nii.gz", "P-1_0001.nii.gz"))
    assert [row["review"] for row in rows.values()] == ["", ""]
    sizes = [2 * PRIMARY.sum(), 2 * NODE.sum()]
    assert extract_volumes(run) == {"P-1": sizes * 2, "P-10": [sizes[0], 0] * 2}


@pytest.mark.parametrize(
    ("images", "mask"),
    [
        (["{}_ct.nii.gz", "{}_pt.nii.gz"], "{}_gtvt.nii.gz"),
        (["{}/planning_CT.nrrd", "{}/fdg_PET.nrrd"], "{}/structures/mask_GTV-1.nrrd"),
        (["CT/{}.mha", "PET/{}.mha"], "masks/{}.mha"),
        (["site/CT_{}.nii", "site/PET_{}.nii"], "site/seg_{}.nii"),
    ],
)
def test_custom_layouts(run, images, mask):
    for patient, region in (("a1", PRIMARY), ("a12", NODE)):
        write_volumes(
            **{name.format(patient): None for name in images}, **{mask.format(patient): region}
        )
    scan_cohort(run)
    assert extract_volumes(run) == {"a1": [2 * PRIMARY.sum()] * 2, "a12": [2 * NODE.sum()] * 2}


def test_node_files_are_joined_and_missing_file_is_not_n0(run):
    write_volumes(
        **{f"{p}/{name}.nii": v for p in "ab" for name, v in (("CT", None), ("GTVp", PRIMARY))}
    )
    write_volumes(**{"a/GTVn1.nii": NODE, "a/GTVn2.nii": PRIMARY})
    assert scan_cohort(run)["b"]["region:GTVn"] == ""
    assert extract_volumes(run) == {"a": [2 * PRIMARY.sum(), 2 * (NODE | PRIMARY).sum()]}


def test_labels_selected_by_number(run):
    write_volumes(**{"a/CT.nii": None, "a/mask.nii": LABEL_MAP})
    scan_cohort(run, "--names", "GTVp=2", "--names", "GTVn=1")
    assert extract_volumes(run) == {"a": [2 * NODE.sum(), 2 * PRIMARY.sum()]}


@pytest.mark.parametrize(
    ("name", "options"), [("lung", ()), ("sarcoma", ("--names", "GTVp=CT mask"))]
)
def test_public_cohorts_match_their_cohort_files(run, data, name, options):
    actual = scan_cohort(run, *options, directory=data / name)
    for row in read_rows(data / name / "cohort.csv"):
        for column in (column for column in row if ":" in column):
            assert Path("lists", actual[row["id"]][column]).samefile(data / name / row[column])


def test_scan_refuses_overwrite_and_empty_directory(run):
    Path("export").mkdir()
    assert "holds no DICOM series" in run("scan", "export", succeeds=False)
    assert not Path("cohort.csv").exists()
    Path("cohort.csv").write_text("mine")
    dicom.write_head_and_neck_patient("export/a")
    assert "may hold your corrections" in run("scan", "export", succeeds=False)
    assert Path("cohort.csv").read_text() == "mine"


def test_describe_output(run):
    output = run("describe", dicom.write_head_and_neck_patient("a"))
    for line in (
        "#2 CT: 20 slices, 1 x 1 x 3 mm",
        "70 kg, 350.0 MBq",
        "#4 GTVn L (GTVn)",
        "#1 BODY\n",
    ):
        assert line in output


def test_outputs_contain_no_identifier(run):
    corruptions = {
        "whole": lambda directory: None,
        "gap": lambda directory: (directory / "ct" / "IM3").unlink(),
        "gone": lambda directory: shutil.rmtree(directory / "pet"),
        "emptied": lambda directory: [file.unlink() for file in (directory / "ct").iterdir()],
        "cut": lambda directory: (rs := directory / "rt" / "RS0").write_bytes(
            rs.read_bytes()[:2000]
        ),
        "twice": lambda directory: dicom.save_datasets(
            dicom.create_series(make_texture((3, 4, 4))), directory / "ct", dicom.NAME
        ),
        "renamed": lambda directory: dicom.write_head_and_neck_patient(
            directory, names=[f"GTV_{dicom.NAME}", dicom.PATIENT_ID]
        ),
        "weightless": lambda directory: dicom.write_head_and_neck_patient(
            directory, PatientWeight=None
        ),
    }
    for name in corruptions:
        dicom.write_head_and_neck_patient(f"{IDENTIFYING_PATH} {name}", f"{dicom.PATIENT_ID}{name}")
    texts = [run("scan", "export")]
    for name, corrupt in corruptions.items():
        corrupt(Path(f"{IDENTIFYING_PATH} {name}"))
    texts.append(
        run(
            "extract",
            "--cohort",
            "cohort.csv",
            "--protocol",
            "ct",
            "--protocol",
            "pet",
            "--out",
            "out/f.csv",
        )
    )
    assert texts[-1].count("Left out") == len(corruptions) - 1
    texts.append(
        run(
            "predict", "--cohort", "cohort.csv", "--model", "lung-ct-survival", "--out", "out/r.csv"
        )
    )
    texts += [run("scan", "export", "--overwrite"), run("describe", f"{IDENTIFYING_PATH} renamed")]
    texts += [
        path.read_text("utf-8", "replace") for path in Path("out").rglob("*") if path.is_file()
    ]
    texts += [
        cell for row in read_rows("cohort.csv") for column, cell in row.items() if ":" not in column
    ]
    combined_text = " ".join(texts).lower()
    assert [identifier for identifier in dicom.IDENTIFIERS if identifier in combined_text] == []
    assert "simulated ct one" in combined_text


def test_scanner_subgroup_report_contains_no_identifier(run):
    outcome = simulate_survival_columns(30)
    for n in range(30):
        slices = dicom.create_series(
            make_texture((6, 12, 12), n),
            dicom.create_study_tags(f"{dicom.PATIENT_ID}{n}"),
            Manufacturer="AB"[n % 2],
        )
        structures = dicom.create_structure_set(
            slices, {"GTV": dicom.create_rectangles(slices[1:5], (2, 6 + n % 5), (2, 9))}
        )
        dicom.save_datasets([*slices, structures], f"{IDENTIFYING_PATH} {n}")
    rows = list(scan_cohort(run).values())
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    write_table(Path("lists/cohort.csv"), columns | {key: outcome[key] for key in ("days", "died")})
    run("extract", "--cohort", "lists/cohort.csv", "--protocol", "ct", "--out", "f.csv")
    tables = (
        "--features",
        "f.csv",
        "--clinical",
        "lists/cohort.csv",
        "--time",
        "days",
        "--event",
        "died",
    )
    output = run(
        "train",
        *tables,
        "--recipe",
        "cox",
        "--subgroup",
        "scanner_CT",
        "--out",
        "m.romodel",
        "--report",
        "r",
    )
    with zipfile.ZipFile("m.romodel") as model:
        texts = [model.read(name).decode(errors="replace") for name in model.namelist()]
    texts += [
        output,
        *(Path("r", name).read_text("utf-8") for name in ("report.html", "metrics.json")),
    ]
    assert "b ct one" in texts[-2].lower()
    assert [
        identifier for identifier in dicom.IDENTIFIERS if identifier in " ".join(texts).lower()
    ] == []


def test_nifti_error_names_column_and_not_path(run):
    write_volumes(**{"CT.nii": None, "mask.nii": PRIMARY, f"{dicom.NAME}.nii": LABEL_MAP})
    masks = [
        "mask.nii",
        f"{dicom.NAME}.nii",
        f"mask.nii + {dicom.NAME}.nii#3",
        f"{dicom.NAME}.mrk.json",
    ]
    write_table(
        Path("export/c.csv"), {"id": "abcd", "image:CT": ["CT.nii"] * 4, "region:GTVp": masks}
    )
    run("extract", "--cohort", "export/c.csv", "--protocol", "ct", "--out", "f.csv")
    failed = json.loads(Path("f.notes.json").read_text("utf-8"))["failed"]
    assert [reason.startswith("The path under region:GTVp ") for reason in failed.values()] == [
        True
    ] * 3
    assert "Quill" not in str(failed)


def test_pydicom_is_imported_lazily():
    script = "import sys, radiomics_outcome.worker.router, radiomics_outcome.cli.main; print(*sys.modules)"
    assert (
        "pydicom" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )
