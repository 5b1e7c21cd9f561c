"""Boxes drawn on images, in the formats of labelImg (Pascal VOC), YOLO and COCO."""

import json
import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from plant3d.errors import InputError
from plant3d.io.mappings import read_mapping

EDGES = ("xmin", "ymin", "xmax", "ymax")
ORGAN_CLASSES = ("leaf_unfolded", "leaf_folded", "ear")
UNFOLDED, FOLDED, EAR = range(len(ORGAN_CLASSES))


class Labels(NamedTuple):
    """Boxes (N, 4) by their `EDGES`, and each one's class: a name, or a number where YOLO's names are missing.

    With `relative`, boxes are shares of the image's sides; otherwise they are pixels of an image of `size`, columns
    by rows, if the file gives that.
    """

    path: Path
    boxes: np.ndarray
    classes: list[str]
    relative: bool = False
    size: tuple[int, int] | None = None

    def in_pixels(self, size: tuple[int, int]) -> np.ndarray:
        """(N, 4) on an image of this size, which must be the one that the boxes were drawn on."""
        if self.size not in (None, size):
            raise InputError(
                f"{self.path} was drawn on an image of {self.size} pixels, but the image has {size}. "
                "Restore the image's size and rotation, or label it again."
            )
        boxes = self.boxes * np.tile(size, 2) if self.relative else self.boxes
        low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
        return np.hstack([low, high]).clip(0, np.tile(size, 2))


def read_voc(path: Path) -> Labels:
    try:
        root = ElementTree.parse(path).getroot()
        objects = root.findall("object")
        boxes = [[_number(one.findtext(f"bndbox/{edge}", "")) for edge in EDGES] for one in objects]
        size = [_number(root.findtext(f"size/{side}") or "0") for side in ("width", "height")]
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not a Pascal VOC file ({error}). Save it again in labelImg.") from error
    names = [one.findtext("name", "").strip() for one in objects]
    return Labels(path, np.array(boxes).reshape(-1, 4), names, size=_size(*size))


def read_yolo(path: Path, names: list[str]) -> Labels:
    """Each line is a class's number, then a box's middle and size, or the corners of an outline."""
    boxes, classes = [], []
    for place, line in enumerate(_text(path).splitlines(), start=1):
        if not (cells := _cells(line)):
            continue
        try:
            number, *values = map(_number, cells)
            pairs = np.reshape(values, (-1, 2))
            if len(pairs) < 2 or not number.is_integer() or not 0 <= number < (len(names) or np.inf):
                raise ValueError("the class or the number of values is wrong")
            if np.abs(pairs - 0.5).max() > 0.6:
                raise ValueError("the values are not shares of the image's sides")
        except ValueError as error:
            raise InputError(
                f"{path}, line {place}: {error}. Write each box as `class x y width height`, from 0 to 1."
            ) from error
        corners = pairs[0] + np.outer([-0.5, 0.5], pairs[1]) if len(pairs) == 2 else pairs
        boxes.append([*corners.min(axis=0), *corners.max(axis=0)])
        classes.append(names[int(number)] if names else str(int(number)))
    return Labels(path, np.array(boxes).reshape(-1, 4), classes, relative=True)


def read_class_names(path: Path) -> list[str]:
    """From YOLO's `data.yaml`, or a list such as `classes.txt` and `obj.names`."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return [line.strip() for line in _text(path).splitlines() if line.strip()]
    names = read_mapping(path).get("names") or []
    return [
        str(name) for name in (dict(sorted(names.items())).values() if isinstance(names, dict) else names)
    ]


def read_coco(path: Path) -> dict[str, Labels]:
    """Labels by each image's file name, as the file gives it; none if it is JSON of another kind."""
    try:
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict) or not {"images", "annotations"} <= content.keys():
            return {}
        names = {category["id"]: str(category["name"]) for category in content["categories"]}
        drawn: dict[object, list[dict]] = {image["id"]: [] for image in content["images"]}
        for note in content["annotations"]:
            if not note.get("iscrowd"):
                drawn[note["image_id"]].append(note)
        found = {}
        for image in content["images"]:
            notes = drawn[image["id"]]
            boxes = np.array([[_number(str(edge)) for edge in note["bbox"]] for note in notes]).reshape(-1, 4)
            boxes[:, 2:] += boxes[:, :2]
            size = _size(image.get("width", 0), image.get("height", 0))
            classes = [names[note["category_id"]] for note in notes]
            found[image["file_name"].replace("\\", "/")] = Labels(path, boxes, classes, size=size)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a COCO file ({error!r}). Export the labels again.") from error
    return found


def _size(width: float, height: float) -> tuple[int, int] | None:
    return (int(width), int(height)) if width and height else None


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _cells(line: str) -> list[str]:
    """Commas part the cells only if nothing else does: otherwise they are decimal commas."""
    line = line.partition("#")[0]
    cells = re.findall(r"[^\s;]+", line.replace(", ", " "))
    return re.findall(r"[^\s,]+", line) if len(cells) == 1 else cells


def _number(text: str) -> float:
    if not np.isfinite(value := float(text.replace(",", "."))):
        raise ValueError(f"{text} is no position")
    return value
