"""Digests of the source files that a module's compiled kernels can depend on."""

import hashlib
import re
from functools import cache
from pathlib import Path

_RELATIVE_IMPORT = re.compile(r"(?m)^from (\.+)([\w.]*) import (\([^)]*|.*)")


@cache
def compute_source_digest(module_path: Path) -> str:
    """Return the SHA-256 of a module's source and of all that it imports from its package.

    Only top-level relative imports are followed, transitively.
    """
    visited_paths, pending_paths = set(), [module_path]
    while pending_paths:
        if (path := pending_paths.pop()) not in visited_paths:
            visited_paths.add(path)
            pending_paths += _list_imported_paths(path)
    return hashlib.sha256("\0".join(sorted(map(_read_source, visited_paths))).encode()).hexdigest()


@cache
def _read_source(module_path: Path) -> str:
    return module_path.read_text("utf-8")


@cache
def _list_imported_paths(module_path: Path) -> list[Path]:
    candidate_paths = []
    for dots, module_name, imported_names in _RELATIVE_IMPORT.findall(_read_source(module_path)):
        target_path = module_path.parents[len(dots) - 1].joinpath(*module_name.split("."))
        if target_path.is_dir():
            names = ("__init__", *re.findall(r"\w+", imported_names))
            candidate_paths += [target_path / f"{name}.py" for name in names]
        else:
            candidate_paths.append(target_path.with_suffix(".py"))
    return [path for path in candidate_paths if path.is_file()]
