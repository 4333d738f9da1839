"""Cohorts of simulated patients: failures, interruption, the result cache and a cluster."""

import ctypes
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from radiomics_outcome.core.child_process import COHORT_PROCESS, ChildProcess
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.progress import ignore_progress
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.artifacts import digests, result_store
from radiomics_outcome.io.artifacts.digests import compute_case_digest
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.images.volumes import write_volume
from radiomics_outcome.io.tables.feature_tables import read_features
from radiomics_outcome.workflows.execution import batches, cluster
from radiomics_outcome.workflows.execution.batches import map_cases
from radiomics_outcome.workflows.execution.patient_source import PatientSource
from radiomics_outcome.workflows.execution.runner import ExecutionOptions
from radiomics_outcome.workflows.extraction import features
from radiomics_outcome.workflows.extraction.features import run_extraction
from radiomics_outcome.workflows.prediction.runs import predict_cohort
from support import ROOT, make_ball, make_texture, read_rows, write_table

GRID = Grid.from_spacing((16, 16, 16))
MASK = make_ball(GRID.shape, 6)
IDS = ["007", "b", "c", "d", "e", "f"]
MEAN = "CT.GTVp.original_firstorder_Mean"
EXTRACT = ("extract", "--cohort", "c.csv", "--protocol", "ct", "--out")
CHILD_ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT / "RadiomicsOutcome")}
# The real command, in which the fourth patient, or any training, never ends.
STALLING_SCRIPT = """
import signal, sys, threading
from concurrent.futures import ThreadPoolExecutor
from radiomics_outcome.cli.main import main
from radiomics_outcome.workflows.extraction import features
from radiomics_outcome.workflows.study import runs

def stall(*_):
    print("stalled", file=sys.stderr, flush=True)
    threading.Event().wait()

def train(*_, **__):
    with ThreadPoolExecutor() as pool:
        pool.submit(stall).result()

def extract(protocol, engine, case, threaded):
    if case.id == "d":
        stall()
    return features.extract_case_features(case.load_case(protocol), protocol, None, engine, threaded)

runs.run_training, features._extract_case = train, extract
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")


def write_cohort(directory, ids=IDS, **other_columns):
    files = {"image:CT": [f"{p}.nrrd" for p in ids], "region:GTVp": ["mask.nrrd#1"] * len(ids)}
    write_table(directory / "c.csv", {"id": ids, **files, **other_columns})


@pytest.fixture(autouse=True)
def cohort(tmp_path):
    for seed, patient in enumerate(IDS):
        write_volume(tmp_path / f"{patient}.nrrd", make_texture(GRID.shape, seed), GRID)
    write_volume(tmp_path / "mask.nrrd", np.where(MASK, 1, 2).astype(np.uint8), GRID)
    write_cohort(tmp_path)


@pytest.fixture
def in_process(monkeypatch):
    """Run cohorts in the test's process, where its patches apply."""
    monkeypatch.setattr(COHORT_PROCESS, "run", lambda task, on_message: task(on_message))


@pytest.fixture
def pop_loaded_ids(monkeypatch, in_process):
    """A function that returns the ids of the patients pop_loaded_ids since its last call."""
    loaded_ids, load = [], CaseFiles.load_case
    monkeypatch.setattr(
        CaseFiles, "load_case", lambda c, *arguments: loaded_ids.append(c.id) or load(c, *arguments)
    )

    def pop_ids():
        result, loaded_ids[:] = sorted(loaded_ids), []
        return result

    return pop_ids


def read_means(path="f.csv"):
    return {row["id"]: float(row[MEAN]) for row in read_rows(path)}


def compute_expected_means(ids=IDS):
    return pytest.approx(
        {p: make_texture(GRID.shape, IDS.index(p))[MASK].mean() for p in ids}, 1e-14
    )


