"""The interface of Slicer's Python console, with the panel open or closed. See docs/console.md."""

import time

from radiomics_outcome.ipc.requests import CompileKernelsRequest

from .console.arguments import PathArgument, serialise_path
from .console.cohorts import CohortMethods
from .console.dicom_export import DicomExportMethods
from .console.lesions import LesionMethods
from .console.models import ModelMethods
from .console.patient_import import ImportMethods
from .console.patients import PatientMethods
from .console.studies import StudyMethods
from .environment import PackageInstallation
from .worker_client import WorkerClient


class Logic:
    """The console's methods, which take MRML nodes or paths and return plain Python data.

    Each is a bound method of a class in `console`, which holds its signature and docstring.
    Invalid input raises `InputError`.
    """

    def __init__(self, worker: WorkerClient) -> None:
        self.worker = worker

        patients = PatientMethods(worker)
        self.extract = patients.extract
        self.featureMap = patients.featureMap
        self.predict = patients.predict
        self.attentionMap = patients.attentionMap
        self.registerImages = patients.registerImages
        self.declareSUV = patients.declareSUV
        self.exportDICOM = DicomExportMethods(worker, patients).exportDICOM

        self.segmentLesion = LesionMethods(worker).segmentLesion

        models = ModelMethods(worker)
        self.loadModel = models.loadModel
        self.kaplanMeier = models.kaplanMeier
        self.ensemble = models.ensemble

        imports = ImportMethods(worker)
        self.openPatient = imports.openPatient
        self.convertToSUV = imports.convertToSUV

        cohorts = CohortMethods(worker)
        self.scan = cohorts.scan
        self.extractCohort = cohorts.extractCohort

        studies = StudyMethods(worker)
        self.train = studies.train
        self.validate = studies.validate
        self.compare = studies.compare
        self.rerun = studies.rerun
        self.stackTables = studies.stackTables
        self.addCentre = studies.addCentre
        self.boxErrors = studies.boxErrors

    def installPackages(self, wheels: PathArgument | None = None) -> None:
        """Install the worker's packages into the user's directory, and compile its kernels.

        Args:
            wheels: A directory of wheels to install from; None uses the network.
        """
        installation = PackageInstallation(self.worker.environment, serialise_path(wheels))
        while not installation.is_finished():
            time.sleep(0.1)
        self.worker.call(CompileKernelsRequest(wait=True))
