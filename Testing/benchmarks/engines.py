"""The built-in engine compared with pyradiomics, after compilation, on images that are already in memory."""

import warnings
from functools import partial

import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor

import pyradiomics_reference
from radiomics_outcome.core.parallel import limit_blas_threads
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.features.maps import compute_feature_maps
from radiomics_outcome.io.cases import CaseFiles
from support import WAVELETS, make_protocol

from .timing import list_public_cohorts, measure_seconds, print_table


def measure_extraction(files, document):
    """Return the built-in engine's seconds for one (image, mask) pair, excluding file I/O."""
    protocol = make_protocol(document)
    case = CaseFiles("case", {"I": str(files[0])}, {"R": str(files[1])}).load_case(protocol)
    return measure_seconds(partial(extract_case_features, case, protocol), 5)


def compare_with_pyradiomics():
    """Time the extraction of 851 features on each public cohort."""

    def generate_rows():
        document = WAVELETS | {"setting": {"preCrop": True}}
        extractor = RadiomicsFeatureExtractor(document, additionalInfo=False)
        for name, patients in list_public_cohorts().items():
            builtin_seconds, peer_seconds = [], []
            for image, mask in patients:
                volumes = sitk.ReadImage(image, sitk.sitkFloat64), sitk.ReadImage(mask)
                # pyradiomics too is faster without BLAS' threads.
                with limit_blas_threads(), warnings.catch_warnings(action="ignore"):
                    peer_seconds.append(measure_seconds(partial(extractor.execute, *volumes), 2))
                builtin_seconds.append(measure_extraction((image, mask), document))
            ratios = [a / b for a, b in zip(peer_seconds, builtin_seconds)]
            means = [
                f"{1000 * sum(times) / len(times):.1f} ms"
                for times in (peer_seconds, builtin_seconds)
            ]
            ratio_range = f"{min(ratios):.0f} to {max(ratios):.0f}"
            yield (
                name,
                len(patients),
                *means,
                f"{sum(peer_seconds) / sum(builtin_seconds):.1f}",
                ratio_range,
            )

    headings = ["Cohort", "Patients", "pyradiomics", "Ours", "Times faster", "By patient"]
    print_table("851 features, mean time for a patient", headings, generate_rows())


def compare_maps_with_pyradiomics():
    """Time feature maps of the lung tumours at the lower quartile and the median of size."""

    def generate_rows():
        patients = list_public_cohorts()
        by_size = sorted(
            patients["lung CT"],
            key=lambda files: sitk.GetArrayFromImage(sitk.ReadImage(files[1])).sum(),
        )
        tumours = by_size[len(by_size) // 4], by_size[len(by_size) // 2]
        jobs = {
            "JointEntropy, 5 x 5": {
                "featureClass": {"glcm": ["JointEntropy"]},
                "setting": {"force2D": True},
                "voxelSetting": {"kernelRadius": 2, "voxelBatch": 1000},
            },
            "All 93, 3 x 3 x 3": {"voxelSetting": {"voxelBatch": 1000}},
        }
        for job, document in jobs.items():
            protocol, is_single_map = make_protocol(document), "featureClass" in document
            # For all the maps of the larger tumour, pyradiomics takes minutes.
            for image, mask in tumours if is_single_map else tumours[:1]:
                volumes = sitk.ReadImage(image, sitk.sitkFloat64), sitk.ReadImage(mask)
                case = CaseFiles("case", {"I": str(image)}, {"R": str(mask)}).load_case(protocol)
                with limit_blas_threads():
                    peer_seconds = measure_seconds(
                        partial(pyradiomics_reference.extract_reference_maps, volumes, document),
                        3 if is_single_map else 1,
                    )
                builtin_seconds = measure_seconds(
                    lambda case=case, protocol=protocol: list(compute_feature_maps(case, protocol))
                )
                voxel_count = int(sitk.GetArrayFromImage(volumes[1]).sum())
                yield (
                    job,
                    voxel_count,
                    f"{peer_seconds:.2f} s",
                    f"{builtin_seconds:.3f} s",
                    f"{peer_seconds / builtin_seconds:.0f}",
                )

    headings = ["Maps", "Voxels", "pyradiomics", "Ours", "Times faster"]
    print_table("Feature maps of two lung tumours", headings, generate_rows())


def measure_agreement():
    """Print the relative differences from pyradiomics over all public patients."""

    def generate_rows():
        for label, document in (
            ("Original, Wavelet", WAVELETS),
            ("LoG 1, 3, 5 mm", {"imageType": {"LoG": {"sigma": [1.0, 3.0, 5.0]}}}),
        ):
            for name, patients in list_public_cohorts(stride=0).items():
                errors, undefined_count = [], 0
                for files in patients:
                    actual = pyradiomics_reference.extract_actual_features(*files, document)
                    with limit_blas_threads():
                        expected = pyradiomics_reference.extract_reference_features(
                            *files, document
                        )
                    errors += pyradiomics_reference.compute_relative_errors(
                        actual, expected
                    ).values()
                    undefined_count += sum(isinstance(value, str) for value in actual.values())
                mismatch_count = sum(not error <= 1e-6 for error in errors)
                yield (
                    label,
                    name,
                    len(patients),
                    len(errors),
                    undefined_count,
                    f"{max(errors):.0e}",
                    mismatch_count,
                )

    headings = [
        "Images",
        "Cohort",
        "Patients",
        "Values",
        "Undefined",
        "Largest relative difference",
        "Past 1e-6",
    ]
    print_table("Agreement with pyradiomics", headings, generate_rows())
