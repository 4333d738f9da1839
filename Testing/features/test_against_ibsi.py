"""Feature values against every reference value of IBSI chapter 1."""

import csv
from math import floor, log10

import pytest

from radiomics_outcome.features.catalogue import load_catalogue
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.features.families import gldm_ngtdm, glrlm, zones
from radiomics_outcome.io.artifacts.presets import load_protocol
from radiomics_outcome.io.cases import CaseFiles

STATISTICS = """mean Mean var Variance skew Skewness kurt Kurtosis median Median min Minimum
p10 10Percentile p90 90Percentile max Maximum iqr InterquartileRange range Range
mad MeanAbsoluteDeviation rmad RobustMeanAbsoluteDeviation medad MedianAbsoluteDeviation
cov CoefficientOfVariation qcod QuartileCoefficientOfDispersion """
# Pairs of IBSI tag and feature name, keyed by IBSI prefix and feature family.
TAG_NAME_PAIRS = {
    ("morph", "shape"): """volume MeshVolume vol_approx VoxelVolume area_mesh SurfaceArea
        av SurfaceVolumeRatio comp_1 Compactness1 comp_2 Compactness2 sph_dispr SphericalDisproportion
        sphericity Sphericity asphericity Asphericity diam Maximum3DDiameter
        pca_maj_axis MajorAxisLength pca_min_axis MinorAxisLength pca_least_axis LeastAxisLength
        pca_elongation Elongation pca_flatness Flatness vol_dens_aabb VolumeDensityAABB
        area_dens_aabb AreaDensityAABB vol_dens_aee VolumeDensityAEE area_dens_aee AreaDensityAEE
        vol_dens_conv_hull VolumeDensityConvexHull area_dens_conv_hull AreaDensityConvexHull""",
    (
        "morph",
        "spatial",
    ): "com CentreOfMassShift integ_int IntegratedIntensity moran_i MoransI geary_c GearysC",
    ("loc", "spatial"): "peak_loc LocalIntensityPeak peak_glob GlobalIntensityPeak",
    ("stat", "firstorder"): STATISTICS + "energy Energy rms RootMeanSquared",
    ("ih", "histogram"): STATISTICS
    + """mode Mode entropy Entropy uniformity Uniformity
        max_grad MaximumGradient max_grad_g MaximumGradientLevel min_grad MinimumGradient
        min_grad_g MinimumGradientLevel""",
    (
        "ivh",
        "ivh",
    ): "v10 V10 v90 V90 i10 I10 i90 I90 diff_v10_v90 V10MinusV90 diff_i10_i90 I10MinusI90",
    ("cm", "glcm"): """joint_max MaximumProbability joint_avg JointAverage joint_var SumSquares
        joint_entr JointEntropy diff_avg DifferenceAverage diff_var DifferenceVariance
        diff_entr DifferenceEntropy sum_avg SumAverage sum_var SumVariance sum_entr SumEntropy
        energy JointEnergy contrast Contrast dissimilarity Dissimilarity inv_diff Id inv_diff_norm Idn
        inv_diff_mom Idm inv_diff_mom_norm Idmn inv_var InverseVariance corr Correlation
        auto_corr Autocorrelation clust_tend ClusterTendency clust_shade ClusterShade
        clust_prom ClusterProminence info_corr1 Imc1 info_corr2 Imc2""",
    ("ngt", "ngtdm"): """coarseness Coarseness contrast Contrast busyness Busyness
        complexity Complexity strength Strength""",
}
ORDERED_TAGS = {
    ("rlm", "glrlm", glrlm.NAMES): """sre lre lgre hgre srlge srhge lrlge lrhge glnu glnu_norm rlnu
        rlnu_norm r_perc gl_var rl_var rl_entr""",
    (
        "szm",
        "glszm",
        zones.SIZE_NAMES,
    ): """sze lze lgze hgze szlge szhge lzlge lzhge glnu glnu_norm zsnu
        zsnu_norm z_perc gl_var zs_var zs_entr""",
    (
        "dzm",
        "gldzm",
        zones.DISTANCE_NAMES,
    ): """sde lde lgze hgze sdlge sdhge ldlge ldhge glnu glnu_norm zdnu
        zdnu_norm z_perc gl_var zd_var zd_entr""",
    (
        "ngl",
        "gldm",
        gldm_ngtdm.GLDM_NAMES,
    ): """lde hde lgce hgce ldlge ldhge hdlge hdhge glnu glnu_norm
        dcnu dcnu_norm dc_perc gl_var dc_var dc_entr dc_energy""",
}
NAMES = {
    f"{prefix}_{tag}": f"{family}_{name}"
    for (prefix, family), text in TAG_NAME_PAIRS.items()
    for tag, name in zip(text.split()[::2], text.split()[1::2])
} | {
    f"{prefix}_{tag}": f"{family}_{name}".replace("ZoneDistancePercentage", "ZonePercentage")
    for (prefix, family, names), text in ORDERED_TAGS.items()
    for tag, name in zip(text.split(), names)
}
AGGREGATIONS = {"": "", "_3D": "", "_3D_avg": "", "_3D_comb": "_merged"} | {
    f"_{plane}{ibsi_suffix}": f"_{plane}{suffix}"
    for plane in ("2D", "2_5D")
    for ibsi_suffix, suffix in (("", ""), ("_avg", ""), ("_comb", "_merged"))
}
FEATURES = {
    tag + ibsi_suffix: f"I.R.original_{name}{suffix}"
    for tag, name in NAMES.items()
    for ibsi_suffix, suffix in AGGREGATIONS.items()
}

