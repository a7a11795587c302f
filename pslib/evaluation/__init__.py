"""Measures, folds and timing."""
