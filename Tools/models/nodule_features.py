"""Choose the nodule model's features by their robustness, without reading any label."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd

from radiomics_outcome.core.arrays import Array
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.features.protocol import Protocol
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.artifacts.presets import load_protocol
from radiomics_outcome.io.images.volumes import image_from_volume, read_volume
from radiomics_outcome.preprocessing.preprocessor import is_skewed
from radiomics_outcome.segmentation.prompts import LesionPrompt
from radiomics_outcome.selection.stability import compute_icc

from ..segmenter.cohorts import DEFAULT_DATA_DIRECTORY, Lesion, iter_lesions
from ..segmenter.evaluate import rasterise_region, segment_or_return_empty, simulate_box
from .common import PRIMARY_VOLUME, Definition

_MIN_ICC = 0.85
_MAX_RANK_CORRELATION = 0.85
_MAX_THIN_SLICE_MM = 1.25

# A changed version of a lesion's image and mask, or None if the change does not apply to it.
Variant = tuple[Image, Array] | None


def _create_rng(lesion: Lesion) -> np.random.Generator:
    return np.random.default_rng(crc32(lesion.row["id"].encode()))


def _draw_reader_contour(lesion: Lesion, directory: Path) -> Variant:
    """Return the contour of one random reader of a nodule that several outlined."""
    path = directory / "readers" / f"{lesion.row['id']}.nii.gz"
    bits = image_from_volume(read_volume(path), path.name).voxels.astype(int)
    masks = [mask for reader in range(4) if (mask := bits & (1 << reader) > 0).any()]
    if len(masks) < 2:
        return None
    return lesion.image, masks[_create_rng(lesion).integers(len(masks))]


def _segment_from_box(lesion: Lesion, directory: Path) -> Variant:
    """Return the lung segmenter's contour, from a box that is 0 to 5 mm too wide."""
    grid = lesion.image.grid
    box = simulate_box(rasterise_region(lesion.region, grid), grid, _create_rng(lesion))
    return lesion.image, segment_or_return_empty(lesion.image, LesionPrompt(box))


def _double_slice_thickness(lesion: Lesion, directory: Path) -> Variant:
    """Average pairs of thin slices, and keep the contour of one slice of each pair."""
    grid = lesion.image.grid
    if grid.spacing[0] > _MAX_THIN_SLICE_MM + 1e-3:
        return None
    padding = [(0, grid.shape[0] % 2), (0, 0), (0, 0)]
    voxels = np.pad(lesion.image.voxels.astype(float), padding, "edge")
    mask = np.pad(rasterise_region(lesion.region, grid), padding)
    thick_voxels = (voxels[::2] + voxels[1::2]) / 2
    thick_grid = Grid.from_spacing(thick_voxels.shape, tuple(grid.spacing * [2, 1, 1]))
    return Image(thick_voxels, thick_grid), mask[_create_rng(lesion).integers(2) :: 2]


# The segmenter's training nodules would overstate its agreement with the readers.
VARIANTS: dict[str, tuple[Callable[[Lesion, Path], Variant], tuple[str, ...]]] = {
    "one reader": (_draw_reader_contour, ("training", "validation", "test")),
    "double slice thickness": (_double_slice_thickness, ("training", "validation", "test")),
    "automatic contour": (_segment_from_box, ("validation", "test")),
}


def iter_case_pairs(directory: Path, variant_name: str) -> Iterator[tuple[Case, Case]]:
    """Yield each nodule of the cohort in `directory` as it is, and changed by one of `VARIANTS`."""
    create_variant, splits = VARIANTS[variant_name]
    for split in splits:
        for lesion in iter_lesions(directory, split):
            if (variant := create_variant(lesion, directory)) and variant[1].any():
                image, mask = variant
                yield (
                    Case({"CT": lesion.image}, {"GTVp": lesion.region}),
                    Case({"CT": image}, {"GTVp": Region.from_mask(mask, image.grid)}),
                )


def extract_pairs(directory: Path, variant_name: str, protocol: Protocol) -> list[pd.DataFrame]:
    """Return the features of the original and of the changed nodules, where both are in 3D."""
    pairs = [
        [extract_case_features(case, protocol) for case in pair]
        for pair in iter_case_pairs(directory, variant_name)
    ]
    pairs = [pair for pair in pairs if not any(r.regions["CT.GTVp"].on_one_slice for r in pair)]
    return [pd.DataFrame([result.values for result in results]) for results in zip(*pairs)]


def compute_agreement(original: pd.DataFrame, changed: pd.DataFrame) -> pd.Series:
    """Return each feature's ICC(2,1), on the log scale if training would take its logarithm."""
    values = np.stack([original, changed], axis=1)
    is_logged = is_skewed(values[:, 0]) & (values[:, 1].min(axis=0) > 0)
    np.log(values, out=values, where=is_logged)
    return pd.Series(compute_icc(values), original.columns)


def select_features(agreement: pd.DataFrame, features: pd.DataFrame) -> list[str]:
    """Return volume, then each robust feature that is not redundant with a more robust one."""
    min_icc = agreement.min(axis=1, skipna=False).sort_values(ascending=False)
    correlations, selected = features.corr("spearman").abs(), [PRIMARY_VOLUME]
    for name in min_icc.index[min_icc >= _MIN_ICC]:
        if correlations.loc[name, selected].max() < _MAX_RANK_CORRELATION:
            selected.append(name)
    return selected


def main() -> None:
    """Print the selected features, with their ICC under each change."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA_DIRECTORY)
    directory = parser.parse_args().data / "nodules"
    protocol = load_protocol([Definition.from_name("lung-nodule-malignancy").protocol])
    pairs = {name: extract_pairs(directory, name, protocol) for name in VARIANTS}
    agreement = pd.DataFrame(
        {f"{name} ({len(pair[0])})": compute_agreement(*pair) for name, pair in pairs.items()}
    )
    selected = select_features(agreement, pairs["one reader"][0])
    print(agreement.loc[selected].round(2).to_string())


if __name__ == "__main__":
    main()
