"""From a file's coordinates to true metres with z up, and back."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from plant3d.cloud import METRES_PER_UNIT, Axis, Cloud
from plant3d.errors import InputError
from plant3d.geometry.directions import AXES, axis_of, turn_up
from plant3d.io.crs import WGS84, WGS84_3D, crs_units, parse_crs, reproject

SCALE_TOLERANCE = 0.002  # a projection whose scale is truer than this, such as UTM, is taken as it is
PROBE_M, DEGREE_M = 10.0, 1e5


@dataclass(frozen=True)
class LocalFrame:
    """Local coordinates are `(xyz - origin) @ matrix`: metres near zero, where float32 holds them.

    Over a few kilometres any CRS is that linear, to a thousandth. Map coordinates are those of tables: the file's
    two that are not `up`, or all three where no axis is.
    """

    origin: np.ndarray
    matrix: np.ndarray
    up: Axis | None = "z"
    crs: str | None = None
    in_degrees: bool = False
    earth_centred: bool = False

    @classmethod
    def near(cls, cloud: Cloud) -> Self:
        """The frame around a cloud that holds only measured points."""
        origin = np.median(cloud.xyz[:: len(cloud) // 20_000 + 1], axis=0)
        crs = parse_crs(cloud.crs)
        stated = crs is not None and crs_units(cloud.crs)[0] == cloud.unit  # or else --unit has overruled it
        if crs is not None and stated and crs.is_geocentric:
            matrix = _east_north_up(origin, str(cloud.crs)) * cloud.metres_per_unit[0]
            return cls(origin, matrix, None, cloud.crs, earth_centred=True)
        in_degrees = stated and cloud.unit == "degree"
        if in_degrees:
            matrix = np.diag([DEGREE_M, DEGREE_M, METRES_PER_UNIT[cloud.z_unit or "m"]])
        else:
            matrix = np.diag(cloud.metres_per_unit)
        if crs is not None and stated and (in_degrees or (crs.is_projected and cloud.up in ("auto", "z"))):
            matrix[:2, :2] = _true_scale(origin, str(cloud.crs), matrix[0, 0], in_degrees)
        frame = cls(origin, matrix, "z", cloud.crs, in_degrees)
        return frame if cloud.up == "auto" else frame.turned(AXES[cloud.up])

    def turned(self, direction: np.ndarray) -> Self:
        """This frame, which has z up, with the (3,) local direction up instead."""
        if axis_of(direction) == "z":
            return self
        return replace(self, matrix=self.matrix @ turn_up(direction), up=axis_of(direction))

    @property
    def up_name(self) -> str:
        """For a message: `-y`, or a direction in the file's coordinates."""
        x, y, z = self.matrix[:, 2] / np.linalg.norm(self.matrix[:, 2])
        return self.up or f"({x:.2f}, {y:.2f}, {z:.2f})"

    @property
    def map_columns(self) -> list[str]:
        return ["x", "y", "z"][: 2 if self.up else 3]

    def to_local(self, xyz: np.ndarray) -> np.ndarray:
        return (xyz - self.origin) @ self.matrix

    def to_file(self, local: np.ndarray) -> np.ndarray:
        return local @ np.linalg.inv(self.matrix) + self.origin

    def to_map(self, local: np.ndarray) -> np.ndarray:
        """(N, 2) or (N, 3) local positions to their `map_columns`."""
        xyz = self.to_file(np.pad(local, ((0, 0), (0, 3 - local.shape[1]))))
        return np.delete(xyz, "xyz".index(self.up[-1]), axis=1) if self.up else xyz

    def map_table(self, local: np.ndarray, decimals: int = 4) -> dict[str, np.ndarray]:
        """The same by name, rounded to `decimals` of a metre or a foot; degrees get five more."""
        places = self.to_map(local).round(decimals + 5 * self.in_degrees)
        return dict(zip(self.map_columns, places.T, strict=True))

    @property
    def gis_crs(self) -> str | None:
        return WGS84 if self.earth_centred else self.crs

    def to_gis(self, local: np.ndarray) -> np.ndarray:
        """(N, 2) local positions to those of a layer or raster in `gis_crs`. Where no axis is up, they stay local."""
        if self.earth_centred:
            return self.to_crs(local, WGS84)
        return self.to_map(local) if self.up else local

    def from_map(self, places: np.ndarray) -> np.ndarray:
        """`map_columns` to (N, 2) local positions."""
        if self.up:
            up = "xyz".index(self.up[-1])
            places = np.insert(np.asarray(places[:, :2], float), up, self.origin[up], axis=1)
        elif places.shape[1] < 3 and not self.earth_centred:
            raise InputError(
                "No axis of the scan points up, so x and y alone are no place. Level it, or give z too."
            )
        elif places.shape[1] < 3:
            raise InputError(
                "The scan is earth-centred, where x and y alone are no place. Give longitude and latitude, or z too."
            )
        return self.to_local(places)[:, :2]

    def to_crs(self, local: np.ndarray, crs: str) -> np.ndarray:
        """(N, 2) local positions to (N, 2) in another CRS. The frame must have its own."""
        return reproject(self.to_map(local), str(self.crs), crs)[:, :2]

    def from_crs(self, xy: np.ndarray, crs: str) -> np.ndarray:
        """The reverse of `to_crs`."""
        if not self.earth_centred:
            return self.from_map(reproject(xy, crs, str(self.crs)))
        height = reproject(self.origin[None], str(self.crs), WGS84_3D)[0, 2]
        places = np.insert(reproject(xy, crs, WGS84), 2, height, axis=1)
        return self.from_map(reproject(places, WGS84_3D, str(self.crs)))


