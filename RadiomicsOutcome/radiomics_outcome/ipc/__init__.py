"""The messages between Slicer and the worker process, and their encoding."""
