"""Write nodules.npz and values.json: simulated nodules and their features from ITK's filters.

Run it in an environment that has the `itk` wheel, which the project does not depend on.
"""

import json
from itertools import product
from pathlib import Path

import itk
import numpy as np

BIN_COUNT = 64
SCALARS = (
    *("PhysicalSize", "NumberOfPixels", "NumberOfLines", "Perimeter", "Roundness", "FeretDiameter"),
    *("EquivalentSphericalPerimeter", "EquivalentSphericalRadius", "Elongation", "Flatness"),
    *("WeightedElongation", "WeightedFlatness", "Minimum", "Maximum", "Mean", "Median", "Sum"),
    *("Variance", "StandardDeviation", "Skewness", "Kurtosis"),
)
VECTORS = ("EquivalentEllipsoidDiameter", "PrincipalMoments", "WeightedPrincipalMoments")
MATRICES = ("PrincipalAxes", "WeightedPrincipalAxes")
GLCM_FEATURES = (
    *("Energy", "Entropy", "Correlation", "InverseDifferenceMoment", "Inertia"),
    *("ClusterShade", "ClusterProminence", "HaralickCorrelation"),
)
GLRLM_FEATURES = (
    *("ShortRunEmphasis", "LongRunEmphasis", "GreyLevelNonuniformity", "RunLengthNonuniformity"),
    *(f"{grey}GreyLevelRunEmphasis" for grey in ("Low", "High")),
    *(f"{run}Run{grey}GreyLevelEmphasis" for run in ("Short", "Long") for grey in ("Low", "High")),
)
# Seed, radii in voxels, spacing, and the intensities' centre, contrast, noise and step.
NODULES = {
    "solid": (1, (7, 9, 12), (1.0, 1.0, 1.0), (40, 150, 12, 1)),
    "ground_glass": (2, (5, 11, 8), (2.5, 0.75, 0.5), (-600, 300, 40, 1)),
    "smooth_uptake": (3, (9, 8, 7), (1.0, 1.0, 1.0), (9, 2, 0.02, 0.25)),
}


def simulate_nodule(seed, radii, centre, contrast, noise, step):
    """Return a nodule's intensities and mask, cropped to its bounding box."""
    rng = np.random.default_rng(seed)
    points = np.moveaxis(np.mgrid[-20:21, -20:21, -20:21], 0, -1)

    def sample_smooth_field():
        return np.sin(points @ rng.normal(0, 0.25, (3, 6)) + rng.uniform(0, 6, 6)).mean(-1)

    sheared = points @ (np.eye(3) + rng.normal(0, 0.15, (3, 3)))
    mask = np.linalg.norm(sheared / radii, axis=-1) < 1 + 0.4 * sample_smooth_field()
    values = centre + contrast * sample_smooth_field() + rng.normal(0, noise, mask.shape)
    bounding_box = tuple(slice(indices.min(), indices.max() + 1) for indices in np.nonzero(mask))
    return (np.rint(values / step) * step).astype(np.float32)[bounding_box], mask[bounding_box]


def to_itk_image(array, spacing, dtype):
    image = itk.image_from_array(np.ascontiguousarray(array, dtype))
    image.SetSpacing([float(step) for step in spacing[::-1]])
    return image


def compute_label_map_features(box, mask, spacing):
    label, image = to_itk_image(mask, spacing, np.uint8), to_itk_image(box, spacing, np.float64)
    labels = itk.LabelMap[itk.StatisticsLabelObject[itk.UL, mask.ndim]]
    mapper = itk.BinaryImageToStatisticsLabelMapFilter[type(label), type(image), labels].New(
        Input=label, FeatureImage=image, InputForegroundValue=1, FullyConnected=True
    )
    mapper.SetNumberOfBins(BIN_COUNT)
    mapper.ComputeFeretDiameterOn()
    mapper.ComputePerimeterOn()
    mapper.Update()
    assert mapper.GetOutput().GetNumberOfLabelObjects() == 1
    label_object = mapper.GetOutput().GetNthLabelObject(0)
    values = {name: float(getattr(label_object, f"Get{name}")()) for name in SCALARS}
    lists = {name: list(getattr(label_object, f"Get{name}")()) for name in VECTORS}
    for name in MATRICES:
        lists[name] = itk.array_from_matrix(getattr(label_object, f"Get{name}")()).ravel().tolist()
    if mask.ndim == 3:
        lists["BoundingBoxSize"] = list(label_object.GetBoundingBox().GetSize())
    return values | {f"{name}{n}": x for name in lists for n, x in enumerate(lists[name], 1)}


