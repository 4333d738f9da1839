"""Measure the Dice coefficient of the PET methods and of the untrained method on a cohort.

    python Tools/evaluate_segmentation_methods.py pet ../shared/data/sarcoma/cohort.csv
    python Tools/evaluate_segmentation_methods.py untrained ../shared/data/sarcoma/cohort.csv

Each side of a box is 0 to 5 mm wider than the reference contour `GTVp`. A failure counts as Dice 0.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.settings import ProtocolSettings
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.cases import parse_cohort_table
from radiomics_outcome.io.tables.table_files import read_table
from radiomics_outcome.segmentation.basins import find_maximum, select_component
from radiomics_outcome.segmentation.geometry import (
    compute_squared_radii,
    create_bounding_box,
    to_position,
)
from radiomics_outcome.segmentation.methods import METHODS, segment_image
from radiomics_outcome.segmentation.prompts import LesionPrompt, PromptBox
from radiomics_outcome.workflows.segmentation_files import rasterise_region

Candidates = Iterator[tuple[str, Callable[[], Region]]]
MAX_BOX_ERROR_MM = 5


def draw_box(rng: np.random.Generator, region: Region, depth_axis: int | None = None) -> PromptBox:
    """Return the bounding box of `region`, with a random margin on each side."""
    box = create_bounding_box(region)
    margins = rng.uniform(0, MAX_BOX_ERROR_MM, (2, 3)) * (np.arange(3) != depth_axis)
    axes = region.grid.directions
    centre = box.centre + axes @ (margins[1] - margins[0]) / 2
    return PromptBox(centre, box.sides + axes * margins.sum(axis=0), depth_axis)


def segment(role: str, image: Image, prompt: LesionPrompt, method: str) -> Region:
    """Return the contour of `method`."""
    return segment_image({role: image}, prompt, method).region


def threshold_ellipsoid(image: Image, box: PromptBox, low: float, high: float) -> Region:
    """Return the voxels of the box's inscribed ellipsoid whose values are from `low` to `high`."""
    is_inside = compute_squared_radii(image.grid, box.centre, box.sides / 2) <= 1
    return Region.from_mask(is_inside & (image.voxels >= low) & (image.voxels <= high), image.grid)


def list_pet_candidates(rng: np.random.Generator, image: Image, reference: Region) -> Candidates:
    """Yield each PET method from a click on the hottest voxel, and from a box, and baselines."""
    peak = find_maximum(image.voxels, rasterise_region(reference, image.grid) > 0)
    prompts = {
        "point": LesionPrompt(point=to_position(image.grid, np.array(peak))),
        "box": LesionPrompt(draw_box(rng, reference)),
    }
    methods = [method.name for method in METHODS.values() if method.modality == "PET"]
    for name, prompt in prompts.items():
        for method in methods:
            yield f"{method}, {name}", partial(segment, "PET", image, prompt, method)
    for name, suv in (("40% of SUVmax", 0.4 * image.voxels[peak]), ("SUV 2.5", 2.5)):
        mask = select_component(image.voxels >= suv, peak)
        yield f"{name}, point, valleys ignored", partial(Region.from_mask, mask, image.grid)


def list_untrained_candidates(
    rng: np.random.Generator, image: Image, reference: Region, hu_range: list[float]
) -> Candidates:
    """Yield the untrained method from each kind of prompt, and the baselines."""
    box = draw_box(rng, reference)
    index = reference.mask.sum(axis=(1, 2)).argmax()
    plane = reference.mask[index : index + 1]
    largest_slice = Region.from_mask(
        plane, reference.grid.get_subgrid(np.array([index, 0, 0]), plane.shape)
    )
    depths = ndimage.distance_transform_edt(np.pad(reference.mask, 1), reference.grid.spacing)
    innermost = np.array(find_maximum(depths, depths > 0)) - 1
    prompts = {
        "box": LesionPrompt(box),
        "planar box": LesionPrompt(draw_box(rng, largest_slice, 0)),
        "point": LesionPrompt(point=to_position(reference.grid, innermost)),
    }
    for name, prompt in prompts.items():
        yield f"untrained, {name}", partial(segment, "CT", image, prompt, "untrained")
    yield "threshold in the ellipsoid", partial(threshold_ellipsoid, image, box, *hu_range)
    yield "ellipsoid", partial(threshold_ellipsoid, image, box, -np.inf, np.inf)


def compare_contours(image: Image, reference: Region, contour: Region) -> tuple[float, float]:
    """Return the Dice coefficient and the volume ratio, on the grid of `image`."""
    expected, actual = (rasterise_region(region, image.grid) for region in (reference, contour))
    sizes = np.count_nonzero(actual), np.count_nonzero(expected)
    return 2 * np.count_nonzero(expected & actual) / sum(sizes), sizes[0] / sizes[1]


def main() -> None:
    """Print a Markdown table of the results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=["pet", "untrained"])
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--step", type=int, default=1, help="Use every STEP-th row.")
    parser.add_argument("--start", type=int, default=0, help="The index of the first row.")
    parser.add_argument("--hu-range", type=float, nargs=2, default=[-20, 200])
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    scores = defaultdict(list)
    for case in parse_cohort_table(read_table(arguments.cohort))[arguments.start :: arguments.step]:
        image = case.load_image("PET" if arguments.family == "pet" else "CT")
        reference = case.load_region("GTVp", ProtocolSettings(), case.get_scans([image]))
        if reference is None or reference.is_empty:
            continue
        if arguments.family == "pet":
            candidates = list_pet_candidates(rng, image, reference)
        else:
            candidates = list_untrained_candidates(rng, image, reference, arguments.hu_range)
        for name, create_contour in candidates:
            try:
                scores[name].append(compare_contours(image, reference, create_contour()))
            except InputError:
                scores[name].append((0, np.nan))
    print("| Method | Lesions | Mean Dice | Median Dice | Median volume ratio | Refused |")
    print("|---|---|---|---|---|---|")
    for name, rows in scores.items():
        dice, ratios = np.transpose(rows)
        print(
            f"| {name} | {len(dice)} | {dice.mean():.2f} | {np.median(dice):.2f} | "
            f"{np.nanmedian(ratios):.2f} | {np.isnan(ratios).sum()} |"
        )


if __name__ == "__main__":
    main()
