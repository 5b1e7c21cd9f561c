"""`trees.laz`: the whole survey, with each point's tree."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from plant3d.cloud import Cloud
from plant3d.geometry.chunks import joined_samples, outer_sample
from plant3d.geometry.measurable import invalid_returns
from plant3d.io.clouds.las import write_chunks
from plant3d.pipelines.orchard_surveys.cloud import SurveyCloud


def write_numbered(survey: SurveyCloud, tree: np.ndarray, path: Path) -> None:
    """`tree` (slots,) is the number of each stored point's tree, or 0. The input's own `tree` becomes `input_tree`."""

    def chunks() -> Iterator[Cloud]:
        pieces = count()
        for _, chunk, measured in survey.chunks():
            numbers = np.zeros(len(chunk), np.uint32)
            if measured.any():
                numbers[measured] = tree[survey.points.slots_of(next(pieces))]
            theirs = {
                "input_tree" if name == "tree" else name: values for name, values in chunk.attributes.items()
            }
            yield replace(chunk, attributes=theirs | {"tree": numbers}).select(~invalid_returns(chunk.xyz))

    write_chunks(chunks(), joined_samples([outer_sample(chunk) for chunk in chunks() if len(chunk)]), path)
