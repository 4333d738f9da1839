"""The patient and the series that an RTSTRUCT or a DICOM SEG refers to."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset

from ...core.errors import InputError
from ...imaging.dose import DOSE_UNIT
from ...imaging.grid import Grid
from ...imaging.image import Image
from ..identifiers import redact_identifiers
from ..images.structure_sets import ReferenceImages
from ..images.volumes import get_volume_suffix, read_header
from ..paths import is_dicom
from .geometry import PIXEL
from .series import DicomSeries
from .series_listing import list_series, list_sibling_series

_IDENTIFIER_KEYWORDS = ("PatientName", "PatientID", "PatientBirthDate", "AccessionNumber")


@dataclass(frozen=True)
class StructureReference:
    """A structure's file, and the frame of reference and series UIDs that it states."""

    file: Path
    frame_of_reference: str
    series_uids: frozenset[str]

    def find_series(self, reference_images: ReferenceImages) -> list[DicomSeries]:
        """Find the series on which the structure may have been drawn.

        Args:
            reference_images: The case's images. Their paths are searched, and then the file's directory.

        Returns:
            The referenced series or, without any, all in the same frame of reference. They are
            sorted by pixel area, and their order does not depend on that of `reference_images`.
        """
        available = [
            series
            for path in filter(is_dicom, reference_images.paths)
            for series in list_series(path)
        ]
        matches = [series for series in available if self._is_referenced(series)]
        if not matches:
            available += list_sibling_series(self.file)
            matches = [series for series in available if self._is_referenced(series)] or [
                series
                for series in available
                if series.role
                and not series.is_projection
                and series.frame_of_reference in ("", self.frame_of_reference)
            ]
        unique_series = {(series.uid, *series.files, *series.frames): series for series in matches}
        return sorted(
            unique_series.values(),
            key=lambda series: (series.planes[0, PIXEL].prod(), -len(series.files), series.uid),
        )

    def find_image_grids(self, reference_images: ReferenceImages) -> list[tuple[Grid, str]]:
        """List the grids of the case's volume files and in-memory images, measured or not.

        Args:
            reference_images: The case's images.

        Returns:
            Each acquired grid with its frame of reference, which is this one or empty.
        """
        grids = [(grid, "") for grid in reference_images.memory_grids]
        for path in filter(get_volume_suffix, reference_images.paths):
            # An unreadable image that is not measured must not fail the case.
            with suppress(InputError, OSError):
                grids.append((read_header(path)[0], ""))
        for image in reference_images.images:
            frame = image.metadata.frame_of_reference
            if frame in ("", self.frame_of_reference) and image.unit != DOSE_UNIT:
                grids.append((_get_source_grid(image), frame))
        return sorted(grids, key=lambda pair: (pair[0].spacing.prod(), pair[0].affine.tobytes()))

    def _is_referenced(self, series: DicomSeries) -> bool:
        return bool(series.role) and series.uid in self.series_uids


def _get_source_grid(image: Image) -> Grid:
    if coverage := image.metadata.coverage:
        return Grid(tuple(coverage.source_shape), np.array(coverage.source_affine))
    return image.grid


def remove_identifiers(name: str, dataset: Dataset) -> str:
    """Return a structure's `name` without the identifiers of the patient of `dataset`."""
    return redact_identifiers(name, (str(dataset.get(key) or "") for key in _IDENTIFIER_KEYWORDS))
