"""The built-in engine compared with peers, on regions in memory and on a cohort's files."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from math import isclose
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from radiomics_outcome.core.parallel import CORE_COUNT
from radiomics_outcome.features.catalogue import load_catalogue
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.io.cases import CaseFiles
from support import WAVELETS, make_protocol, write_table

from .timing import list_public_cohorts, measure_seconds, print_table, write_simulated_patients

PICTOLOGICS_SCRIPT = Path(__file__).with_name("pictologics_peer.py")
# By IBSI code: a value of each family shows that the two engines did the same work.
COMPARED_FEATURES = {
    "firstorder": "Variance",
    "glcm": "JointEntropy",
    "glrlm": "RunEntropy",
    "glszm": "ZoneEntropy",
    "gldm": "DependenceEntropy",
    "ngtdm": "Complexity",
}


class ExtractionJob(NamedTuple):
    """The options of an extraction that both engines support."""

    shape: bool = True
    resampled: bool = False
    wavelets: bool = False

    @property
    def document(self):
        """Pictologics has no MCC, and merges the directions' matrices."""
        families = dict.fromkeys(COMPARED_FEATURES, "ibsi")
        families["glcm"] = [name for name, entry in load_catalogue()["glcm"].items() if entry.ibsi]
        if self.shape:
            # Its morphology also has four densities that we lack, of the OMBB and the MVEE.
            families |= {"shape": "ibsi", "spatial": ["CentreOfMassShift", "IntegratedIntensity"]}
        setting = {"binCount": 32, "weightingNorm": "no_weighting"}
        if self.resampled:
            setting |= {"resampledPixelSpacing": [1, 1, 1], "interpolator": "sitkLinear"}
            setting["maskInterpolator"] = "sitkNearestNeighbor"
        document = {"conventions": "ibsi", "featureClass": families, "setting": setting}
        return document | WAVELETS if self.wavelets else document


JOBS = {
    "original, no morphology": ExtractionJob(shape=False),
    "original": ExtractionJob(),
    "resampled to 1 mm": ExtractionJob(resampled=True),
    "with 8 wavelet bands": ExtractionJob(wavelets=True),
    "resampled, with the bands": ExtractionJob(resampled=True, wavelets=True),
}


def find_peer_python():
    """Return the interpreter in PEER_PYTHON, or None if it does not exist."""
    python = os.environ.get("PEER_PYTHON", "")
    if Path(python).is_file():
        return python
    print("\nPictologics is skipped: it needs python3.12, from which make sets up .venv-peers.")
    return None


def _measure_both_engines(peer, job, patients, cases):
    """Return the peer's and the built-in mean seconds, and whether the values agree within 1%.

    The engines alternate, so that background load affects both.
    """
    protocol, peer_seconds, builtin_seconds = make_protocol(job.document), [], []
    start = time.perf_counter()
    while len(builtin_seconds) < 3 or time.perf_counter() - start < 1:
        print(json.dumps([job, patients], default=str), file=peer.stdin, flush=True)
        times, peer_values = json.loads(peer.stdout.readline())
        peer_seconds.append(times)
        # Its threads spin for a moment after their work.
        time.sleep(0.02)
        builtin_seconds.append(
            [measure_seconds(partial(extract_case_features, case, protocol), 1) for case in cases]
        )
        time.sleep(0.002)
    builtin_values = extract_case_features(cases[-1], protocol).values
    by_code = {name.rpartition("_")[2]: value for name, value in peer_values.items()}
    is_within_tolerance = all(
        isclose(
            builtin_values[f"I.R.original_{family}_{name}"],
            by_code[load_catalogue()[family][name].ibsi],
            rel_tol=0.01,
        )
        for family, name in COMPARED_FEATURES.items()
    )
    return (
        np.min(peer_seconds, axis=0).mean(),
        np.min(builtin_seconds, axis=0).mean(),
        is_within_tolerance,
    )


