"""VarGrad attention maps of an image network."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.arrays import Array, BoolArray
from ...core.errors import InputError
from ...core.progress import Progress
from ...imaging.case import Case
from ...imaging.grid import Grid
from ...io.artifacts.model_files import load_model
from ...io.cases import CaseFiles
from ...io.files import format_json, require_writable, sanitise_file_name, write_files
from ...io.images.volumes import write_volume
from ...model.case_scoring import extract_model_features, get_protocol, resolve_feature_columns
from ...model.model import Model

BACKGROUND_NAME = "elsewhere"


@dataclass(frozen=True, eq=False)
class AttentionMaps:
    """One case's attention maps.

    Attributes:
        grid: The crop's grid.
        maps: A map for each image, and their sum as `overall`.
        fractions: The fraction of the overall attention in each region, and in the background.
        volume_fractions: The fraction of the crop in each, which uniform attention would give.
    """

    grid: Grid
    maps: dict[str, Array]
    fractions: dict[str, float]
    volume_fractions: dict[str, float]

    def __str__(self) -> str:
        descriptions = [
            f"{fraction:.0%} {name if name == BACKGROUND_NAME else f'in {name}'} "
            f"({self.volume_fractions[name]:.1%} of the crop)"
            for name, fraction in self.fractions.items()
        ]
        return f"Attention: {', '.join(descriptions)}."


def compute_attention(model: Model, case: Case, progress: Progress) -> AttentionMaps:
    """Compute the attention maps of `model`, or of an ensemble's first image network, on `case`.

    Raises:
        InputError: If torch is missing, or `model` has no image network trained by this package.
    """
    if (network_model := model.explainable_model) is None:
        raise InputError(
            f"{model.name} holds no image network that was trained here, so it has no map."
        )
    from ...deep import require_torch

    require_torch()
    from ...deep.estimators import build_image_network
    from ...deep.onnx_export import load_onnx_weights
    from ...deep.vargrad import compute_gradient_variance, normalise_attention_map

    assert network_model.network
    # Called for its checks of the case's units and regions.
    extract_model_features(network_model, case)
    crop = network_model.network.crop
    networks = [
        load_onnx_weights(
            build_image_network(network_model.recipe, network_model.settings), member.onnx
        )
        for member in network_model.network.members
    ]
    channel_variances = compute_gradient_variance(networks, crop.extract_array(case), progress)
    image_variances = channel_variances[: len(crop.images)]
    maps = dict(zip(crop.images, map(normalise_attention_map, image_variances)))
    maps["overall"] = overall_map = normalise_attention_map(image_variances.sum(axis=0))
    if not (total := float(overall_map.sum())):
        raise InputError("The network's probability does not change with this patient's images.")
    grid = crop.compute_grid(case)
    masks = _partition_crop(case, grid)
    return AttentionMaps(
        grid,
        maps,
        {name: float(overall_map[mask].sum()) / total for name, mask in masks.items()},
        {name: float(mask.mean()) for name, mask in masks.items()},
    )


def _partition_crop(case: Case, grid: Grid) -> dict[str, BoolArray]:
    """Return disjoint masks of GTVp, GTVn and the background. An overlap belongs to GTVp."""
    masks, background = {}, np.ones(grid.shape, bool)
    for name in ("GTVp", "GTVn"):
        if region := case.regions.get(name):
            inside = region.sample_box(grid, np.zeros(3, np.int64), np.array(grid.shape))
            masks[name] = background & inside
            background = background & ~inside
    return masks | {BACKGROUND_NAME: background}


def write_attention(
    case_files: CaseFiles, model_name: str, output_directory: Path, progress: Progress
) -> AttentionMaps:
    """Write a NIfTI file for each attention map, and the regions' fractions as `attention.json`."""
    summary_path = output_directory / "attention.json"
    require_writable(summary_path, case_files.paths)
    model = load_model(model_name)
    network_model = model.explainable_model or model
    images, regions = case_files.images, case_files.regions
    columns = [*resolve_feature_columns(network_model, images, regions).values()]
    # GTVn gets a fraction even if it is not one of the network's inputs.
    if "GTVn" in regions:
        columns += [column._replace(region="GTVn") for column in columns[:1]]
    case = case_files.load_case(get_protocol(network_model), columns)
    attention = compute_attention(model, case, progress)
    map_paths = {
        name: output_directory / sanitise_file_name(f"attention-{name}.nii.gz")
        for name in attention.maps
    }
    for path in map_paths.values():
        require_writable(path, case_files.paths)
    for name, path in map_paths.items():
        write_volume(path, attention.maps[name], attention.grid)
    summary = {"shares": attention.fractions, "volume_shares": attention.volume_fractions}
    write_files({summary_path: format_json(summary)})
    return attention