def compute_shape_and_intensity(box, mask, spacing):
    """Take Kurtosis from a centred copy, since ITK's raw sums lose precision far from zero."""
    centred = compute_label_map_features(box - np.rint(box[mask].mean()), mask, spacing)
    return compute_label_map_features(box, mask, spacing) | {"Kurtosis": centred["Kurtosis"]}


def summarise_directions(create_matrix_filter, feature_filter, names):
    rows = []
    for offset in list(product((-1, 0, 1), repeat=3))[:13]:
        matrix = create_matrix_filter()
        matrix.SetNumberOfBinsPerAxis(BIN_COUNT)
        matrix.SetOffset(offset[::-1])
        matrix.Update()
        features = feature_filter[itk.Histogram[itk.D]].New()
        features.SetInput(matrix.GetOutput())
        features.Update()
        rows.append([getattr(features, f"Get{name}")() for name in names])
    return {
        f"{prefix}{name}": float(statistic(column))
        for prefix, statistic in (("MeanOf", np.mean), ("StandardDeviationOf", np.std))
        for name, column in zip(names, np.transpose(rows))
    }


def compute_reference_values(box, mask, spacing):
    """Return each family's values. `mask` must be connected and cropped to its bounding box."""
    image, label = to_itk_image(box, spacing, np.float32), to_itk_image(mask, spacing, np.float32)
    low, high = float(box[mask].min()), float(box[mask].max())

    def create_glcm_filter():
        matrix_filter = itk.ScalarImageToCooccurrenceMatrixFilter[type(image)].New()
        matrix_filter.SetInput(image)
        matrix_filter.SetMaskImage(label)
        matrix_filter.SetPixelValueMinMax(low, high)
        return matrix_filter

    def create_glrlm_filter():
        matrix_filter = itk.ScalarImageToRunLengthMatrixFilter[type(image)].New()
        matrix_filter.SetInput(image)
        matrix_filter.SetMaskImage(label)
        matrix_filter.SetPixelValueMinMax(low, low + 2 * (high - low))
        matrix_filter.SetDistanceValueMinMax(
            0, np.linalg.norm(np.add(mask.shape, 1) * spacing) * 2 / 3
        )
        return matrix_filter

    slice_index = mask.sum(axis=(1, 2)).argmax()
    return {
        "itkshape": compute_shape_and_intensity(box, mask, spacing),
        "itkslice": compute_shape_and_intensity(box[slice_index], mask[slice_index], spacing[1:]),
        "itkglcm": summarise_directions(
            create_glcm_filter, itk.HistogramToTextureFeaturesFilter, GLCM_FEATURES
        ),
        "itkglrlm": summarise_directions(
            create_glrlm_filter, itk.HistogramToRunLengthFeaturesFilter, GLRLM_FEATURES
        ),
    }


if __name__ == "__main__":
    arrays, values = {}, {}
    for name, (seed, radii, spacing, intensities) in NODULES.items():
        box, mask = simulate_nodule(seed, radii, *intensities)
        arrays |= {f"{name}_box": box, f"{name}_mask": mask, f"{name}_spacing": spacing}
        values[name] = compute_reference_values(box, mask, spacing)
    directory = Path(__file__).parent
    np.savez_compressed(directory / "nodules.npz", **arrays)
    text = json.dumps({"itk": itk.__version__, "nodules": values}, indent=1)
    (directory / "values.json").write_text(text + "\n")
