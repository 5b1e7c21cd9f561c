import io
import struct

import numpy as np
import pytest

from plant3d import Cloud, InputError, read, write
from plant3d.io.clouds.formats import MODULES

JPEG = b"\xff\xd8\xff\xe0\x00\x10JFIF\x00" + np.random.default_rng(0).bytes(5000)
TRAITS = b"plant,height_m,leaf_count\n" + b"1,1.9,12\n" * 100
COUNTED = [".las", ".laz", ".ply", ".pcd", ".e57", ".npy", ".pts"]


@pytest.fixture
def sound_bytes(tmp_path):
    def of(suffix):
        write(Cloud(np.random.default_rng(0).random((777, 3))), tmp_path / f"sound{suffix}")
        return (tmp_path / f"sound{suffix}").read_bytes()

    return of


@pytest.mark.parametrize("suffix", MODULES)
@pytest.mark.parametrize("content", [b"", JPEG, TRAITS], ids=["empty", "jpeg", "traits"])
def test_files_that_are_not_clouds(read_content, suffix, content):
    with pytest.raises(InputError, match=rf"bad\{suffix}: ") as error:
        read_content(f"bad{suffix}", content)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("suffix", COUNTED)
def test_truncated_files(read_content, sound_bytes, suffix):
    content = sound_bytes(suffix)
    for length in (3, 20, 100, 240, 380, 470, len(content) // 2, len(content) - 70):
        with pytest.raises(InputError, match=rf"cut\{suffix}: "):
            read_content(f"cut{suffix}", content[:length])


@pytest.mark.parametrize("suffix", [".las", ".laz", ".ply", ".pcd", ".npy", ".pts"])
@pytest.mark.parametrize("count", [790, 4_000_000_000])
def test_headers_that_promise_too_much(read_content, sound_bytes, suffix, count):
    content = sound_bytes(suffix)
    if suffix in (".las", ".laz"):
        content = content[:247] + struct.pack("<Q", count) + content[255:]
    elif suffix == ".npy":
        content = content.replace(b"(777, 3), }       ", f"({count}, 3), }}".ljust(18).encode())
    else:
        content = content.replace(b"777\n", b"%d\n" % count)
    with pytest.raises(InputError, match="cut short"):
        read_content(f"bad{suffix}", content)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{"x": 1}], object), "pickled"),
        (np.zeros((3, 500)), "a row for each point"),
        (np.zeros((8, 8, 3)), "not a point cloud"),
        (np.zeros((0, 3)), "no points"),
        (np.zeros(2, [("height", "f4")]), "do not include x, y and z"),
    ],
)
def test_arrays_that_are_not_clouds(read_content, array, cause):
    buffer = io.BytesIO()
    np.save(buffer, array)
    with pytest.raises(InputError, match=cause):
        read_content("bad.npy", buffer.getvalue())


def test_wrong_paths_and_settings(tmp_path, read_content):
    with pytest.raises(InputError, match=r"absent\.laz: .*No such file"):
        read(tmp_path / "absent.laz")
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)
    with pytest.raises(InputError, match=r"photo\.jpg: .*\.las"):
        read_content("photo.jpg", JPEG)
    with pytest.raises(InputError, match="Unknown unit 'inch'"):
        read_content("a.xyz", "1 2 3\n", unit="inch")
    with pytest.raises(InputError, match="Unknown up axis"):
        read_content("a.xyz", "1 2 3\n", up="w")
