"""Each built-in protocol and each filter, on a region and on one ten times as large."""

from functools import partial
from tempfile import TemporaryDirectory

from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.features.maps import compute_feature_maps
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.io.cases import CaseFiles
from support import make_protocol

from .timing import measure_seconds, print_table, write_simulated_patients

VOXEL_COUNTS = 5_000, 50_000
BUILT_IN_PROTOCOLS = (
    "ct",
    "pet",
    "mr",
    "ibsi-full",
    "aerts-2014",
    "huynh-2023",
    "garau-2020",
    "liu-2021",
)
FILTERS = {
    "LoG": {"sigma": [3.0]},
    "Wavelet": {"rotationPooling": "mean"},
    "Mean": {"support": 5},
    "Laws": {"kernels": ["E5L5S5"], "energyDistance": 3, "rotationPooling": "max"},
    "Gabor": {"sigma": [3.0], "wavelength": 2, "angleStep": 45, "rotationPooling": "mean"},
    "Simoncelli": {},
    "Gradient": {},
    "LBP2D": {},
    "LBP3D": {},
}


def build_case(protocol, files):
    """Return a case with the same image and region under every name that `protocol` reads."""
    source_case = CaseFiles("", {"I": str(files[0])}, {"R": str(files[1])}).load_case(
        make_protocol()
    )
    image = source_case.images["I"]
    images = {"PET": Image(abs(image.voxels) / 10, image.grid)}
    return Case(
        {role: images.get(role, image) for role in {part.image or "CT" for part in protocol.parts}},
        {
            name: source_case.regions["R"]
            for part in protocol.parts
            for name in part.regions or ["GTVp"]
        },
    )


def generate_jobs():
    """Yield the label, protocol and extraction function of each job."""
    for name in BUILT_IN_PROTOCOLS:
        yield name, make_protocol(name), extract_case_features
    ibsi = {"conventions": "ibsi"}
    morphology = {"featureClass": {"shape": "ibsi", "spatial": None}}
    yield (
        "IBSI morphology and local intensity",
        make_protocol(ibsi | morphology),
        extract_case_features,
    )
    mean = {"featureClass": {"firstorder": ["Mean"]}}
    for name, filter_settings in FILTERS.items():
        yield (
            f"{name} filter",
            make_protocol(ibsi | mean | {"imageType": {name: filter_settings}}),
            extract_case_features,
        )
    recursive = {"imageType": {"LoG": FILTERS["LoG"]}}
    yield "pyradiomics' LoG filter", make_protocol(mean | recursive), extract_case_features
    yield (
        "all 93 maps",
        make_protocol(),
        lambda case, protocol: list(compute_feature_maps(case, protocol)),
    )


def benchmark_protocols():
    """Time each job at each of `VOXEL_COUNTS`."""

    def generate_rows(patients):
        for name, protocol, function in generate_jobs():
            small, large = (
                measure_seconds(partial(function, build_case(protocol, files), protocol))
                for files in patients
            )
            yield name, f"{1000 * small:.1f} ms", f"{1000 * large:.1f} ms", f"{large / small:.1f}"

    with TemporaryDirectory() as directory:
        print_table(
            "A simulated ball of 0.8 x 0.8 x 2 mm voxels",
            ["Job", *(f"{count:,} voxels" for count in VOXEL_COUNTS), "Times longer"],
            generate_rows(
                [write_simulated_patients(directory, count, 1)[0] for count in VOXEL_COUNTS]
            ),
        )
