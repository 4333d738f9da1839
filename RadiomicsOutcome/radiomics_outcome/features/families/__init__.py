"""Feature families and their compiled kernels."""
