"""Finding a folder's labelled images, whichever tool laid it out."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from plant3d.datamodules.base import draw_splits
from plant3d.errors import InputError
from plant3d.io.datasets.box_labels import Labels, read_class_names, read_coco, read_voc, read_yolo
from plant3d.io.outputs import file_digest, files_under
from plant3d.io.paths import IMAGE_SUFFIXES

log = logging.getLogger(__name__)

SPLIT_NAMES = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
SPLIT_NAMES |= {f"obj_{name}_data": split for name, split in SPLIT_NAMES.items()}  # CVAT's
KINDS = (
    "images",
    "jpegimages",
    "labels",
    "annotations",
)  # folders that say what a file is, not where it is from


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """An image and its boxes. `place` holds the names of the folders above it that tell its site or plant."""

    path: Path
    labels: Labels
    place: tuple[str, ...]

    @property
    def simulated(self) -> bool:
        return self.path.name.startswith("sim_")

    def digest(self) -> str:
        return file_digest(self.path)


def find_labelled(root: Path) -> dict[str, list[LabelledImage]]:
    """The labelled images under each split's folder; those outside such folders are under the key ''.

    A set's only held-out split is its test.
    """
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give a folder of images and their labels.")
    files = files_under(root)
    finder = _LabelFinder(files, root)
    found, unlabelled = defaultdict(list), []
    for path in (path for path in files if path.suffix.lower() in IMAGE_SUFFIXES):
        if (labels := finder.labels_of(path)) is None:
            unlabelled.append(path)
            continue
        folders = _folders(path, root)
        split = next((SPLIT_NAMES[name] for name in folders if name in SPLIT_NAMES), "")
        found[split].append(LabelledImage(path, labels, tuple(n for n in folders if n not in SPLIT_NAMES)))
    if not found:
        raise InputError(f"{root} has no images with labels. Give Pascal VOC, YOLO or COCO files with them.")
    if unlabelled:
        log.warning("Leaving out %d images without a label file, such as %s.", len(unlabelled), unlabelled[0])
    if "val" in found and "test" not in found:
        found["test"] = found.pop("val")
    return dict(found)


def split_labelled(
    found: dict[str, list[LabelledImage]], val_share: float, test_share: float, seed: int, root: Path
) -> dict[str, list[LabelledImage]]:
    """All three splits. What is missing is drawn from the rest.

    Whole folders are drawn where there are at least three, so that a plant or site is in one split only.
    """
    pool = found.get("train", []) + found.get("", [])
    held = {split: found[split] for split in ("test", "val") if split in found}
    if not pool:
        raise InputError(f"{root} has no train folder. Add one, or give a plain folder of labelled images.")
    digests = {image: image.digest() for image in pool + [i for split in held.values() for i in split]}
    trained = {digests[image]: image for image in pool}
    for image in (image for split in held.values() for image in split):
        if digests[image] in trained:
            raise InputError(
                f"{trained[digests[image]].path} and {image.path} are the same image. Remove one."
            )
    by_folder = len({image.place for image in pool}) >= 3
    groups = defaultdict(list)
    for image in trained.values():
        groups[image.place if by_folder else image.path].append(image)
    shares = {
        split: share for split, share in (("test", test_share), ("val", val_share)) if split not in held
    }
    drawn = draw_splits(list(groups.values()), shares, seed, root)
    return held | {split: [image for group in chosen for image in group] for split, chosen in drawn.items()}


def _folders(path: Path, root: Path) -> tuple[str, ...]:
    names = (name.lower() for name in path.relative_to(root).parts[:-1])
    return tuple(name for name in names if name not in KINDS)


def _lists_classes(path: Path) -> bool:
    """As labelImg, Ultralytics, CVAT and Darknet name such a file."""
    return path.name.lower() == "classes.txt" or path.suffix.lower() in (".yaml", ".yml", ".names", ".labels")


class _LabelFinder:
    """An image's labels are in a file of its own name and folders, or in the nearest COCO file that lists it."""

    def __init__(self, files: list[Path], root: Path) -> None:
        self.root = root
        self.own: dict[tuple[str, ...], Path] = {}
        self.listed: dict[str, list[tuple[PurePosixPath, Labels]]] = defaultdict(list)
        self.names: dict[tuple[str, ...], list[str]] = {}
        for path in files:
            suffix = path.suffix.lower()
            if _lists_classes(path):
                if names := read_class_names(path):
                    self.names[_folders(path, root)] = names
            elif suffix in (".txt", ".xml"):  # labelImg's own format comes later, and so wins
                self.own[(*_folders(path, root), path.stem.lower())] = path
            elif suffix == ".json":
                for name, labels in read_coco(path).items():
                    self.listed[PurePosixPath(name).name.lower()].append((PurePosixPath(name), labels))
        if () not in self.names:
            above = (root.resolve().parent / name for name in ("data.yaml", "obj.names"))
            self.names[()] = next((read_class_names(path) for path in above if path.is_file()), [])

    def labels_of(self, image: Path) -> Labels | None:
        folders = _folders(image, self.root)
        if path := self.own.get((*folders, image.stem.lower())):
            if path.suffix.lower() == ".xml":
                return read_voc(path)
            above = (self.names.get(folders[:depth]) for depth in range(len(folders), -1, -1))
            return read_yolo(path, next(filter(None, above), []))

        def nearness(entry: tuple[PurePosixPath, Labels]) -> int:
            hints = f"{entry[1].path.relative_to(self.root)}/{entry[0]}".lower()
            return sum(folder in hints for folder in folders)

        entries = self.listed.get(image.name.lower())
        return max(entries, key=nearness)[1] if entries else None
