"""Settings for parallel test processes, which must precede the imports of numba and torch."""

import os
from pathlib import Path

# One cache for all test processes and the workers that they start, so each kernel compiles once.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent / "build" / "kernels")
# Spinning OpenMP threads slow torch many times over while another process uses a core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def pytest_collection_modifyitems(items):
    """Start the desktop scenarios first, because they take the longest and run in one process."""
    items.sort(key=lambda item: item.path.parent.name != "desktop")
