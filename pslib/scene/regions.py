"""Which parts of a picture to search for a person of one size."""

from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from pslib.body.boxes import Box
from pslib.body.grid import Grid

# Lengths are over the size of the person sought.
_GAP = 0.12  # between patches of foreground that may be one person
_LEAST_EXTENT = 0.55  # of a person's foreground
_MARGIN = 0.06
_OVERLAP = 1.1  # of tiles, so that each person lies wholly in one
_TILE_STATES = 2_500_000


def near_foreground(patches: list[Box], size: float) -> list[Box]:
    """Round each group of patches that is large enough to be a person of this size."""
    boxes = np.reshape(patches, (-1, 4))
    starts, stops = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    reaches = (starts[:, None] <= stops + _GAP * size).all(axis=2)
    groups = np.arange(len(boxes))
    for near in reaches & reaches.T:
        groups[np.isin(groups, groups[near])] = groups[near].min()
    regions = []
    for group in np.unique(groups):
        start, stop = starts[groups == group].min(axis=0), stops[groups == group].max(axis=0)
        extent = stop - start
        if extent.max() >= _LEAST_EXTENT * size:
            # Clothes that match the scene shorten a patch, at either end.
            margin = np.maximum((size - extent) * (extent == extent.max()), _MARGIN * size)
            regions.append((*(start - margin).tolist(), *(extent + 2 * margin).tolist()))
    return regions


def tiles(region: Box, size: float, grid: Grid, shape: tuple[int, ...]) -> Iterator[Box]:
    """What the picture holds of a region, in overlapping pieces that fit in memory.

    Their corners are whole cells from the picture's, so every region is searched on one lattice.
    """
    cell = grid.step * size / grid.person_height
    overlap = np.ceil(_OVERLAP * size / cell)
    stride = max(np.sqrt(_TILE_STATES / (grid.orientations * len(grid.scales))) - overlap, overlap / 4)
    spans = []
    for start, length, limit in zip(region[:2], region[2:], shape[1::-1]):
        first, last = np.floor(max(start, 0) / cell), np.ceil(min(start + length, limit - 1) / cell)
        pieces = max(int(np.ceil((last - first - overlap) / stride)), 1)
        cuts = np.linspace(first, last - overlap, pieces + 1).round()
        spans.append([(low * cell, (high + overlap - low) * cell) for low, high in pairwise(cuts.tolist())])
    for (left, width), (top, height) in product(*spans):
        if width > 0 and height > 0:
            yield left, top, width, height
