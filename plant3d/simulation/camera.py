"""A virtual camera: which triangle each pixel sees, and which points a viewer or the sun can reach."""

import numpy as np

from plant3d.ops.lanes import compiled

NOTHING = -1


def rasterise(corners: np.ndarray, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's nearest depth, infinite if there is none, and the triangle that lies there, or -1.

    Args:
        corners: (T, 3, 3) column, row and depth of each corner. The first pixel's centre is at (0.5, 0.5).
    """
    depth = np.full((rows, columns), np.inf, np.float32)
    seen = np.full((rows, columns), NOTHING, np.int32)
    _fill(np.ascontiguousarray(corners, np.float32), depth, seen)
    return depth, seen


@compiled
def _fill(corners: np.ndarray, depth: np.ndarray, seen: np.ndarray) -> None:
    for triangle in range(len(corners)):
        ax, ay, az = corners[triangle, 0, 0], corners[triangle, 0, 1], corners[triangle, 0, 2]
        bx, by, bz = corners[triangle, 1, 0], corners[triangle, 1, 1], corners[triangle, 1, 2]
        cx, cy, cz = corners[triangle, 2, 0], corners[triangle, 2, 1], corners[triangle, 2, 2]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if area == 0:
            continue
        left, right = int(np.ceil(min(ax, bx, cx) - 0.5)), int(np.floor(max(ax, bx, cx) - 0.5))
        top, bottom = int(np.ceil(min(ay, by, cy) - 0.5)), int(np.floor(max(ay, by, cy) - 0.5))
        for row in range(max(top, 0), min(bottom + 1, depth.shape[0])):
            for column in range(max(left, 0), min(right + 1, depth.shape[1])):
                x, y = column + 0.5 - ax, row + 0.5 - ay
                u, v = (x * (cy - ay) - y * (cx - ax)) / area, (y * (bx - ax) - x * (by - ay)) / area
                if u >= 0 and v >= 0 and u + v <= 1:
                    z = az + u * (bz - az) + v * (cz - az)
                    if z < depth[row, column]:
                        depth[row, column], seen[row, column] = z, triangle


def direction(azimuth: float, zenith: float) -> np.ndarray:
    """(3,) the unit vector at these angles, in radians, from +x and from +z."""
    return np.array([np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth), np.cos(zenith)])


def unshaded(points: np.ndarray, triangles: np.ndarray, towards: np.ndarray, pixel: float) -> np.ndarray:
    """(N,) mask of the (N, 3) points from which no (T, 3, 3) triangle lies in the direction `towards`.

    That direction points above the horizon. Details finer than `pixel` cast no shade.
    """
    # Sliding everything along the rays onto the plane z = 0 makes them parallel to z.
    shear = np.array([[1, 0, 0], [0, 1, 0], [*(-towards[:2] / towards[2]), -1 / towards[2]]]) / pixel
    places = points.astype(np.float32, copy=False) @ shear.astype(np.float32)
    corner = np.array([places[:, 0].min(), places[:, 1].min(), 0], np.float32)
    places -= corner
    column, row = places[:, 0].astype(np.intp), places[:, 1].astype(np.intp)
    sheared = (triangles.reshape(-1, 3) @ shear.astype(np.float32) - corner).reshape(-1, 3, 3)
    depth = rasterise(sheared, row.max() + 1, column.max() + 1)[0]
    return places[:, 2] <= depth[row, column] + 1.5 / towards[2]


def normals(triangles: np.ndarray) -> np.ndarray:
    """(T, 3) of unit length, on either side."""
    across = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    return across / np.linalg.norm(across, axis=1, keepdims=True).clip(min=1e-20)
