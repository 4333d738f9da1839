"""IBSI's digital phantom, and one of its reference values for each family (Zwanenburg et al., 2020)."""

import numpy as np

from ..imaging.case import Case
from ..imaging.grid import Grid
from ..imaging.image import Image
from ..imaging.regions import Region
from .extraction import extract_case_features
from .protocol import Protocol

# A line for each slice. A dot is outside the region.
_PHANTOM = """
14411 14611 41641 44641
14411 11611 .1311 44611
144.. 11111 11.11 11611
144.. 11111 11111 11611
"""
REFERENCE_VALUES = {
    "shape_MeshVolume": 556,
    "shape_SurfaceArea": 388,
    "firstorder_Variance": 3.05,
    "firstorder_Kurtosis": -0.355,
    "histogram_Entropy": 1.27,
    "glcm_Contrast": 5.32,
    "glrlm_RunLengthNonUniformity": 26.9,
    "glszm_SizeZoneNonUniformity": 1,
    "gldzm_ZoneDistanceNonUniformity": 5,
    "ngtdm_Complexity": 13.5,
    "gldm_DependenceNonUniformity": 4.86,
}


def compute_phantom_values() -> dict[str, float]:
    """Compute the features of `REFERENCE_VALUES`, to the three significant digits of IBSI."""
    voxels = np.array([*"".join(_PHANTOM.replace(".", "0").split())], int).reshape(4, 4, 5)
    grid = Grid.from_spacing(voxels.shape, (2, 2, 2))
    case = Case({"I": Image(voxels, grid)}, {"R": Region.from_mask(voxels > 0, grid)})
    families = dict.fromkeys((name.partition("_")[0] for name in REFERENCE_VALUES), "ibsi")
    document = {"conventions": "ibsi", "setting": {"binWidth": 1}, "featureClass": families}
    values = extract_case_features(
        case, Protocol.from_document(document, "phantom", "phantom")
    ).values
    return {name: float(f"{values[f'I.R.original_{name}']:.3g}") for name in REFERENCE_VALUES}
