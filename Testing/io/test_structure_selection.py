"""Selection of structures, patient identity checks, redaction and cache dependencies."""

import numpy as np
import pytest

import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.structure_names import match_names
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.io.artifacts.digests import compute_case_digest, get_file_stats
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.identifiers import redact_identifiers
from radiomics_outcome.io.images.regions import read_region
from support import make_protocol, make_texture

SETTINGS = make_protocol().parts[0].setting


def write_patient(directory, structures, study_tags=None, stem=""):
    """Write a CT and an RTSTRUCT. `structures` maps each name to its slice indices."""
    slices = dicom.create_series(make_texture((14, 8, 8)), study_tags)
    contours = {
        name: dicom.create_rectangles([slices[n] for n in slice_indices], (2, 6), (2, 6))
        for name, slice_indices in structures.items()
    }
    dicom.save_datasets(slices, directory, f"{stem}IM")
    dicom.save_datasets([dicom.create_structure_set(slices, contours)], directory, f"{stem}RS")
    return slices


@pytest.mark.parametrize(
    ("name", "empty_name", "region"),
    [
        ("SpinalCord", "Lens", "GTVp"),
        ("Parotid_L", "Lens", "GTVn"),
        ("SpinalCord", "Lens", "parotid"),
        ("GTV+N", "Lens", "GTVp"),
        ("LN2", "Lens", "GTVp"),
        ("ROI 1", "GTVp", "GTVp"),
        ("GTV boost", "GTVp", "GTVp"),
    ],
)
def test_single_incompatible_structure_is_refused(tmp_path, name, empty_name, region):
    write_patient(tmp_path, {empty_name: [], name: [1, 2]})
    with pytest.raises(InputError, match=f"no segment whose name matches {region}"):
        read_region("RS0", tmp_path, SETTINGS, region)


@pytest.mark.parametrize(
    ("name", "display_name"), [("Segment_1", "Segment_1"), ("GTV larynx Zebedee", "GTV larynx …")]
)
def test_single_compatible_structure_is_used_and_named(tmp_path, name, display_name):
    write_patient(tmp_path, {"Lens": [], name: [1, 2]})
    case = CaseFiles("", {"CT": "."}, {"GTVp": "."}, base_directory=tmp_path).load_case(
        make_protocol()
    )
    diagnostics = extract_case_features(case, make_protocol()).regions["CT.GTVp"]
    assert (diagnostics.voxels, diagnostics.method.endswith(f"from '{display_name}'")) == (32, True)


NODE_NAMES = ("GTVn2", "GTV N+", "GTVn_II_L", "GTV LN left 70Gy", "GTV GG < 1cm", "Lymph node 2")
NON_NODE_NAMES = (
    "GTVn 1cm",
    "GTVn_0.5 cm",
    "Lymph nodes elective",
    "Nodes_Level_II_L",
    "LN_Neck_II_L",
)
AMBIGUOUS_NAMES = (
    *("GTV+N", "GTV + LN", "GTV N+T", "GTVn+p", "GTVn-p", "GTVn_old", "GTVn PET", "GTVn2 15mm"),
    *("LN2", "N1", "LN", "L LN", "Node level II", "Ganglion stellate"),
)


@pytest.mark.parametrize("name", [*NODE_NAMES, *NON_NODE_NAMES, *AMBIGUOUS_NAMES])
def test_node_name_classification(name):
    matches = match_names(["GTVp", "GTVn", name])
    nodes = {} if name in AMBIGUOUS_NAMES else {"GTVn": [1, 2] if name in NODE_NAMES else [1]}
    assert matches.matched == {"GTVp": [0]} | nodes
    assert matches.ambiguous == ({} if nodes else {"GTVn": [1, 2]})


