"""The structures of an RTSTRUCT or a DICOM SEG, and the files that their masks depend on."""

from pathlib import Path

from ...core.errors import InputError
from ..images.structure_sets import ReferenceImages, Structure
from .datasets import get_text, read_dataset, translate_read_errors
from .references import StructureReference
from .rtstruct import iter_rtstruct_structures
from .seg import iter_seg_structures
from .series import STRUCTURE_MODALITIES
from .series_listing import list_series


def find_dicom_structures(path: Path) -> list[Structure]:
    """List the structures of a file, or of every RTSTRUCT and SEG under a directory.

    Raises:
        InputError: `path` holds no structure.
    """
    files = [path]
    if path.is_dir():
        files = [
            Path(file)
            for series in list_series(path)
            if series.modality in STRUCTURE_MODALITIES
            for file in series.files
        ]
    structures = [structure for file in files for structure in read_dicom_structures(file)]
    if not structures:
        raise InputError(f"{path} holds no structures of an RTSTRUCT or DICOM SEG; check the path.")
    return structures


def list_structure_dependencies(path: Path, reference_images: ReferenceImages) -> set[str]:
    """List the files on which the masks of the structures at `path` depend.

    Args:
        path: A structure file, or a directory.
        reference_images: The case's images.

    Returns:
        The structure files, and the files of each series on which they may be rasterised.
    """
    references = {
        StructureReference(structure.file, structure.frame_of_reference, structure.series_uids)
        for structure in find_dicom_structures(path)
    }
    files = {str(reference.file) for reference in references}
    for reference in references:
        for series in reference.find_series(reference_images):
            files.update(series.files)
    return files


def read_dicom_structures(file: Path) -> list[Structure]:
    """List the structures of an RTSTRUCT or SEG. A file of another modality has none."""
    with translate_read_errors("The structure file"):
        dataset = read_dataset(file)
        modality = get_text(dataset, "Modality")
        if modality == "RTSTRUCT":
            return list(iter_rtstruct_structures(file, dataset))
        if modality == "SEG":
            return list(iter_seg_structures(file, dataset))
        return []
