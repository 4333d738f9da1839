"""Errors, limits, compilation and parallelism. It imports no other package of ours."""