def signal_stalled_command(signal_number, arguments, directory):
    command = [sys.executable, "-c", STALLING_SCRIPT, *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=directory, env=CHILD_ENVIRONMENT, **pipes) as child:
        try:
            assert child.stderr.readline() == "stalled\n"
            child.send_signal(signal_number)
            return child.wait(120), child.stderr.read()
        finally:
            child.kill()


@posix_only
@pytest.mark.parametrize(
    ("name", "expected_exit"), [("SIGKILL", (-9, "")), ("SIGINT", (130, "Stopped.\n"))]
)
def test_interrupted_run_resumes(run, tmp_path, pop_loaded_ids, name, expected_exit):
    actual_exit = signal_stalled_command(
        signal.Signals[name], [*EXTRACT, "f.csv", "--jobs", "1"], tmp_path
    )
    assert actual_exit == expected_exit
    assert not (tmp_path / "f.csv").exists()
    assert "3 of 6 patients were unchanged" in run(*EXTRACT, "f.csv")
    assert pop_loaded_ids() == ["d", "e", "f"]
    run(*EXTRACT, "whole.csv")
    for kind in ("csv", "notes.json"):
        assert (tmp_path / f"f.{kind}").read_bytes() == (tmp_path / f"whole.{kind}").read_bytes()
    assert read_means() == compute_expected_means()


@posix_only
def test_interrupt_does_not_wait_for_training_threads(tmp_path):
    train = ["train", "--features", "c.csv", "--label", "y", "--recipe", "logistic", "--out", "m"]
    assert signal_stalled_command(signal.SIGINT, train, tmp_path) == (130, "Stopped.\n")


def test_reordered_cohort_resumes(run, tmp_path, pop_loaded_ids):
    original_content = (tmp_path / "b.nrrd").read_bytes()
    (tmp_path / "b.nrrd").write_bytes(original_content[:200])
    write_cohort(tmp_path, ["007", "b", "c"])
    assert "Left out b: The path under image:CT is damaged" in run(*EXTRACT, "f.csv")
    assert list(json.loads((tmp_path / "f.notes.json").read_text("utf-8"))["failed"]) == ["b"]
    pop_loaded_ids()
    (tmp_path / "b.nrrd").write_bytes(original_content)
    write_cohort(tmp_path, order := ["d", "c", "b", "007"])
    run(*EXTRACT, "f.csv")
    assert (pop_loaded_ids(), list(read_means()), read_means()) == (
        ["b", "d"],
        order,
        compute_expected_means(order),
    )


def test_cache_key_uses_file_content(run, tmp_path, pop_loaded_ids):
    def write_image(seed):
        sitk.WriteImage(sitk.GetImageFromArray(make_texture(GRID.shape, seed)), tmp_path / "c.nrrd")
        os.utime(tmp_path / "c.nrrd", (0, 0))

    write_image(2)
    run(*EXTRACT, "f.csv")
    pop_loaded_ids()
    write_image(0)
    (tmp_path / "d.nrrd").touch()
    run(*EXTRACT, "f.csv")
    assert (pop_loaded_ids(), read_means()["c"]) == (["c"], read_means()["007"])


@pytest.mark.parametrize("change", ["protocol", "label", "engine", "release", "fresh"])
def test_changed_settings_invalidate_cache(run, tmp_path, monkeypatch, pop_loaded_ids, change):
    (tmp_path / "p.yaml").write_text("featureClass: {firstorder: }")
    command = ["extract", "--cohort", "c.csv", "--protocol", "p.yaml", "--out", "f.csv"]
    run(*command)
    run(*command)
    assert pop_loaded_ids() == IDS
    if change == "protocol":
        (tmp_path / "p.yaml").write_text("featureClass: {firstorder: }\nsetting: {binWidth: 5}")
    elif change == "label":
        (tmp_path / "c.csv").write_text((tmp_path / "c.csv").read_text().replace("#1", "#2"))
    elif change == "release":
        monkeypatch.setattr(digests, "compute_code_digest", lambda: "another")
    run(*command, *{"engine": ["--engine", "pyradiomics"], "fresh": ["--fresh"]}.get(change, []))
    assert pop_loaded_ids() == IDS
    assert len(list((tmp_path / ".f.csv.resume").iterdir())) == len(IDS)


