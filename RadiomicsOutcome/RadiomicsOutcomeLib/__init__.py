"""The code that runs inside Slicer's process. It imports only packages that Slicer bundles."""
