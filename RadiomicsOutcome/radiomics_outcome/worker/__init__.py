"""The process that computes for Slicer. It serves the requests of ipc/requests.py over pipes."""
