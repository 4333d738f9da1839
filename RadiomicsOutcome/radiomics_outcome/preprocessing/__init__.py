"""Transformers for imputation, encoding, scaling and harmonisation."""

from typing import TYPE_CHECKING

from ..core.lazy_exports import create_lazy_getattr

if TYPE_CHECKING:
    from .combat import ComBat
    from .preprocessor import Preprocessor

__all__ = ["ComBat", "Preprocessor"]
__getattr__ = create_lazy_getattr(__name__, __all__, ["preprocessor", "combat"])
