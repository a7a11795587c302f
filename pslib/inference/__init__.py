"""Exact inference on a tree of parts. Nothing here knows of images."""

import pslib.compiling  # noqa: F401