LINEAR = {
    "resampledPixelSpacing": [2, 2, 2],
    "interpolator": "sitkLinear",
    "roundIntensities": True,
}
WIDTH_25, INTEGER_IVH = {"binCount": None, "binWidth": 25}, {"ivhBinCount": None}
CONFIGURATIONS = {
    "digital_phantom": (482, INTEGER_IVH | WIDTH_25 | {"binWidth": 1}),
    "config_A": (346, INTEGER_IVH | WIDTH_25 | {"resegmentRange": [-500, 400]}),
    "config_B": (
        346,
        INTEGER_IVH | LINEAR | {"resampledPixelSpacing": [2, 2, 0], "resegmentRange": [-500, 400]},
    ),
    "config_C": (
        210,
        INTEGER_IVH | LINEAR | WIDTH_25 | {"resegmentRange": [-1000, 400], "ivhBinWidth": 2.5},
    ),
    "config_D": (210, INTEGER_IVH | LINEAR | {"resegmentSigma": 3}),
    "config_E": (
        210,
        LINEAR
        | {"interpolator": "sitkBSpline", "resegmentRange": [-1000, 400], "resegmentSigma": 3},
    ),
}


def test_standardised_features_have_ibsi_codes():
    coded = {
        f"{family}_{name}"
        for family, entries in load_catalogue().items()
        for name, entry in entries.items()
        if entry.ibsi
    }
    assert coded == set(NAMES.values())
    assert len(coded) == 169


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_values_match_ibsi_reference(data, name):
    """The tolerance is IBSI's, or half a unit of the third significant digit if larger."""
    count, setting = CONFIGURATIONS[name]
    directory = (
        data / "ibsi1" / (name if name == "digital_phantom" else "ct_radiomics_phantom") / "nifti"
    )
    protocol = load_protocol([{"extends": "ibsi-full", "setting": setting}])
    files = CaseFiles(
        "phantom",
        {"I": "image/phantom.nii.gz"},
        {"R": "mask/mask.nii.gz"},
        base_directory=directory,
    )
    actual = extract_case_features(files.load_case(protocol), protocol).values
    path = data / "ibsi1" / "reference_values" / f"ibsi_1_reference_values_{name}.csv"
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    rows = [
        row
        for row in rows
        if row["reference value"] and not row["family"].startswith("Diagnostics")
    ]
    assert len(rows) == count
    mismatches = {}
    for row in rows:
        expected, value = float(row["reference value"]), actual[FEATURES[row["tag"]]]
        last_digit = 10 ** (floor(log10(abs(expected))) - 2) if expected else 1e-12
        if not abs(value - expected) <= max(float(row["tolerance"] or 0), last_digit / 2) * (
            1 + 1e-9
        ):
            mismatches[row["tag"]] = value, expected, row["tolerance"]
    assert not mismatches
