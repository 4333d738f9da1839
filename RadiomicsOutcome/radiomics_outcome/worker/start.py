"""The script that Slicer runs. Its arguments are package directories that precede Slicer's own."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[:0] = [str(Path(__file__).parents[2]), *sys.argv[1:]]
    # A script has no parent package, so this import cannot be relative.
    from radiomics_outcome.worker.server import serve_requests

    serve_requests()
