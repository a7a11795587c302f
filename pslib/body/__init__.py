"""The skeleton, its trapezoids, the state grid, and poses."""