def test_moved_directory_keeps_cache(run, tmp_path, pop_loaded_ids):
    run(*EXTRACT, "f.csv")
    pop_loaded_ids()
    moved = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name} 肺") / "Sättiger")
    run("extract", "--cohort", moved / "c.csv", "--protocol", "ct", "--out", moved / "f.csv")
    assert (pop_loaded_ids(), read_means(moved / "f.csv")) == ([], compute_expected_means())


def test_damaged_cache_entry_is_recomputed(run, tmp_path, pop_loaded_ids):
    run(*EXTRACT, "f.csv")
    pop_loaded_ids()
    first, second, *_ = (tmp_path / ".f.csv.resume").iterdir()
    first.write_bytes(first.read_bytes()[:-20])
    second.write_bytes(b"")
    run(*EXTRACT, "f.csv")
    assert (len(pop_loaded_ids()), read_means()) == (2, compute_expected_means())


@pytest.mark.parametrize(
    ("path", "header", "voxels"),
    [
        ("a.mhd", "NDims = 3\r\nElementDataFile = other name.raw\r\n", "other name.raw"),
        ("a.mhd", "ElementDataFile = LIST 2D\nfirst.raw\nsecond.raw\n", "second.raw"),
        ("a.mhd", "ElementDataFile = slices/s%03d.raw 1 9 1\n", "slices/s002.raw"),
        ("a.nhdr", "NRRD0004\ndata file: ./slices/a.raw.gz\n", "slices/a.raw.gz"),
        ("slices", None, "slices/series/0001"),
    ],
)
def test_digest_covers_detached_data(tmp_path, path, header, voxels):
    (tmp_path / voxels).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / voxels).write_text("one")
    if header:
        (tmp_path / path).write_text(header, newline="")
    case = CaseFiles("a", {"CT": path, "PET": ""}, {"GTVn": "none"}, base_directory=tmp_path)
    before = compute_case_digest(case)
    (tmp_path / "unrelated.txt").write_text("")
    assert compute_case_digest(case) == before
    (tmp_path / voxels).write_text("two")
    assert compute_case_digest(case) != before


def test_file_changed_during_run_is_not_cached(run, tmp_path, monkeypatch, in_process):
    load, original_content = CaseFiles.load_case, (tmp_path / "c.nrrd").read_bytes()

    def overwrite_and_load(case, *arguments):
        if case.id == "c":
            shutil.copy(tmp_path / "b.nrrd", tmp_path / "c.nrrd")
        return load(case, *arguments)

    with monkeypatch.context() as patched:
        patched.setattr(CaseFiles, "load_case", overwrite_and_load)
        assert "Left out c: The patient's files changed" in run(*EXTRACT, "f.csv")
    (tmp_path / "c.nrrd").write_bytes(original_content)
    run(*EXTRACT, "f.csv")
    assert read_means() == compute_expected_means()


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (KeyError("Doe^Jane"), "Unexpected error (KeyError in test_execution.py, line"),
        (PermissionError(13, "Permission denied", "c.nrrd"), "A file cannot be read"),
        (MemoryError(), "There was not enough memory"),
    ],
)
def test_exception_fails_only_its_patient(run, monkeypatch, in_process, error, reason):
    load = CaseFiles.load_case

    def load_or_raise(case, *arguments):
        if case.id == "c":
            raise error
        return load(case, *arguments)

    monkeypatch.setattr(CaseFiles, "load_case", load_or_raise)
    assert f"Left out c: {reason}" in run(*EXTRACT, "f.csv")
    assert "Doe" not in Path("f.notes.json").read_text("utf-8")
    assert read_means() == compute_expected_means(set(IDS) - {"c"})


