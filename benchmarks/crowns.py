"""`plant3d detect crowns` on labelled images: python -m benchmarks.crowns FOLDER [CHECKPOINT] [--zoom 4]"""

import argparse
import time
from pathlib import Path

import numpy as np
from PIL import Image

from plant3d import load_model
from plant3d.datamodules.folders.labelled_images import find_labelled
from plant3d.io.images import read_image
from plant3d.metrics.detection import MatchedImage, detection_scores, true_positives

IOU = 0.4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("checkpoint", nargs="?", default="bundled")
    parser.add_argument("--zoom", type=float, nargs="+", default=[1], help="enlarge the images first")
    options = parser.parse_args()
    detector = load_model(options.checkpoint, "citrus_detection")
    images = [image for split in find_labelled(options.folder).values() for image in split]
    for zoom in options.zoom:
        judged, seconds, pixels = [], 0, 0
        for source in images:
            image = Image.fromarray(read_image(source.path))
            boxes = source.labels.in_pixels(image.size) * zoom
            image = image.resize([round(side * zoom) for side in image.size], Image.Resampling.LANCZOS)
            start = time.perf_counter()
            found = detector(np.array(image))
            seconds, pixels = seconds + time.perf_counter() - start, pixels + image.width * image.height
            trees = np.zeros(len(boxes), int)
            judged.append(
                MatchedImage(
                    source.path, image.size, found, boxes, trees, true_positives(found, boxes, trees, [IOU])
                )
            )
        scores = detection_scores(judged, 0)
        widths = np.concatenate([image.boxes[:, 2] - image.boxes[:, 0] for image in judged])
        print(
            f"{len(widths)} crowns, {np.median(widths):.0f} pixels wide, in {len(images)} images; at IoU {IOU}: "
            + ", ".join(f"{name} {scores[name]:.3f}" for name in ("precision", "recall", "f1"))
            + f"; {pixels / seconds / 1e6:.1f} megapixels a second"
        )


if __name__ == "__main__":
    main()
