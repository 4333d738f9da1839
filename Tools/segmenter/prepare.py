"""Pack the training and validation lesions into one archive. Test patients are not read."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from .cohorts import DEFAULT_DATA_DIRECTORY, SLICE_AXES, iter_lesions
from .lesion_bank import HU_OFFSET, HU_STEP


def main() -> None:
    """Write the archive that `train.py` reads."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_path", type=Path)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA_DIRECTORY)
    arguments = parser.parse_args()
    images, masks, records = [], [], []
    for cohort_name, slice_axis in SLICE_AXES.items():
        axes = np.roll(range(3), -slice_axis)
        for split in ("training", "validation"):
            for lesion in iter_lesions(arguments.data / cohort_name, split):
                grid = lesion.image.grid
                mask = lesion.region.sample_box(grid, np.zeros(3, np.int64), np.array(grid.shape))
                levels = np.rint((lesion.image.voxels.transpose(axes) - HU_OFFSET) / HU_STEP)
                images.append(levels.clip(0, 255).astype(np.uint8).ravel())
                masks.append(mask.transpose(axes).ravel())
                is_nodule, is_training = cohort_name == "nodules", split == "training"
                records.append((levels.shape, grid.spacing[axes], is_nodule, is_training))
    names = ("shapes", "spacings", "is_nodule", "is_training")
    arrays: dict[str, Any] = {name: np.array(column) for name, column in zip(names, zip(*records))}
    arrays |= {"levels": np.concatenate(images), "masks": np.concatenate(masks)}
    np.savez_compressed(arguments.output_path, **arrays)


if __name__ == "__main__":
    main()
