"""Whole frames: backgrounds, person boxes, search and tracks."""
