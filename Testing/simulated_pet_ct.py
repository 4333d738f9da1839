"""A simulated PET/CT cohort for testing networks.

Positive patients have a primary tumour with high uptake; node uptake is independent of the label.
"""

import numpy as np

from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.images.volumes import write_volume
from support import make_ball, write_table

GRID = Grid.from_spacing((28, 36, 36), (4, 4, 4))
SMALL_M7 = """
extends: huynh-m7
crop: {masks: [GTVp, GTVn], size: [24, 32, 32], spacing: 4}
base: b0
width: 0.25
learning_rate: 0.002
batch: 8
folds: 2
members: 1
first_epoch: 5
"""


def write_patient(directory, name, is_positive, rng):
    """Write one patient's CT, PET and label map; return the cohort table's four file cells."""
    centre = np.array(GRID.shape) / 2 + rng.uniform(-2, 2, 3)
    offset = np.array([0, *rng.choice([-1, 1], 2)]) * 4
    primary, node = (
        make_ball(GRID.shape, rng.uniform(3, 4.5), centre + side * offset) for side in (1, -1)
    )
    uptake = 1 + primary * rng.normal(18 if is_positive else 6, 1.5) + node * rng.choice([6, 18])
    volumes = {
        "CT": rng.normal(40, 15, GRID.shape) + 40 * (primary | node),
        "PET": uptake * rng.normal(1, 0.05, GRID.shape),
        "labels": np.where(primary, 1, 2 * node).astype(np.uint8),
    }
    for kind, voxels in volumes.items():
        write_volume(directory / f"{name}-{kind}.nrrd", voxels, GRID)
    return [f"{name}-{kind}" for kind in ("CT.nrrd", "PET.nrrd", "labels.nrrd#1", "labels.nrrd#2")]


def write_pet_ct_cohort(path, patient_count, seed=0):
    """Write a cohort table to `path`, and its images to the same directory."""
    rng, labels = np.random.default_rng(seed), np.arange(patient_count) % 2
    ids = [f"simulated-{seed}-{n:03}" for n in range(patient_count)]
    files = zip(*(write_patient(path.parent, *patient, rng) for patient in zip(ids, labels)))
    columns = dict(zip(["image:CT", "image:PET", "region:GTVp", "region:GTVn"], files))
    clinical_columns = {
        "ill": labels,
        "shuffled": rng.permutation(labels),
        "age": rng.normal(60 + 6 * labels, 8),
    }
    return write_table(path, {"id": ids} | columns | clinical_columns)


def build_case_options(directory, name):
    """Return the command-line options for one patient's images and regions."""
    return [
        *(
            "--image",
            f"CT={directory / name}-CT.nrrd",
            "--image",
            f"PET={directory / name}-PET.nrrd",
        ),
        *("--region", f"GTVp={directory / name}-labels.nrrd#1"),
        *("--region", f"GTVn={directory / name}-labels.nrrd#2"),
    ]
