"""Points kept on disk and fetched by area, so that a field of any size can be worked through in tiles."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plant3d.geometry.sampling import voxel_members

RECORD = np.dtype([("xyz", np.float32, 3), ("tag", np.uint32)])


class Box(NamedTuple):
    """A horizontal rectangle by its lowest and highest (2,) corner, the latter not included."""

    low: np.ndarray
    high: np.ndarray

    def holds(self, xy: np.ndarray) -> np.ndarray:
        x, y = xy[:, 0], xy[:, 1]
        return (x >= self.low[0]) & (x < self.high[0]) & (y >= self.low[1]) & (y < self.high[1])

    def widened(self, margin: float) -> "Box":
        return Box(self.low - margin, self.high + margin)


class TiledPoints:
    """Pieces of a cloud in metres. Of points that nearly coincide one stands in for all, and has a numbered slot."""

    def __init__(self, folder: Path, cell: float = 0.5) -> None:
        self.folder, self.cell = folder, cell
        self.pieces = self.slots = 0
        self._cells: list[
            tuple[int, np.ndarray, np.ndarray]
        ] = []  # a piece's first slot, cells, and their counts

    def append(self, xyz: np.ndarray, tag: int | np.ndarray) -> None:
        """Store (N, 3) points as the next piece, with 32 bits about each, such as its station or colour."""
        records = np.empty(len(xyz), RECORD)
        records["xyz"], records["tag"] = xyz, tag
        records.tofile(self._path(self.pieces, "points"))
        self.pieces += 1

    def turn(self, rotation: np.ndarray) -> None:
        """Multiply all points by a (3, 3) rotation, before `index`."""
        for piece in range(self.pieces):
            records = np.fromfile(self._path(piece, "points"), RECORD)
            records["xyz"] = records["xyz"] @ rotation
            records.tofile(self._path(piece, "points"))

    def index(self, finest: float | None = None) -> None:
        """Sort each piece by cell, after thinning it to voxels of side `finest`, if given. Call this once, last."""
        for piece in range(self.pieces):
            records = np.fromfile(self._path(piece, "points"), RECORD)
            first, members = (
                voxel_members(records["xyz"], finest) if finest else (np.arange(len(records)), None)
            )
            cells = np.floor(records["xyz"][first, :2] / self.cell).astype(np.float64) @ [1, 1j]
            order = np.argsort(cells.real * 2**26 + cells.imag, kind="stable")
            records[first[order]].tofile(self._path(piece, "points"))
            if members is not None:
                np.argsort(order).astype(np.int32)[members].tofile(self._path(piece, "slots"))
            starts = np.flatnonzero(np.diff(cells[order], prepend=np.nan))
            middles = (np.column_stack([cells.real, cells.imag])[order[starts]] + 0.5) * self.cell
            self._cells.append((self.slots, middles, np.diff(starts, append=len(order))))
            self.slots += len(order)

    def usual_count(self) -> float:
        """The median number of points in a cell that has any."""
        middles, counts = self._all_cells()
        return float(np.median(np.bincount(voxel_members(middles, self.cell)[1], counts)))

    def slots_of(self, piece: int) -> np.ndarray:
        """(N,) the slot that stands for each of a piece's points, in their original order."""
        return np.fromfile(self._path(piece, "slots"), np.int32).astype(np.int64) + self._cells[piece][0]

    def load(self, box: Box) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points (N, 3) in the box, their tags (N,) and their slots (N,)."""
        # As rows of four floats, which NumPy copies far faster than records.
        records, slots = [np.empty((0, 4), np.float32)], [np.empty(0, np.int64)]
        for piece, (first, middles, counts) in enumerate(self._cells):
            if (wanted := box.widened(self.cell / 2).holds(middles)).any():
                rows = np.flatnonzero(np.repeat(wanted, counts))
                found = (
                    np.asarray(np.memmap(self._path(piece, "points"), np.float32, "r"))
                    .reshape(-1, 4)
                    .take(rows, axis=0)
                )
                inside = box.holds(found)
                records.append(found.compress(inside, axis=0))
                slots.append(first + rows[inside])
        joined = np.concatenate(records)
        return np.ascontiguousarray(joined[:, :3]), joined.view(np.uint32)[:, 3].copy(), np.concatenate(slots)

    def tiles(self, most_points: int, longest: float, shortest: float) -> list[Box]:
        """Boxes that hold every point once, halved until they are within the limits or down to `shortest`."""

        def split(middles: np.ndarray, counts: np.ndarray) -> Iterator[Box]:
            box = Box(middles.min(axis=0), middles.max(axis=0)).widened(self.cell / 2)
            sides = box.high - box.low
            if sides.max() <= max(shortest, self.cell) or (
                sides.max() <= longest and counts.sum() <= most_points
            ):
                yield box
                return
            lower = (middles < (box.low + box.high) / 2)[:, sides.argmax()]
            for half in (lower, ~lower):
                yield from split(middles[half], counts[half])

        return list(split(*self._all_cells()))

    def _all_cells(self) -> tuple[np.ndarray, np.ndarray]:
        _, middles, counts = zip(*self._cells, strict=True)
        return np.concatenate(middles), np.concatenate(counts)

    def _path(self, piece: int, kind: str) -> Path:
        return self.folder / f"{piece}.{kind}"