@pytest.mark.parametrize("job_count", [1, 3])
def test_native_crash_fails_only_its_patient(run, monkeypatch, job_count):
    def extract_or_crash(protocol, engine, case, threaded):
        if case.id in ("b", "e"):
            ctypes.string_at(0)
        return features.extract_case_features(
            case.load_case(protocol), protocol, None, engine, threaded
        )

    monkeypatch.setattr(features, "_extract_case", extract_or_crash)
    output = run(*EXTRACT, "f.csv", "--jobs", job_count)
    assert "Left out b: The process crashed" in output
    assert read_means() == compute_expected_means(set(IDS) - {"b", "e"})


def test_child_process_failure_at_startup_ends_run(run, monkeypatch):
    monkeypatch.setattr(batches, "COHORT_PROCESS", ChildProcess("missing_module"))
    assert "ended before its first patient" in run(*EXTRACT, "f.csv", succeeds=False)


def test_validate_cohort_resumes(run, tmp_path, pop_loaded_ids):
    clinical = {"age": [75, 70, 65, 60, 55, 50], "HPV": ["positive"] * 6}
    write_cohort(tmp_path, days=[300, 600, 900, 1200, 1500, 1800], died=[1] * 6, **clinical)
    model = ("--model", "oropharynx-survival", "--time", "days", "--event", "died")
    command = ("validate", "--cohort", "c.csv", *model, "--report", "report")
    run(*command)
    assert pop_loaded_ids() == IDS
    first_metrics = (tmp_path / "report" / "metrics.json").read_text()
    run(*command)
    assert pop_loaded_ids() == []
    assert (tmp_path / "report" / "metrics.json").read_text() == first_metrics
    assert not list((tmp_path / "report").glob(".*"))
    run(*command, "--fresh")
    assert pop_loaded_ids() == IDS


def test_full_disk_keeps_old_table(run, tmp_path, monkeypatch, in_process):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "f.csv").write_text("old")
    monkeypatch.setattr(result_store, "write_files", raise_disk_full)
    output = run(*EXTRACT, "f.csv", "--jobs", "1", succeeds=False)
    assert "cannot be written (No space left" in output
    assert (tmp_path / "f.csv").read_text() == "old"


def test_progress_is_complete_and_results_are_released(tmp_path, monkeypatch, in_process):
    result_references, steps, extract_case = [], [], features._extract_case

    def extract_and_track(*arguments):
        result_references.append(weakref.ref(result := extract_case(*arguments)))
        return result

    monkeypatch.setattr(features, "_extract_case", extract_and_track)
    options = ExecutionOptions(progress=lambda *step: steps.append(step))
    batch = run_extraction(
        PatientSource(cohort=tmp_path / "c.csv"), ["ct"], tmp_path / "f.csv", options
    )
    assert steps == [(done, 6) for done in range(1, 7)]
    assert [reference() for reference in result_references] == [None] * 6
    assert {
        patient: result.values[MEAN] for patient, result in batch.results.items()
    } == compute_expected_means()


def test_prediction_cache_key_uses_clinical_values(run, tmp_path, pop_loaded_ids):
    predict = ("predict", "--cohort", "c.csv", "--model", "oropharynx-survival", "--out")
    write_cohort(tmp_path, age=[60] * 6, HPV=["positive"] * 6)
    run(*predict, "risk.csv")
    pop_loaded_ids()
    write_cohort(tmp_path, age=[60, 75, 60, 60, 60, 60], HPV=["positive"] * 6)
    run(*predict, "risk.csv")
    assert pop_loaded_ids() == ["b"]
    patients = PatientSource(cohort=tmp_path / "c.csv")
    cached, uncached = (
        predict_cohort(load_model("oropharynx-survival"), patients, None, ExecutionOptions(), out)
        for out in (tmp_path / "risk.csv", None)
    )
    assert (cached.reused_count, dict(cached.results)) == (6, uncached.results)


