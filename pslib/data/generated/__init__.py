"""Seeded fixed-camera scenes with exact labels. They prove that code runs, and support no claim."""

from pslib.data.generated.footage import generate, skin_mask_path

__all__ = ["generate", "skin_mask_path"]
