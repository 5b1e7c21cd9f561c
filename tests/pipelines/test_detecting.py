import numpy as np
import pandas as pd
import pytest
from PIL import Image

from plant3d import load_model
from plant3d.cli import main
from plant3d.geometry.boxes import match_boxes, overlaps
from plant3d.io.datasets.box_labels import EDGES
from plant3d.io.images import open_map, read_image


@pytest.fixture(scope="module")
def orthophoto(orchard_survey):
    """The pixels, and each crown's box in them."""
    truth = pd.read_csv(orchard_survey / "sim_truth.csv")
    with open_map(orchard_survey / "sim_ortho.tif") as image:
        middles = image.to_pixels(truth[["x", "y"]].to_numpy())
    radii = np.sqrt(truth[["crown_area_m2"]].to_numpy() / np.pi) / 0.04
    return read_image(orchard_survey / "sim_ortho.tif"), np.hstack([middles - radii, middles + radii])


def f1(found, truth):
    return 2 * (match_boxes(found, truth, [0.4]) >= 0).sum() / (len(found) + len(truth))


@pytest.mark.parametrize(
    ("width", "share", "least"), [(17, 1, 0.85), (60, 1, 0.85), (150, 0.45, 0.85), (280, 0.45, 0.65)]
)
def test_crowns_of_any_width_are_found_once_across_seams(orthophoto, width, share, least):
    pixels, boxes = orthophoto
    zoom, corner = width / np.median(boxes[:, 2] - boxes[:, 0]), share * np.array(pixels.shape[1::-1])
    image = Image.fromarray(pixels).resize(tuple((corner * zoom).astype(int)), box=(0, 0, *corner))
    found = load_model("bundled", "citrus_detection")(np.array(image)).boxes
    truth = (boxes * zoom).clip(0, np.tile(image.size, 2))
    assert f1(found, truth[(truth[:, 2:] - truth[:, :2]).min(axis=1) > 0.3 * width]) > least
    one, other, iou, _ = overlaps(found, found)
    assert (iou[one != other] < 0.5).all()


def test_the_command_writes_boxes_overlays_and_crops_past_a_bad_file(
    orchard_survey, orthophoto, tmp_path, capsys
):
    (tmp_path / "broken.jpg").write_text("no image")
    command = [
        "detect",
        "crowns",
        f"{tmp_path}/broken.jpg",
        f"{orchard_survey}/sim_ortho.tif",
        f"--out={tmp_path}/out",
    ]
    assert main([*command, "--crops"]) == 2 and "broken.jpg is damaged" in capsys.readouterr().err
    boxes = pd.read_csv(tmp_path / "out" / "boxes.csv")
    assert set(boxes["image"]) == {"sim_ortho.tif"} and set(boxes["label"]) == {"tree"}
    assert (
        f1(boxes[list(EDGES)].to_numpy(), orthophoto[1]) > 0.9 and boxes["x"].between(655_000, 655_100).all()
    )
    assert len(list((tmp_path / "out" / "crops" / "sim_ortho").iterdir())) == len(boxes)
    assert read_image(tmp_path / "out" / "overlays" / "sim_ortho.jpg").shape == orthophoto[0].shape
    assert main(command) == 2 and "--overwrite" in capsys.readouterr().err
