"""Writing a case's voxel-wise feature maps."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...features.catalogue import FeatureColumn, parse_column
from ...imaging.case import Case
from ...imaging.grid import make_slices
from ...io.artifacts.presets import load_protocol
from ...io.cases import CaseFiles
from ...io.files import require_writable, sanitise_file_name
from ...io.image_usage import require_case_images_used
from ...io.images.volumes import write_volume


def write_maps(
    case_files: CaseFiles, protocols: Sequence[str], features: Sequence[str], output_directory: Path
) -> list[Path]:
    """Write a NIfTI file for each feature, on its image's grid.

    Args:
        case_files: The case.
        protocols: Names or paths, which are joined into one protocol.
        features: The features to map; if empty, all of the protocol's that have a map.
        output_directory: Where the files go.

    Returns:
        The paths written.
    """
    from ...features.maps import compute_feature_maps

    protocol = load_protocol(protocols)
    require_case_images_used(case_files, protocol)
    require_writable(output_directory / "map")
    case = case_files.load_case(protocol)
    _require_distinct_file_names(case)
    columns = resolve_feature_columns(features, case) if features else None
    output_paths = []
    for feature_map in compute_feature_maps(case, protocol, columns):
        voxels = np.full(feature_map.grid.shape, feature_map.fill_value, np.float32)
        start, box = feature_map.start, feature_map.box
        voxels[make_slices(start, start + box.shape)] = box
        path = output_directory / sanitise_file_name(f"{feature_map.column}.nii.gz")
        require_writable(path, case_files.paths)
        write_volume(path, voxels, feature_map.grid)
        output_paths.append(path)
    return output_paths


def _require_distinct_file_names(case: Case) -> None:
    """Windows and macOS file systems are case-insensitive, so one map could replace another."""
    for names in (case.images, case.region_names):
        name_by_file_name: dict[str, str] = {}
        for name in names:
            other_name = name_by_file_name.setdefault(sanitise_file_name(name).casefold(), name)
            if other_name != name:
                raise InputError(
                    f"The maps of {other_name} and {name} would be one file; rename one."
                )


def resolve_feature_columns(features: Sequence[str], case: Case) -> list[FeatureColumn]:
    """Return the columns that `features` name in `case`.

    A name with no image and region, such as `original_glcm_Contrast`, gives a column for every
    pair of image and region.
    """
    columns = []
    for feature in features:
        if (column := parse_column(feature)) is None:
            raise InputError(
                f"'{feature}' is not a feature's name; write it as original_glcm_Contrast."
            )
        pairs = [column[:2]] if column.image else product(case.images, case.region_names)
        columns += [column._replace(image=image, region=region) for image, region in pairs]
    return columns
