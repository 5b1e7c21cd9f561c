"""Photos and orthophotos as 8-bit RGB, a window at a time."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import ExifTags, Image, ImageOps

from plant3d.cloud import METRES_PER_UNIT
from plant3d.errors import InputError, naming
from plant3d.io.bands import Bands, colour_bands, index_bands
from plant3d.io.crs import crs_units

BLANK = 114  # the grey of transparent pixels, and of everything beyond the edge
MOST_PHOTO_PIXELS, MOST_PIXELS = 170e6, 2e10
FULL_SCALES = (1.0, 255.0, 65535.0)
CACHE_MB = 384
DEGREE_M = 111_000


class Raster(Protocol):
    """An image of `size`, columns by rows."""

    @property
    def size(self) -> tuple[int, int]: ...

    def read(self, box: tuple[int, int, int, int] | None = None, shrink: int = 1) -> np.ndarray:
        """(rows, columns, 3) uint8 within xmin, ymin, xmax and ymax, with `shrink`² pixels averaged into each."""
        ...


class Photo:
    """An image in memory."""

    def __init__(self, pixels: np.ndarray | Image.Image) -> None:
        self.image = Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels
        self.size = self.image.size

    def read(self, box: tuple[int, int, int, int] | None = None, shrink: int = 1) -> np.ndarray:
        return np.array(self.image.reduce(shrink, box))


class MapImage:
    """An image on disk, of any depth and size.

    Attributes:
        placement: (3, 3) from column, row and 1 to map coordinates and 1; None if the file has no place on a map.
        crs: As WKT, if the file names one.
        indices: The vegetation indices that its bands allow, with the numbers of each one's two.
    """

    def __init__(self, dataset: Any, bands: Bands = None) -> None:
        self._file = dataset
        self.size = dataset.width, dataset.height
        self.placement = None if dataset.transform.is_identity else np.reshape(dataset.transform, (3, 3))
        self.crs = dataset.crs.to_wkt() if dataset.crs else None
        roles = [role.name for role in dataset.colorinterp]
        self._bands = colour_bands(dataset.descriptions, roles, bands)
        self.indices = index_bands(dataset.descriptions, roles, bands)
        # GDAL takes a fourth band of bytes for transparency, even one that is described as infrared.
        self._false_alpha = roles[-1] == "alpha" and (
            (dataset.descriptions[-1] or "alpha").lower() != "alpha"
            or any(len(roles) in pair for pair in self.indices.values())
        )
        self._palette = None
        if roles[0] == "palette":
            self._palette = np.array(
                [entry[:3] for _, entry in sorted(dataset.colormap(1).items())], np.uint8
            )
        self._white = 255.0 if dataset.dtypes[0] == "uint8" else self._find_white()

    def read(self, box: tuple[int, int, int, int] | None = None, shrink: int = 1) -> np.ndarray:
        values, valid = self._values(box or (0, 0, *self.size), shrink)
        if self._palette is not None:
            pixels = self._palette[values[..., 0]]
        elif values.dtype == np.uint8:
            pixels = np.ascontiguousarray(values)
        else:
            pixels = (
                (np.nan_to_num(values) * np.float32(255 / self._white) + 0.5).clip(0, 255).astype(np.uint8)
            )
        pixels[~valid] = BLANK
        return pixels

    @property
    def pixel_m(self) -> float | None:
        """About how wide a pixel is on the ground, if the file has a place and a CRS."""
        if self.placement is None or not self.crs:
            return None
        return float(np.hypot(*self.placement[:2, 1])) * METRES_PER_UNIT.get(crs_units(self.crs)[0], DEGREE_M)

    def index(self, name: str, box: tuple[int, int, int, int], shrink: int = 1) -> np.ndarray:
        """(rows, columns) one of the `indices`, a normalised difference; NaN where the image is blank."""
        values, valid = self._values(box, shrink, self.indices[name])
        high, low = values.astype(np.float32).transpose(2, 0, 1)
        return np.divide(
            high - low, high + low, out=np.full_like(high, np.nan), where=valid & (high + low > 0)
        )

    def to_map(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2) columns and rows to map coordinates; `to_pixels` is the reverse."""
        assert self.placement is not None
        return pixels @ self.placement[:2, :2].T + self.placement[:2, 2]

    def to_pixels(self, xy: np.ndarray) -> np.ndarray:
        assert self.placement is not None
        return (xy - self.placement[:2, 2]) @ np.linalg.inv(self.placement[:2, :2]).T

    def _values(
        self, box: tuple[int, int, int, int], shrink: int, bands: list[int] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        from rasterio.enums import MaskFlags, Resampling

        (left, top, right, bottom), bands = box, bands or self._bands
        shape = -(-(bottom - top) // shrink), -(-(right - left) // shrink)
        window = (top, bottom), (left, right)
        blend = Resampling.average if self._palette is None else Resampling.nearest
        values = self._file.read(bands, window=window, out_shape=(len(bands), *shape), resampling=blend)
        valid = np.isfinite(values).all(axis=0) if values.dtype.kind == "f" else np.ones(shape, bool)
        flags = self._file.mask_flag_enums[0]
        if MaskFlags.all_valid not in flags and not (self._false_alpha and MaskFlags.alpha in flags):
            # A pixel is blank only if all its bands are: a deep shadow may have no blue.
            valid &= self._file.read_masks(bands, window=window, out_shape=(len(bands), *shape)).any(axis=0)
        return values.transpose(1, 2, 0), valid

    def _find_white(self) -> float:
        """The type's usual full scale or, for 12-bit values and reflectances, the brightest that is common."""
        columns, rows = self.size
        tops = np.unique(np.linspace(0, max(rows - 16, 0), 64).astype(int)).tolist()
        strips = (self._values((0, top, columns, min(top + 16, rows)), 1) for top in tops)
        sample = np.concatenate([values[valid][:: 1 + columns // 500] for values, valid in strips])
        brightest = float(np.quantile(sample, 0.999)) if sample.size else 0
        return next((full for full in FULL_SCALES if 0.35 * full < brightest <= full), brightest or 1.0)


@contextmanager
def open_image(path: Path, bands: Bands = None) -> Iterator[Raster]:
    """The image, upright as a viewer shows it."""
    head = _first_bytes(path)
    deep_png = head.startswith(b"\x89PNG") and head[24:25] == b"\x10"  # Pillow would keep the high bytes only
    if head.startswith((b"II", b"MM")) or deep_png:
        with open_map(path, bands) as image:
            turn = _exif(path).get(ExifTags.Base.Orientation, 1) if image.placement is None else 1
            yield image if turn == 1 else Photo(_upright(_whole(image, path), turn))
    else:
        yield Photo(_read_photo(path))


@contextmanager
def open_map(path: Path, bands: Bands = None) -> Iterator[MapImage]:
    """A GeoTIFF, or a JPEG or PNG with a world file beside it."""
    with open_raster(path) as dataset:
        with naming(path):
            image = MapImage(dataset, bands)
        yield image


@contextmanager
def open_raster(path: Path) -> Iterator[Any]:
    """The same as rasterio's data set."""
    import rasterio

    # Naming the driver keeps GDAL from taking the file for one that refers to other files or servers.
    driver = {b"\x89P": "PNG", b"\xff\xd8": "JPEG"}.get(_first_bytes(path)[:2], "GTiff")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            dataset = rasterio.open(path.resolve(), driver=driver)
        with rasterio.Env(GDAL_CACHEMAX=CACHE_MB << 20), dataset:
            if dataset.width * dataset.height > MOST_PIXELS or dataset.width > 500_000:
                raise InputError(
                    f"{path} has {dataset.width:,} by {dataset.height:,} pixels. Cut it into parts."
                )
            yield dataset
    except UnicodeEncodeError:
        raise InputError(
            f"{path}: its name is not UTF-8, which this format's reader needs. Rename it."
        ) from None
    except rasterio.errors.RasterioError as error:
        raise InputError(
            f"{path} is damaged or no image ({error.__cause__ or error}). Export it again."
        ) from error


def read_image(path: str | Path, longest: int | None = None, bands: Bands = None) -> np.ndarray:
    """(rows, columns, 3) uint8; shrunk by a whole factor, if need be, to sides of at most `longest`."""
    with open_image(Path(path), bands) as image:
        return image.read(shrink=shrink_to(image.size, longest)) if longest else _whole(image, path)


def shrink_to(sides: tuple[int, ...], longest: int) -> int:
    """The least whole factor that leaves none of the sides above `longest`."""
    return -(-max(sides) // longest)


def time_taken(path: Path) -> datetime | None:
    """By the camera's clock, if the file says."""
    with suppress(ValueError):
        stamp = _exif(path).get(ExifTags.Base.DateTimeOriginal, "")
        return datetime.strptime(str(stamp).strip("\0 "), "%Y:%m:%d %H:%M:%S")
    return None


def _exif(path: Path) -> dict[int, Any]:
    with (
        suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError),
        warnings.catch_warnings(action="ignore"),
        Image.open(path, formats=["JPEG", "PNG", "TIFF"]) as image,
    ):
        tags = image.getexif()
        return dict(tags) | tags.get_ifd(ExifTags.IFD.Exif)
    return {}


def _upright(pixels: np.ndarray, orientation: int) -> Image.Image:
    """GDAL gives the pixels as they are stored."""
    image = Image.fromarray(pixels)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return ImageOps.exif_transpose(image)


def _whole(image: Raster, path: str | Path) -> np.ndarray:
    if image.size[0] * image.size[1] > MOST_PHOTO_PIXELS:
        raise InputError(f"{path} has over {MOST_PHOTO_PIXELS:,.0f} pixels. Cut it into tiles.")
    return image.read()


def _first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(32)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error


def _read_photo(path: Path) -> Image.Image:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=["JPEG", "PNG"]) as stored,
        ):
            image = ImageOps.exif_transpose(stored)
    except Image.DecompressionBombError:
        raise InputError(
            f"{path} has over {MOST_PHOTO_PIXELS:,.0f} pixels. Export it as a GeoTIFF."
        ) from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or is no JPEG, PNG or TIFF ({error}). Export it again."
        ) from error
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, (BLANK,) * 3), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
