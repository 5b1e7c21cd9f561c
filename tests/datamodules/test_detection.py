import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from plant3d import InputError
from plant3d.datamodules.folders.labelled_images import find_labelled, split_labelled
from plant3d.datamodules.samples.boxes import Images, TrainingViews
from plant3d.io.datasets.box_labels import ORGAN_CLASSES

BOX = [20, 10, 60, 40]
YOLO = "2 0.4 0.3125 0.4 0.375\n"
VOC = """<annotation><size><width>100</width><height>80</height></size><object><name>{}</name>
<bndbox><xmin>20</xmin><ymin>10.0</ymin><xmax>60</xmax><ymax>40</ymax></bndbox></object></annotation>"""
COCO = {
    "images": [{"id": 7, "file_name": "a.png", "width": 100, "height": 80}],
    "categories": [{"id": 1, "name": "Ear"}],
    "annotations": [{"image_id": 7, "category_id": 1, "bbox": [20, 10, 40, 30]}],
}


def detector(tiled=False):
    return SimpleNamespace(classes=ORGAN_CLASSES, tiled=tiled, image_size=96)


def lay_out(root, files):
    for number, (name, text) in enumerate(files.items()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            image = Image.new("RGB", (100, 80), (number, 0, 0))
            image.paste((255, 255, 255), BOX)
            image.save(root / name)
        else:
            (root / name).write_text(text)
    return find_labelled(root)


@pytest.mark.parametrize(
    "files",
    [
        {"a.png": None, "a.txt": YOLO},
        {"a.png": None, "a.txt": "\ufeff\r\n2\t0,4\t0,3125\t0,4\t0,375\r\n\r\n"},
        {"a.png": None, "a.txt": "2,0.4,0.3125,0.4,0.375"},
        {"a.png": None, "a.txt": "2 0.2 0.125 0.6 0.2 0.5 0.5"},
        {"a.png": None, "a.txt": "0" + YOLO[1:], "classes.txt": "ear\nfolded leaf\n"},
        {
            "images/a.png": None,
            "labels/a.txt": "1" + YOLO[1:],
            "data.yaml": "names: {1: ear, 0: leaf_folded}",
        },
        {"a.png": None, "A.XML": VOC.format("ear")},
        {"JPEGImages/a.png": None, "Annotations/a.xml": VOC.format(" EAR ")},
        {"images/a.png": None, "annotations/all.json": json.dumps(COCO)},
    ],
)
def test_every_format_gives_the_same_box(tmp_path, files):
    (boxed,) = Images(lay_out(tmp_path, files)[""], detector())
    assert boxed.boxes == pytest.approx(np.array([BOX])) and list(boxed.classes) == [2]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": "0 40 25 40 30"}, "line 1: the values are not shares"),
        ({"a.txt": YOLO, "classes.txt": "ear"}, "line 1: the class"),
        ({"a.xml": VOC.format("weed")}, "a box called 'weed'"),
        ({"a.xml": VOC.format("ear").replace("100", "200")}, "drawn on an image of"),
        ({"a.xml": "<annotation>"}, "not a Pascal VOC file"),
        ({"all.json": json.dumps(COCO).replace("20", "NaN")}, "not a COCO file"),
        ({}, "no images with labels"),
    ],
)
def test_wrong_labels_are_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        Images(lay_out(tmp_path, files | {"a.png": None})[""], detector())[0]


def test_a_plants_photos_stay_in_one_split(tmp_path):
    names = [f"plant{plant}/{view}" for plant in range(5) for view in range(3)]
    found = lay_out(tmp_path, {f"{n}.png": None for n in names} | {f"{n}.txt": YOLO for n in names})
    splits = split_labelled(found, 0.2, 0.2, 0, tmp_path)
    assert sorted(len({image.place for image in images}) for images in splits.values()) == [1, 1, 3]


def test_a_sets_only_held_out_split_is_the_test_and_may_not_repeat_a_training_image(tmp_path):
    names = ["train/a", "train/b", "valid/c"]
    found = lay_out(tmp_path, {f"{n}.png": None for n in names} | {f"{n}.txt": YOLO for n in names})
    assert [image.path.name for image in split_labelled(found, 0.1, 0.1, 0, tmp_path)["test"]] == ["c.png"]
    (tmp_path / "valid/c.png").write_bytes((tmp_path / "train/a.png").read_bytes())
    with pytest.raises(InputError, match="are the same image"):
        split_labelled(found, 0.1, 0.1, 0, tmp_path)


@pytest.mark.parametrize("tiled", [False, True])
def test_boxes_follow_their_pixels_through_mosaics_and_turns(tmp_path, tiled):
    images = Images(lay_out(tmp_path, {"a.png": None, "a.txt": YOLO})[""], detector(tiled))
    views = TrainingViews(images, np.ones(1), detector(tiled), length=9, mosaic=0.5, augment=True, seed=0)
    shares, counts = [], []
    for pixels, boxes in (views[number] for number in range(60)):
        counts.append(len(boxes))
        for _, left, top, right, bottom in boxes.round().int().tolist():
            shares.append((pixels[1, top:bottom, left:right] > 150).float().mean())
    assert max(counts) > 1 and np.mean(shares) > 0.88


def test_a_photo_of_a_rare_class_weighs_most_and_an_empty_one_still_counts(tmp_path):
    labels = {"a": YOLO, "b": "0" + YOLO[1:], "c": "0" + YOLO[1:], "d": ""}
    files = {f"{n}.png": None for n in labels} | {f"{n}.txt": text for n, text in labels.items()}
    rare, common, same, empty = Images(lay_out(tmp_path, files)[""], detector()).rarity()
    assert rare > common == same > empty > 0


def test_cvats_class_names_are_read(tmp_path):
    (tmp_path / "obj.names").write_text("ear\nleaf_folded\nleaf_unfolded\n")
    (folder := tmp_path / "obj_train_data").mkdir()
    (folder / "a.png").touch()
    (folder / "a.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    for root in (tmp_path, folder):
        assert [image.labels.classes for images in find_labelled(root).values() for image in images] == [
            ["ear"]
        ]
