"""Measure the shipped segmenter and its baselines on one split, and print Markdown tables."""

import argparse
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from scipy import ndimage, stats

from radiomics_outcome import load_case, load_model, predict_risk
from radiomics_outcome.core.arrays import BoolArray
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid, make_slices
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.itk import to_itk
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.segmentation.geometry import compute_squared_radii, to_position
from radiomics_outcome.segmentation.lung_ct import segment_lung_ct
from radiomics_outcome.segmentation.prompts import LesionPrompt, PromptBox

from .cohorts import (
    DEFAULT_DATA_DIRECTORY,
    SLICE_AXES,
    Lesion,
    get_patient_id,
    iter_lesions,
    read_lesion,
)

_MAX_BOX_ERROR_MM = 5.0
_THRESHOLD_HU = -400
_BOX_METHOD = "network, 3D box"
_PHANTOM_DIRECTORY = Path("ibsi1/ct_radiomics_phantom/nifti")


def rasterise_region(region: Region, grid: Grid) -> BoolArray:
    """Return `region` as a mask of the whole of `grid`."""
    return region.sample_box(grid, np.zeros(3, np.int64), np.array(grid.shape))


def simulate_box(mask: BoolArray, grid: Grid, rng: np.random.Generator) -> PromptBox:
    """Return the bounding box of `mask`, with each side 0 to 5 mm too wide."""
    indices = np.argwhere(mask)
    errors = rng.uniform(0, _MAX_BOX_ERROR_MM, (2, 3)) / grid.spacing
    lower, upper = indices.min(axis=0) - 0.5 - errors[0], indices.max(axis=0) + 0.5 + errors[1]
    centre = to_position(grid, (lower + upper) / 2)
    return PromptBox(centre, grid.affine[:3, :3] * (upper - lower))


def simulate_planar_box(
    mask: BoolArray, grid: Grid, slice_axis: int, rng: np.random.Generator
) -> PromptBox:
    """Return a box around the lesion's section on the slice where that is largest."""
    slice_index = np.moveaxis(mask, slice_axis, 0).sum(axis=(1, 2)).argmax()
    is_on_slice = np.indices(mask.shape, sparse=True)[slice_axis] == slice_index
    box = simulate_box(mask & is_on_slice, grid, rng)
    centre_index = np.linalg.solve(grid.affine, np.r_[box.centre, 1])
    centre_index[slice_axis] = slice_index
    return PromptBox(grid.affine[:3] @ centre_index, box.sides, slice_axis)


def simulate_click(mask: BoolArray, grid: Grid, rng: np.random.Generator) -> LesionPrompt:
    """Return a click on a random voxel that is at least half as deep as the deepest one."""
    region = Region.from_mask(mask, grid)
    depth = ndimage.distance_transform_edt(np.pad(region.mask, 1), grid.spacing)
    index = rng.choice(np.argwhere(depth >= depth.max() / 2)) - 1
    return LesionPrompt(point=to_position(region.grid, index))


def segment_or_return_empty(image: Image, prompt: LesionPrompt) -> BoolArray:
    """Return the network's mask, which is empty if it found no lesion."""
    with suppress(InputError):
        return rasterise_region(segment_lung_ct(image, prompt).region, image.grid)
    return np.zeros(image.grid.shape, bool)


def segment_with_each_method(lesion: Lesion, slice_axis: int, seed: int) -> dict[str, BoolArray]:
    """Return the mask of each method, from prompts that depend only on the lesion and `seed`."""
    image, grid = lesion.image, lesion.image.grid
    expected = rasterise_region(lesion.region, grid)
    rng = np.random.default_rng([crc32(lesion.row["id"].encode()), seed])
    box = simulate_box(expected, grid, rng)
    box_region = Region.from_box(box.centre, box.sides)
    ellipsoid = compute_squared_radii(grid, box.centre, box.sides / 2) <= 1
    is_dense = image.voxels >= _THRESHOLD_HU
    planar_box = simulate_planar_box(expected, grid, slice_axis, rng)
    return {
        _BOX_METHOD: segment_or_return_empty(image, LesionPrompt(box)),
        "network, box on one slice": segment_or_return_empty(image, LesionPrompt(planar_box)),
        "network, single click": segment_or_return_empty(
            image, simulate_click(expected, grid, rng)
        ),
        "threshold in the box": is_dense & rasterise_region(box_region, grid),
        "ellipsoid of the box": ellipsoid,
        "threshold in the ellipsoid": is_dense & ellipsoid,
    }


def measure_lesions(
    lesions: Iterable[Lesion],
    slice_axis: int,
    repeat_count: int,
    score_risk: Callable[[Image, BoolArray], tuple[float, str]] | None = None,
) -> pd.DataFrame:
    """Return a row for each lesion, repeat and method. Only the first repeat is given a risk."""
    rows = []
    for lesion in lesions:
        expected = rasterise_region(lesion.region, lesion.image.grid)
        expected_risk = score_risk(lesion.image, expected) if score_risk else ()
        for seed in range(repeat_count):
            for method, mask in segment_with_each_method(lesion, slice_axis, seed).items():
                row = {
                    "method": method,
                    "id": lesion.row["id"],
                    "patient": get_patient_id(lesion.row),
                    "texture": float(lesion.row.get("texture", "nan")),
                    "volume_ml": expected.sum() * lesion.image.grid.spacing.prod() / 1000,
                    "dice": 2 * (mask & expected).sum() / (mask.sum() + expected.sum()),
                    "volume_ratio": mask.sum() / expected.sum(),
                }
                if score_risk and not seed and method.startswith("network") and mask.any():
                    names = "score", "group", "expert_score", "expert_group"
                    row |= zip(names, (*score_risk(lesion.image, mask), *expected_risk))
                rows.append(row)
    return pd.DataFrame(rows)


