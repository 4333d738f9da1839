"""Run by the peer's own Python, which lacks our package.

With no arguments it answers each line of standard input, a job and some patients' files, with their
seconds and the last one's values. With a cohort file, a job, a directory and a number of workers, it
makes that cohort's table.
"""

import csv
import json
import sys
import time
from functools import cache
from itertools import product
from pathlib import Path

from pictologics import RadiomicsPipeline, load_image

FAMILIES = ["intensity", "glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
BANDS = ["".join(band) for band in product("LH", repeat=3)]


def create_step(name, **parameters):
    """Return one step of a Pictologics configuration."""
    return {"step": name, "params": parameters}


@cache
def build_pipeline(shape, resampled, wavelets):
    """Return a job's pipeline and the names of the configurations to run."""
    pipeline, discretisation = (
        RadiomicsPipeline(),
        create_step("discretise", method="FBN", n_bins=32),
    )
    resampling_steps = (
        [create_step("resample", new_spacing=(1, 1, 1), interpolation="linear")]
        if resampled
        else []
    )
    families = [*FAMILIES, "morphology"] if shape else FAMILIES
    pipeline.add_config(
        "original",
        [*resampling_steps, discretisation, create_step("extract_features", families=families)],
    )
    for band in BANDS:
        wavelet = create_step(
            "filter",
            type="wavelet",
            wavelet="coif1",
            level=1,
            decomposition=band,
            boundary="mirror",
        )
        pipeline.add_config(
            band,
            [
                *resampling_steps,
                wavelet,
                discretisation,
                create_step("extract_features", families=FAMILIES),
            ],
        )
    return pipeline, ["original", *BANDS] if wavelets else ["original"]


def serve_requests():
    """Answer each JSON request on standard input with one line of JSON."""
    load_cached_image = cache(load_image)
    for line in sys.stdin:
        job, patients = json.loads(line)
        (pipeline, names), times = build_pipeline(*job), []
        # Patients alternate, so that no run finds the last one's results in a cache.
        for case in [tuple(map(load_cached_image, files)) for files in patients]:
            start = time.perf_counter()
            results = pipeline.run(*case, config_names=names)
            times.append(time.perf_counter() - start)
            assert all(values.notna().sum() > 80 for values in results.values())
        pipeline.clear_log()
        print(json.dumps([times, results["original"].to_dict()]), flush=True)


def extract_cohort(cohort, job, directory, worker_count):
    """Write the cohort's features.csv in `directory`."""
    pipeline, names = build_pipeline(*json.loads(job))
    with Path(cohort).open(newline="", encoding="utf-8") as file:
        cases = [
            {"subject_id": row["id"], "image": row["image:CT"], "mask": row["region:GTVp"]}
            for row in csv.DictReader(file)
        ]
    table = pipeline.run_batch(cases, directory, names, int(worker_count), show_progress=False)
    assert (table["status"] == "completed").all()
    table.to_csv(Path(directory) / "features.csv")


if __name__ == "__main__":
    if sys.argv[1:]:
        extract_cohort(*sys.argv[1:])
    else:
        serve_requests()