def compare_with_pictologics():
    """Time each of `JOBS` in both engines, on regions in memory."""
    if not (python := find_peer_python()):
        return
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def generate_rows(peer, groups):
        for name, patients in groups.items():
            files = (CaseFiles("", {"I": str(image)}, {"R": str(mask)}) for image, mask in patients)
            cases = [case_files.load_case(make_protocol()) for case_files in files]
            for title, job in JOBS.items():
                # The longest job has only every third real patient, or it would take minutes.
                stride = 3 if job.resampled and job.wavelets and "simulated" not in name else 1
                mean_voxel_count = np.mean(
                    [case.regions["R"].mask.sum() for case in cases[::stride]]
                )
                peer_seconds, builtin_seconds, is_within_tolerance = _measure_both_engines(
                    peer, job, patients[::stride], cases[::stride]
                )
                times = (f"{1000 * mean:.2f} ms" for mean in (peer_seconds, builtin_seconds))
                ratio = f"{peer_seconds / builtin_seconds:.1f}"
                yield (
                    name,
                    f"{mean_voxel_count:,.0f}",
                    title,
                    *times,
                    ratio,
                    "yes" if is_within_tolerance else "NO",
                )

    with (
        TemporaryDirectory() as directory,
        subprocess.Popen([python, "-P", PICTOLOGICS_SCRIPT], **pipes) as peer,
    ):
        groups = {
            "simulated, small": write_simulated_patients(directory, 1000, 12),
            **list_public_cohorts(),
            "simulated, large": write_simulated_patients(directory, 288_000),
        }
        print_table(
            "The features that both have, 32 bins, mean time for a patient",
            ["Regions", "Voxels", "Job", "Pictologics", "Ours", "Times faster", "Within 1%"],
            generate_rows(peer, groups),
        )


def compare_cohort_extraction():
    """Time whole processes on every core, start-up and file I/O included."""
    if not (python := find_peer_python()):
        return

    def measure_run(command):
        """In an empty directory, where neither engine finds results to resume from."""
        with TemporaryDirectory() as directory:
            run = partial(subprocess.run, command, cwd=directory, check=True, capture_output=True)
            return measure_seconds(run, 1)

    def write_inputs(directory, patients, document):
        images, masks = zip(*patients)
        columns = {"id": [f"p{n}" for n in range(len(images))], "image:CT": images}
        cohort = write_table(directory / "cohort.csv", columns | {"region:GTVp": masks})
        (directory / "protocol.json").write_text(json.dumps(document), "utf-8")
        options = "--cohort", cohort, "--protocol", directory / "protocol.json", "--out", "f.csv"
        return cohort, [sys.executable, "-m", "radiomics_outcome", "extract", *options]

    def build_row(peer, patients, peer_seconds, command):
        builtin_seconds = min(measure_run(command) for _ in range(2))
        return (
            peer,
            len(patients),
            f"{peer_seconds:.1f} s",
            f"{builtin_seconds:.1f} s",
            f"{peer_seconds / builtin_seconds:.1f}",
        )

    def generate_rows(directory):
        job, patients = ExtractionJob(wavelets=True), list_public_cohorts(stride=0)["lung CT"]
        cohort, command = write_inputs(directory, patients, job.document)
        # Pictologics parallelises over kernels or over patients; the faster of the two is used.
        peer_seconds = min(
            measure_run(
                [python, "-P", PICTOLOGICS_SCRIPT, cohort, json.dumps(job), ".", str(workers)]
            )
            for workers in {1, CORE_COUNT}
        )
        yield build_row("Pictologics", patients, peer_seconds, command)
        patients = list_public_cohorts()["lung CT"]
        cohort, command = write_inputs(
            directory, patients, WAVELETS | {"setting": {"preCrop": True}}
        )
        script = PICTOLOGICS_SCRIPT.with_name("pyradiomics_peer.py")
        peer_seconds = measure_run(
            [sys.executable, "-P", script, cohort, directory / "protocol.json", str(CORE_COUNT)]
        )
        yield build_row("pyradiomics", patients, peer_seconds, command)

    with TemporaryDirectory() as directory:
        print_table(
            "Lung CT with eight wavelet bands, from files to a table",
            ["Peer", "Patients", "Its time", "Ours", "Times faster"],
            generate_rows(Path(directory)),
        )