def seeks_up(cloud: Cloud) -> bool:
    """Whether its way up is left for us to find. A CRS has its own."""
    return cloud.up == "auto" and not cloud.crs


def turned_line(frame: LocalFrame, cloud: Cloud, what: str) -> list[str]:
    """A summary's line on a way up that was found, unless that is z."""
    return [f"Took {frame.up_name} as up for {what}."] * (seeks_up(cloud) and frame.up != "z")


class ScanArea(NamedTuple):
    """Where a scan lies: its frame, and (N, 2) local positions from all over it."""

    frame: LocalFrame
    xy: np.ndarray

    def middle(self) -> str:
        """In map coordinates, for a message."""
        return str([float(v[0]) for v in self.frame.map_table(self.xy.mean(axis=0)[None], 1).values()])


def _east_north_up(origin: np.ndarray, crs: str) -> np.ndarray:
    longitude, latitude = np.radians(reproject(origin[None], crs, WGS84_3D)[0, :2])
    east = np.array([-np.sin(longitude), np.cos(longitude), 0])
    up = np.array(
        [np.cos(longitude) * np.cos(latitude), np.sin(longitude) * np.cos(latitude), np.sin(latitude)]
    )
    return np.column_stack([east, np.cross(up, east), up])


def _true_scale(origin: np.ndarray, crs: str, nominal: float, in_degrees: bool) -> np.ndarray:
    """(2, 2) metres on the ellipsoid for each unit of x and y, without turning them."""
    from pyproj import Geod

    step, plain = PROBE_M / nominal, nominal * np.eye(2)
    try:
        longitude, latitude = reproject(origin[:2] + step * np.array([[0, 0], [1, 0], [0, 1]]), crs, WGS84).T
    except InputError:  # a site's own grid, with no place on the earth
        return plain
    bearing, _, distance = Geod(ellps="WGS84").inv(
        longitude[[0, 0]], latitude[[0, 0]], longitude[1:], latitude[1:]
    )
    steps = (
        np.column_stack([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))]) * distance[:, None] / step
    )
    if not np.isfinite(steps).all():
        if in_degrees:
            raise InputError(
                "Its CRS is in degrees, but its positions are not. Correct the CRS, or pass --unit."
            )
        return plain
    axes, scales, _ = np.linalg.svd(steps)
    if not in_degrees and abs(scales / nominal - 1).max() < SCALE_TOLERANCE:
        return plain
    return axes * scales @ axes.T
