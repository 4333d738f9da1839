"""The accuracy and the CPU time of DVH metrics, beside dicompyler-core if it is installed."""

import shutil
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pydicom
import pydicom.dicomio
import SimpleITK as sitk

from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.io.artifacts.presets import load_protocol
from radiomics_outcome.io.cases import CaseFiles
from simulated_dose import create_rtdose, save_dataset
from support import DATA, read_rows

from .timing import print_table

_METRICS = ("Dmean", "D95", "D5")


def measure_with_builtin(dose_path, structure_path, number):
    """Return `_METRICS` in Gy, from the files."""
    protocol = load_protocol(
        [{"image": "DOSE", "outsideDoseGrid": "zero", "featureClass": {"dvh": list(_METRICS)}}]
    )
    files = CaseFiles("a", {"DOSE": str(dose_path)}, {"ROI": f"{structure_path}#{number}"})
    return list(extract_case_features(files.load_case(protocol), protocol).values.values())


def measure_with_dicompyler(dose_path, structure_path, number):
    """Return `_METRICS` in Gy, with dicompyler-core's default settings."""
    # Release 0.5.6 imports a name that pydicom 3 has removed.
    pydicom.dicomio.read_file = pydicom.dcmread
    from dicompylercore.dvhcalc import get_dvh

    dvh = get_dvh(str(structure_path), str(dose_path), number)
    return [dvh.mean, dvh.D95.value, dvh.D5.value]


def benchmark_dose():
    """Print the errors on Nelms's phantoms and the Eclipse plan, and the times on the latter."""
    programs = {"RadiomicsOutcome": measure_with_builtin}
    if find_spec("dicompylercore"):
        programs["dicompyler-core"] = measure_with_dicompyler
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        for name in ("nelms.zip", "ent.zip"):
            shutil.unpack_archive(DATA / "dose" / name, directory)
        print_table(
            "Nelms's phantoms: median and largest error in %",
            ["Program", *_METRICS],
            (
                [name, *_measure_nelms_errors(measure, directory)]
                for name, measure in programs.items()
            ),
        )
        print_table(
            "The Eclipse plan: mean dose in Gy, and CPU ms from the files",
            ["Structure", "mL", "Eclipse", *(text for name in programs for text in (name, "ms"))],
            _iter_eclipse_rows(programs.values(), directory),
        )


def _measure_nelms_errors(measure, directory):
    errors = []
    for row in read_rows(DATA / "dose" / "nelms_analytical_cGy.csv"):
        gradient = "AntPost" if "AP" in row["gradient"] else "SupInf"
        dose_path = directory / f"Linear_{gradient}_{row['dose_voxel_mm']}mm_Aligned.dcm"
        values = measure(dose_path, directory / f"{row['structure']}.dcm", 2)
        errors.append([100 * value / float(row[name]) - 1 for name, value in zip(_METRICS, values)])
    return [f"{np.median(column):.2f}, {column.max():.2f}" for column in 100 * np.abs(errors).T]


def _iter_eclipse_rows(measure_functions, directory):
    structure_path = directory / "RS.ent.dcm"
    rois = pydicom.dcmread(structure_path, force=True).StructureSetROISequence
    volume = sitk.ReadImage(directory / "dose.nrrd")
    # dicompyler-core reads only RTDOSE.
    dataset = create_rtdose(
        sitk.GetArrayFromImage(volume).astype(float),
        {"FrameOfReferenceUID": rois[0].ReferencedFrameOfReferenceUID},
        volume.GetSpacing()[::-1],
        ImagePositionPatient=[round(value, 6) for value in volume.GetOrigin()],
    )
    dose_path = save_dataset(dataset, directory / "RD.dcm")
    numbers = {roi.ROIName: int(roi.ROINumber) for roi in rois}
    for row in read_rows(DATA / "dose" / "ent_eclipse.csv"):
        cells = [row["structure"], row["volume_cc"], row["mean_Gy"]]
        for measure in measure_functions:
            start = time.process_time()
            mean = measure(dose_path, structure_path, numbers[row["structure"]])[0]
            cells += [f"{mean:.2f}", f"{1000 * (time.process_time() - start):.0f}"]
        yield cells
