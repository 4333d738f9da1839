"""Package attributes that are imported on first use."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any


def create_lazy_getattr(
    package_name: str, exported_names: Sequence[str], module_names: Sequence[str]
) -> Callable[[str], Any]:
    """Return a module-level `__getattr__` for a package.

    Args:
        package_name: The package's `__name__`.
        exported_names: Its `__all__`.
        module_names: The submodules that define those names, in the order to search them.
    """

    def get_attribute(name: str) -> Any:
        if name in exported_names:
            for module_name in module_names:
                module = import_module(f"{package_name}.{module_name}")
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(f"module {package_name!r} has no attribute {name!r}")

    return get_attribute