def print_overlap_table(title: str, table: pd.DataFrame) -> None:
    """Print each method's mean Dice, with a bootstrap interval over patients, and volume ratios."""
    thirds, edges = pd.qcut(table["volume_ml"], 3, labels=False, retbins=True)
    print(f"\n{title}: {table['id'].nunique()} lesions of {table['patient'].nunique()} patients")
    print(f"Volume thirds (mL): {edges.round(2)}\n")
    print("| Method | Mean Dice (95% CI) | Volume ratio by third | Empty |\n|---|---|---|---|")
    for method, rows in table.groupby("method", sort=False):
        totals = rows.groupby("patient")["dice"].agg(["sum", "count"]).to_numpy()
        resampled = np.random.default_rng(0).choice(totals, (2000, len(totals))).sum(axis=1)
        low, high = np.quantile(resampled[:, 0] / resampled[:, 1], [0.025, 0.975])
        ratios = ", ".join(
            f"{ratio:.2f}" for ratio in rows.groupby(thirds)["volume_ratio"].median()
        )
        dice_text = f"{rows['dice'].mean():.3f} ({low:.2f} to {high:.2f})"
        print(f"| {method} | {dice_text} | {ratios} | {(rows['volume_ratio'] == 0).mean():.1%} |")
    subsolid = table[(table["method"] == _BOX_METHOD) & (table["texture"] < 3.5)]
    if len(subsolid):
        print(
            f"\nTexture < 3.5: {subsolid['id'].nunique()} nodules, Dice {subsolid['dice'].mean():.3f}"
        )


def create_risk_scorer() -> Callable[[Image, BoolArray], tuple[float, str]]:
    """Return a function that gives the score and risk group of `lung-ct-survival` for a mask."""
    model = load_model("lung-ct-survival")

    def score_risk(image: Image, mask: BoolArray) -> tuple[float, str]:
        images = {"CT": to_itk(image.voxels, image.grid)}
        case = load_case(images, {"GTVp": to_itk(mask.astype(np.uint8), image.grid)})
        risk = predict_risk(model, case, progress=False).iloc[0]
        return risk["score"], risk["group"]

    return score_risk


def print_risk_table(table: pd.DataFrame) -> None:
    """Print the agreement of risks from automatic contours with those from the expert's."""
    print(
        "\n| Method | Spearman | Median, largest score difference | Same group |\n|---|---|---|---|"
    )
    for method, rows in table.dropna(subset="score").groupby("method", sort=False):
        correlation = stats.spearmanr(rows["score"], rows["expert_score"]).statistic
        differences = (rows["score"] - rows["expert_score"]).abs()
        same_count = (rows["group"] == rows["expert_group"]).sum()
        print(
            f"| {method} | {correlation:.2f} | {differences.median():.2f}, {differences.max():.2f} "
            f"| {same_count} of {len(rows)} |"
        )
    print(f"\nStandard deviation of the expert scores: {table['expert_score'].std():.2f}")


def print_uncropped_table(data_directory: Path, repeat_count: int) -> None:
    """Print Dice on the IBSI 1 CT phantom, as it is and cropped like the training tumours."""
    directory = data_directory / _PHANTOM_DIRECTORY
    lesion = read_lesion(
        directory / "image/phantom.nii.gz", directory / "mask/mask.nii.gz", {"id": "ibsi1"}
    )
    grid = lesion.image.grid
    aligned = lesion.region.resample_to_grid(grid)
    margin = np.rint(6 / grid.spacing).astype(int)
    start = aligned.start - margin
    voxels = lesion.image.voxels[make_slices(start, aligned.start + aligned.mask.shape + margin)]
    cropped = replace(lesion, image=Image(voxels, grid.get_subgrid(start, voxels.shape)))
    columns = {
        name: measure_lesions([case], 0, repeat_count).groupby("method", sort=False)["dice"].mean()
        for name, case in (("uncropped", lesion), ("cropped", cropped))
    }
    print(f"\nIBSI 1 CT phantom\n{pd.DataFrame(columns).round(3)}")


def main() -> None:
    """Evaluate one split of both cohorts, and the uncropped scan."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=["validation", "test"])
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA_DIRECTORY)
    parser.add_argument("--repeats", type=int, default=1, help="random prompts for each lesion")
    arguments = parser.parse_args()
    for name, slice_axis in SLICE_AXES.items():
        lesions = iter_lesions(arguments.data / name, arguments.split)
        score_risk = create_risk_scorer() if name == "lung" else None
        table = measure_lesions(lesions, slice_axis, arguments.repeats, score_risk)
        print_overlap_table(name, table)
        if score_risk:
            print_risk_table(table)
    print_uncropped_table(arguments.data, arguments.repeats)


if __name__ == "__main__":
    main()