@pytest.mark.parametrize("frame", [None, "1.2.3.4"])
def test_structures_of_other_patient_are_refused(tmp_path, frame):
    write_patient(
        tmp_path / "b",
        {"GTVp": [1, 2]},
        dicom.create_study_tags("b") | {"FrameOfReferenceUID": "1.2.3.4"},
    )
    slices = dicom.create_series(
        make_texture((14, 8, 8)), dicom.create_study_tags("a"), FrameOfReferenceUID=frame
    )
    dicom.save_datasets(slices, tmp_path / "a")
    case = CaseFiles("", {"CT": "a"}, {"GTVp": "b"}, base_directory=tmp_path).load_case(
        make_protocol()
    )
    with pytest.raises(InputError, match="another Patient ID than the CT"):
        extract_case_features(case, make_protocol())


def test_union_across_patients_is_refused(tmp_path):
    for name in "ab":
        write_patient(
            tmp_path / name,
            {"GTVn": [1]},
            dicom.create_study_tags(name) | {"FrameOfReferenceUID": "1.2"},
        )
    with pytest.raises(InputError, match="different patients"):
        read_region("a/RS0 + b/RS0", tmp_path, SETTINGS, "GTVn")


def test_slice_gap_is_flagged_except_for_nodes(tmp_path):
    write_patient(tmp_path, dict.fromkeys(("GTVp", "GTVn", "GTV2"), (1, 2, 3, 7, 8, 9, 12, 13)))
    assert read_region("RS0#GTVp", tmp_path, SETTINGS).notes[0].startswith("5 slices within it")
    assert read_region("RS0#GTVn", tmp_path, SETTINGS).notes == ()
    assert read_region("RS0#GTV2", tmp_path, SETTINGS, "GTVn").notes == ()


@pytest.mark.parametrize(
    ("name", "display_name"),
    [
        *((f"GTV_{part}", "GTV_…") for part in ("4471902", "20190823", "11.03.1947", "1947-03-11")),
        *((f"GTV {part}", "GTV …") for part in ("11/03/47", "11Mar1947", "Mueller", "MULLER")),
        *((f"GTV {part}", "GTV …") for part in ("Müller", "Jörg", "Rene", "Soren")),
        *((name, name) for name in ("GTV_67.5gy", "GTV_7000cGy", "GTVn 1_2", "Sättiger 肺")),
    ],
)
def test_identifiers_are_redacted(name, display_name):
    assert redact_identifiers(name, ["Müller^Joerg René^Søren"]) == display_name


def test_digest_includes_sibling_series(tmp_path):
    study_tags = dicom.create_study_tags()
    slices = write_patient(tmp_path / "plan", {"GTVp": [1, 2]}, study_tags)
    dicom.save_datasets(
        dicom.create_pet_series(np.full((14, 8, 8), 2500), study_tags), tmp_path / "pet"
    )
    case = CaseFiles("", {"PET": "pet"}, {"GTVp": "plan/RS0"}, base_directory=tmp_path)
    original_digest = compute_case_digest(case)
    for file in (tmp_path / "plan").glob("IM*"):
        file.unlink()
    assert compute_case_digest(case) != original_digest
    dicom.save_datasets(slices, tmp_path / "plan")
    assert compute_case_digest(case) == original_digest


def test_digest_ignores_unrelated_files(tmp_path):
    write_patient(tmp_path, {"GTVp": [1, 2]}, dicom.create_study_tags("a"))
    case = CaseFiles("", {"CT": ".#2"}, {"GTVp": "RS0"}, base_directory=tmp_path)
    original_digest = compute_case_digest(case)
    dicom.save_datasets(
        dicom.create_series(make_texture((3, 8, 8)), SeriesNumber=3), tmp_path, "other"
    )
    (tmp_path / "features.csv").write_text("id")
    assert (compute_case_digest(case), len(get_file_stats(case))) == (original_digest, 15)
    (tmp_path / "IM3").write_bytes((tmp_path / "IM3").read_bytes()[:-1] + b"\1")
    assert compute_case_digest(case) != original_digest
