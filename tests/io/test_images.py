import numpy as np
import pytest
import rasterio
from PIL import Image

from plant3d import InputError
from plant3d.io.images import BLANK, open_image, read_image
from plant3d.io.outputs import file_stems
from plant3d.io.paths import find_images

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def store(path, bands, **options):
    driver = "PNG" if path.suffix == ".png" else "GTiff"
    with rasterio.open(path, "w", driver, 60, 40, bands.shape[2], dtype=bands.dtype, **options) as file:
        file.write(bands.transpose(2, 0, 1))
    return path


@pytest.mark.parametrize(
    ("name", "bands"),
    [
        ("bytes.tif", PIXELS),
        ("sixteen.tif", PIXELS * np.uint16(257)),
        ("sixteen.png", PIXELS * np.uint16(257)),
        ("twelve.tif", PIXELS * np.uint16(16)),
        ("twelve.png", PIXELS * np.uint16(16)),
        ("to_one.tif", PIXELS / np.float32(255)),
        ("to_255.tif", PIXELS.astype(np.float32)),
        ("reflectance.tif", PIXELS / np.float32(2000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_depth_gives_the_same_bytes(tmp_path, name, bands):
    assert np.abs(read_image(store(tmp_path / name, bands)).astype(int) - PIXELS).max() <= 1


def test_what_is_transparent_or_no_data_is_blank(tmp_path):
    hidden = np.arange(60) < 10
    with_alpha = np.dstack([PIXELS, np.broadcast_to(~hidden * np.uint8(255), (40, 60))])
    Image.fromarray(with_alpha).save(tmp_path / "alpha.png")
    store(tmp_path / "alpha.tif", with_alpha, photometric="RGB", alpha="YES")
    store(tmp_path / "nan.tif", np.where(hidden[:, None], np.nan, PIXELS).astype(np.float32))
    store(tmp_path / "nodata.tif", np.where(hidden[:, None], -9999, PIXELS.astype(np.float32)), nodata=-9999)
    for path in tmp_path.iterdir():
        assert np.array_equal(read_image(path), np.where(hidden[:, None], BLANK, PIXELS)), path.name


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_photo_is_upright_as_a_viewer_shows_it(tmp_path, suffix):
    upright, exif = np.broadcast_to(np.arange(0, 240, 4, np.uint8)[:, None], (40, 60, 3)), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / f"turned{suffix}", exif=exif, quality=95)
    assert np.abs(read_image(tmp_path / f"turned{suffix}").astype(int) - upright).max() <= 3


def test_windows_are_alike_in_memory_and_on_disk(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    with open_image(tmp_path / "a.png") as photo, open_image(store(tmp_path / "a.tif", PIXELS)) as stored:
        assert np.array_equal(stored.read((5, 8, 25, 20)), PIXELS[8:20, 5:25])
        assert np.abs(photo.read((4, 8, 24, 20), 2).astype(int) - stored.read((4, 8, 24, 20), 2)).max() <= 1


@pytest.mark.parametrize("name", ["cut.png", "cut.tif", "cut.jpg", "refers.tif"])
def test_a_damaged_image_is_named(tmp_path, name):
    Image.fromarray(PIXELS).save(path := tmp_path / name)
    path.write_bytes(b"<VRTDataset/>" if name == "refers.tif" else path.read_bytes()[:900])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        read_image(path)


def test_images_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for name in ("a/1.JPG", "b/1.JPG", "b/.hidden.jpg", "b/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(find_images([tmp_path / "b"])) == ["1.JPG"]
    assert list(find_images([tmp_path])) == ["a/1.JPG", "b/1.JPG"]
    assert file_stems(["../x", "A", "a", ""]) == ["_x", "A", "a_3", "_4"]


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_a_tiff_from_a_turned_camera_is_upright(tmp_path, orientation, turns):
    Image.fromarray(np.rot90(PIXELS, turns)).save(tmp_path / "turned.tif", tiffinfo={274: orientation})
    assert (read_image(tmp_path / "turned.tif") == PIXELS).all()


def multispectral(path, descriptions=(), count=5, dtype="uint8"):
    """Band k holds 10 k everywhere."""
    place = rasterio.Affine(1, 0, 5, 0, -1, 5)
    with rasterio.open(path, "w", "GTiff", 4, 4, count, None, place, dtype) as file:
        file.write(np.arange(10, 10 * count + 1, 10, dtype)[:, None, None] * np.ones((4, 4), dtype))
        for band, name in enumerate(descriptions, start=1):
            file.set_band_description(band, name)
    return path


def test_bands_are_found_by_their_descriptions_or_must_be_named(tmp_path):
    described = multispectral(tmp_path / "a.tif", ["Blue", "Green", "Red edge", "Red", "NIR"])
    assert read_image(described)[0, 0].tolist() == [40, 20, 10]
    assert read_image(multispectral(tmp_path / "b.tif", "BGR", 3))[0, 0].tolist() == [30, 20, 10]
    no_blue = multispectral(tmp_path / "e.tif", ["NIR", "Red", "Green"], 3)
    assert read_image(no_blue)[0, 0].tolist() == [20, 30, 30]
    for path in (
        multispectral(tmp_path / "c.tif"),
        multispectral(tmp_path / "d.tif", ["NIR", "Red", "Red edge"], 3),
    ):
        with pytest.raises(InputError, match="--bands"):
            read_image(path)
    for bands in ("blue,green,red,rededge,nir", "3,2,1"):
        with open_image(tmp_path / "c.tif", bands) as image:
            assert image.read()[0, 0].tolist() == [30, 20, 10]
