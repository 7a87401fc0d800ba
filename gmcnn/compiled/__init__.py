"""Building blocks for the numba kernels."""
