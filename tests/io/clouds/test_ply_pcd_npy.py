import io
import struct

import lzf
import numpy as np
import pypcd4
import pytest
from numpy.testing import assert_array_equal

from plant3d import Cloud, write


@pytest.mark.parametrize(("order", "name"), [("<", "little"), (">", "big")])
def test_ply_vertices_after_faces(read_content, order, name):
    header = (
        f"ply\nformat binary_{name}_endian 1.0\nelement face 2\nproperty list uchar int vertex_indices\n"
        "element vertex 1\nproperty float32 x\nproperty float y\nproperty double z\nproperty short t\n"
        "end_header\n"
    )
    body = struct.pack(f"{order}B3iB4iffdh", 3, 0, 0, 0, 4, 0, 0, 0, 0, 1, 2, 3, -4)
    cloud = read_content("a.ply", header.encode() + body)
    assert (cloud.xyz.tolist(), cloud.attributes["t"].tolist()) == ([[1, 2, 3]], [-4])


def test_ply_text_keeps_every_digit_and_stops_before_faces(read_content):
    properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", "red", "green", "blue"))
    text = (
        f"ply \nformat ascii 1.0\nelement vertex 2\n{properties}"
        "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
        "289814.15 4320978.61 1 0.2 0.4 1\n\n 1 2 3 0 0 0 \n3 0 1 1\n"
    )
    cloud = read_content("a.ply", text.replace("\n", "\r\n"))
    assert cloud.xyz.tolist() == [[289814.15, 4320978.61, 1], [1, 2, 3]]
    assert cloud.attributes["green"].tolist() == [102, 0]


def pcd_header(fields, kinds, counts, data):
    return (
        f"VERSION .7\nFIELDS {fields}\nSIZE{' 4' * len(kinds.split())}\nTYPE {kinds}\nCOUNT {counts}\n"
        f"WIDTH 1\nHEIGHT 2\nDATA {data}\n"
    ).encode()


@pytest.mark.parametrize(("kind", "packed"), [("U", 0xFF0A141E), ("F", np.uint32(0x0A141E).view(np.float32))])
def test_pcd_packed_colour_and_gaps(read_content, kind, packed):
    header = pcd_header("x y z rgb", f"F F F {kind}", "1 1 1 1", "ascii")
    cloud = read_content("a.pcd", header + f"nan nan nan 0\n1 2 3 {packed!s}\n".encode())
    assert (cloud.dropped, len(cloud)) == (1, 1)
    assert {name: v[0] for name, v in cloud.attributes.items()} == {"red": 10, "green": 20, "blue": 30}


@pytest.mark.parametrize("data", ["ascii", "binary", "binary_compressed"])
def test_pcd_fields_of_several_values(read_content, data):
    table = np.arange(12, dtype="<f4").reshape(2, 6)
    by_field = table[:, :3].T.tobytes() + table[:, 4:].tobytes()
    compressed = lzf.compress(by_field, 200)
    body = {
        "ascii": b"0 1 2 3 4 5\n6 7 8 9 10 11\n",
        "binary": table.tobytes(),
        "binary_compressed": struct.pack("<II", len(compressed), len(by_field)) + compressed,
    }[data]
    cloud = read_content("a.pcd", pcd_header("x y z _ shape", "F F F F F", "1 1 1 1 2", data) + body)
    assert_array_equal(cloud.xyz, table[:, :3])
    assert {name: v.tolist() for name, v in cloud.attributes.items()} == {"shape": [[4, 5], [10, 11]]}


def test_pcd_output_follows_pcl(tmp_path):
    attributes = {"red": [10], "green": [20], "blue": [30], "nx": [0.0], "ny": [0.0], "nz": [1.0]}
    write(Cloud([[1, 2, 3]], attributes).with_added([[0.1, 0.2, 0.3]]), tmp_path / "a.pcd")
    other = pypcd4.PointCloud.from_path(tmp_path / "a.pcd")
    assert other.fields == ("x", "y", "z", "rgb", "normal_x", "normal_y", "normal_z", "synthetic")
    assert other.types[:3] == (np.float32,) * 3
    assert other.decode_rgb(other.pc_data["rgb"].copy())[0].tolist() == [10, 20, 30]


def test_npy_of_six_columns(read_content):
    buffer = io.BytesIO()
    np.save(buffer, np.asfortranarray([[1, 2, 3, 10, 20, 30], [np.nan, 0, 0, 0, 0, 0]], ">f4"))
    cloud = read_content("a.npy", buffer.getvalue())
    assert (cloud.xyz.tolist(), cloud.dropped) == ([[1, 2, 3]], 1)
    assert_array_equal(cloud.attributes["blue"], np.uint8([30]), strict=True)


def test_npy_without_attributes_is_a_plain_array(tmp_path):
    write(Cloud([[1, 2, 3]]), tmp_path / "a.npy")
    assert np.load(tmp_path / "a.npy").tolist() == [[1, 2, 3]]