@pytest.mark.parametrize("name", ["f.tsv", "f.csv.gz", "f.xlsx"])
def test_output_formats_hold_same_table(run, name):
    run(*EXTRACT, "f.csv")
    expected_table = read_features(Path("f.csv")).table
    run(*EXTRACT, name)
    run("extract", "--cohort", "c.csv", "--protocol", "pyradiomics", "--out", "f.csv")
    other = read_features(Path(name))
    assert (other.protocol.name, other.table.ids) == ("ct", IDS)
    for column in expected_table.columns:
        np.testing.assert_array_equal(
            other.table.parse_numbers(column), expected_table.parse_numbers(column)
        )


def start_local_cluster(directory, **options):
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=str(directory),
        # Even with no dashboard the scheduler serves its health, by default to everyone.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0", **options},
    )


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with start_local_cluster(tmp_path_factory.mktemp("dask"), allowed_failures=0) as local:
        yield local.scheduler_address


def test_cluster_matches_local_run(run, tmp_path, pop_loaded_ids, scheduler):
    (tmp_path / "c.nrrd").unlink()
    write_cohort(tmp_path, age=[50, 55, 60, 65, 70, 75], HPV=["positive"] * 6)
    predict = ("predict", "--cohort", "c.csv", "--model", "oropharynx-survival", "--out")
    assert "Left out c: " in run(*EXTRACT, "there.csv", "--scheduler", scheduler)
    run(*predict, "risk there.csv", "--scheduler", scheduler)
    assert pop_loaded_ids() == []
    run(*EXTRACT, "here.csv")
    run(*predict, "risk here.csv")
    for name in ("{}here.csv", "risk {}here.csv"):
        assert Path(name.format("t")).read_bytes() == Path(name.format("")).read_bytes()
    assert read_means("there.csv") == compute_expected_means(set(IDS) - {"c"})


def test_cluster_with_other_release_is_refused(run, tmp_path, monkeypatch, scheduler):
    monkeypatch.setattr(digests, "compute_code_digest", lambda: "another")
    assert "other versions" in run(*EXTRACT, "f.csv", "--scheduler", scheduler, succeeds=False)
    assert not (tmp_path / "f.csv").exists()


def test_worker_crash_fails_only_its_patient(tmp_path, scheduler):
    def crash_on_one_case(case, threaded):
        return os._exit(1) if case.id == "c" else [case.id]

    cases = PatientSource(cohort=tmp_path / "c.csv").list_cases()
    with cluster.connect_to_cluster(scheduler, crash_on_one_case, "builtin") as (remote_task, _):
        batch = map_cases(remote_task, cases, 1, ignore_progress, isolate=False)
    assert list(batch.results.values()) == [[patient] for patient in IDS if patient != "c"]
    assert "workers died on this patient" in batch.failures["c"]


def test_lost_scheduler_keeps_cached_results(run, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_TIMEOUT_SECONDS", 3)
    with start_local_cluster(tmp_path / "dask") as local:
        address = local.scheduler_address
        options = ExecutionOptions(jobs=1, scheduler=address, progress=lambda *_: local.close())
        with pytest.raises(InputError, match=r"The cluster at .* failed"):
            run_extraction(PatientSource(cohort=Path("c.csv")), ["ct"], Path("f.csv"), options)
    assert not Path("f.csv").exists()
    assert "of 6 patients were unchanged" in run(*EXTRACT, "f.csv")
    assert read_means() == compute_expected_means()


def test_unreachable_scheduler_is_named(run, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_TIMEOUT_SECONDS", 0.5)
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        output = run(*EXTRACT, "f.csv", "--scheduler", address, succeeds=False)
    assert f"No Dask scheduler answers at {address}" in output


def test_missing_cluster_extra_is_named(run, monkeypatch):
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    output = run(*EXTRACT, "f.csv", "--scheduler", "unused", succeeds=False)
    assert "pip install '.[cluster]'" in output
