"""Small images, regions and tables for tests."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np

from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.features.protocol import Protocol
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.artifacts.presets import load_protocol
from radiomics_outcome.model.case_scoring import score_case

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
WAVELETS = {"imageType": {"Original": {}, "Wavelet": {}}}


def make_protocol(document=None, **setting):
    if isinstance(document, str):
        return load_protocol(document)
    return Protocol.from_document(
        (document or {}) | ({"setting": setting} if setting else {}), "test", "test"
    )


def make_ball(shape, radius, centre=None, spacing=(1, 1, 1)):
    centre = (np.array(shape) - 1) / 2 if centre is None else centre
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - centre) * spacing
    return np.linalg.norm(offsets, axis=-1) <= radius


def make_texture(shape, seed=0, spread=60):
    return np.random.default_rng(seed).normal(40, spread, shape).round()


class MeasuredFeatures(dict):
    """Values by bare name, with the `reasons`, `warnings` and `diagnostics` that came with them."""


def measure_features(
    voxels, mask, protocol=None, grid=None, mask_grid=None, role="CT", engine="builtin"
):
    grid = grid or Grid.from_spacing(voxels.shape)
    region = mask if isinstance(mask, Region) else Region.from_mask(mask, mask_grid or grid)
    result = extract_case_features(
        Case({role: Image(voxels, grid)}, {"GTVp": region}),
        protocol or make_protocol(),
        None,
        engine,
    )
    prefix_length = len(f"{role}.GTVp.")
    measured = MeasuredFeatures(
        {name[prefix_length:]: value for name, value in result.values.items()}
    )
    measured.reasons = {name[prefix_length:]: reason for name, reason in result.reasons.items()}
    measured.warnings, measured.diagnostics = (
        " ".join(result.warnings),
        result.regions[f"{role}.GTVp"],
    )
    return measured


def reorder_axes(voxels, grid, order, flips):
    """The same object in the patient, stored with other axes."""
    voxels, affine = voxels.transpose(order), grid.affine[:, [*order, 3]]
    for axis in np.flatnonzero(flips):
        voxels = np.flip(voxels, axis)
        affine[:, 3] += affine[:, axis] * (voxels.shape[axis] - 1)
        affine[:, axis] *= -1
    return np.ascontiguousarray(voxels), Grid(voxels.shape, affine)


def write_table(path, columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values())])
    return path


def read_rows(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def simulate_survival_columns(patient_count, noise_features=3, effect=1.0, seed=0):
    """Simulated: `signal` raises the hazard, and the other columns are noise."""
    random = np.random.default_rng(seed)
    signal = random.normal(size=patient_count)
    survival_days, follow_up = (
        random.exponential(900 * np.exp(-effect * signal)),
        random.uniform(300, 2500, patient_count),
    )
    return {
        "id": [f"s{seed}-{n:03}" for n in range(patient_count)],
        "signal": signal,
        **{f"noise{n}": random.normal(size=patient_count) for n in range(noise_features)},
        "days": np.ceil(np.minimum(survival_days, follow_up)),
        "died": (survival_days <= follow_up).astype(int),
    }


def get_lung_paths(number):
    stem = DATA / "lung" / "images" / f"patient_{number:03}"
    return f"{stem}_CT.nii.gz", f"{stem}_mask.nii.gz"


def get_sarcoma_paths(number, role="CT"):
    stem = DATA / "sarcoma" / f"STS_{number:03}" / role
    return f"{stem}_image.nii.gz", f"{stem}_mask.nii.gz"


def run_without_modules(modules, *arguments, **options):
    """The command line, in a fresh process to which these modules seem not to be installed."""
    program = f"""
import sys
from importlib.machinery import PathFinder
def find_spec(name, *arguments, find=PathFinder.find_spec):
    return None if name in {modules} else find(name, *arguments)
PathFinder.find_spec = find_spec
from radiomics_outcome.cli.main import main
main()"""
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def score_loaded_case(model, case, threaded=True):
    return score_case(model, lambda _: case, "builtin", threaded)
