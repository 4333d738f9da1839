"""A small simulated cohort of bright balls in dark lung. It imports only what Slicer bundles."""

import numpy as np
import SimpleITK as sitk

from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.itk import to_itk

GRID = Grid.from_spacing((24, 28, 28), (2, 1.5, 1.5))


def make_lesion_mask(index):
    """Return a ball that is off the image's centre along every axis, so that a flip moves it."""
    offsets = (np.moveaxis(np.indices(GRID.shape), 0, -1) - (10, 12, 11)) * GRID.spacing
    return np.linalg.norm(offsets, axis=-1) <= 7 + index % 4


def write_review_cohort(directory, patient_count, masks=None):
    """Write the patients p0, p1 and so on, and return the cohort file. `masks` replaces some by id."""
    directory.mkdir(exist_ok=True)
    lines = ["id,image:CT,region:GTVp,days,died"]
    for index in range(patient_count):
        patient_id, mask = f"p{index}", make_lesion_mask(index)
        image = np.where(mask, 30, -700) + np.random.default_rng(index).normal(0, 40, GRID.shape)
        names = f"{patient_id}_ct.nii", f"{patient_id}_mask.nii"
        for name, voxels in zip(names, (image, (masks or {}).get(patient_id, mask))):
            sitk.WriteImage(to_itk(voxels.astype(np.int16), GRID), str(directory / name))
        outcome = f"{100 + 37 * (7 * index % 31)},{int(index % 5 > 0)}"
        lines.append(",".join([patient_id, *names, outcome]))
    (directory / "cohort.csv").write_text("\n".join(lines) + "\n")
    return directory / "cohort.csv"
