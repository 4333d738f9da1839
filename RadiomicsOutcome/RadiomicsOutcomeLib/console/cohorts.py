"""The console's methods that create a cohort file or extract its features."""

from collections.abc import Mapping
from os import fspath

from radiomics_outcome.core.progress import Progress
from radiomics_outcome.ipc.replies import CohortFeaturesReply, DirectoryScanReply
from radiomics_outcome.ipc.requests import ExtractCohortRequest, ScanDirectoryRequest

from ..worker_client import WorkerClient
from .arguments import PathArgument, ProtocolArgument, serialise_path, serialise_protocol
from .connection import call_worker


class CohortMethods:
    """Methods whose `progress` is called with the completed and total step counts."""

    def __init__(self, worker: WorkerClient) -> None:
        self._worker = worker

    def scan(
        self,
        folder: PathArgument,
        out: PathArgument,
        ids: str = "safe",
        names: Mapping[str, str] | None = None,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> DirectoryScanReply:
        """Find the patients in a directory, and write their cohort file.

        Args:
            folder: The directory to search.
            out: The CSV file to write.
            ids: The source of patient ids: `safe`, `folder` or `patient-id`.
            names: Structure name patterns by region.
            overwrite: Whether to replace an existing `out`.
            progress: A progress callback.

        Returns:
            The counts of `patients` and `filled` columns, what to `review` by patient id,
            `remarks` and a `summary`.
        """
        request = ScanDirectoryRequest(
            fspath(folder), fspath(out), ids, dict(names or {}), overwrite
        )
        return call_worker(self._worker, request, progress)

    def extractCohort(
        self,
        cohort: PathArgument,
        protocol: ProtocolArgument = "ct",
        out: PathArgument | None = None,
        engine: str = "builtin",
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> CohortFeaturesReply:
        """Extract the features of every patient of a cohort file.

        Args:
            cohort: The cohort file.
            protocol: A built-in name, a path or a dictionary, or a sequence of them.
            out: The feature table to write, if any.
            engine: `builtin` or `pyradiomics`.
            jobs: The number of patients to process in parallel; None chooses it.
            progress: A progress callback.

        Returns:
            `patients`, with what `extract` returns for each id, and the error message of each
            that `failed`.
        """
        request = ExtractCohortRequest(
            fspath(cohort), serialise_protocol(protocol), serialise_path(out), engine, jobs
        )
        return call_worker(self._worker, request, progress)
