"""Radiomic features, risk scores and validated outcome models.

The public names are imported on first use: Slicer's process imports this package without its
dependencies, and `import radiomics_outcome` must stay fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from .api.cases import load_case, load_cohort
    from .api.comparison import compare_models
    from .api.dicom_export import export_dicom
    from .api.extraction import extract_features
    from .api.models import load_model, save_model
    from .api.prediction import predict_risk
    from .api.registration import register_images
    from .api.rerun import rerun_study
    from .api.review import record_decision, review_cohort
    from .api.segmentation import segment_lesion
    from .api.study import write_report
    from .api.tables import stack_tables
    from .api.training import train_model
    from .api.validation import validate_model
    from .core.errors import InputError
    from .model.model import Model
    from .reporting.study_result import StudyResult

__all__ = [
    "InputError",
    "Model",
    "StudyResult",
    "compare_models",
    "export_dicom",
    "extract_features",
    "load_case",
    "load_cohort",
    "load_model",
    "predict_risk",
    "record_decision",
    "register_images",
    "rerun_study",
    "review_cohort",
    "save_model",
    "segment_lesion",
    "stack_tables",
    "train_model",
    "validate_model",
    "write_report",
]

_MODULE_BY_NAME = {
    "InputError": "core.errors",
    "Model": "model.model",
    "StudyResult": "reporting.study_result",
    "compare_models": "api.comparison",
    "export_dicom": "api.dicom_export",
    "extract_features": "api.extraction",
    "load_case": "api.cases",
    "load_cohort": "api.cases",
    "load_model": "api.models",
    "predict_risk": "api.prediction",
    "record_decision": "api.review",
    "register_images": "api.registration",
    "rerun_study": "api.rerun",
    "review_cohort": "api.review",
    "save_model": "api.models",
    "segment_lesion": "api.segmentation",
    "stack_tables": "api.tables",
    "train_model": "api.training",
    "validate_model": "api.validation",
    "write_report": "api.study",
}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_MODULE_BY_NAME[name]}", __name__), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
