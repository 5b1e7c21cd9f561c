"""Run by `benchmarks.wheat speed` in an interpreter that has PlantCV: seconds a photo, without and with a leaf count.

The threshold suits a green plant in a pale cabin. Leaves are counted from the pruned skeleton's segments.
"""

import sys
import time

import numpy as np
from plantcv import plantcv as pcv

GREENER_THAN, SPECK_PIXELS, BARB_SHARE = 122, 200, 0.03


def seconds(path):
    start = time.process_time()
    photo = pcv.readimage(path)[0]
    mask = pcv.fill(pcv.threshold.binary(pcv.rgb2gray_lab(photo, "a"), GREENER_THAN, "dark"), SPECK_PIXELS)
    pcv.analyze.size(photo, mask)
    pcv.analyze.color(photo, mask, colorspaces="rgb")
    sized = time.process_time()
    skeleton, _, segments = pcv.morphology.prune(
        pcv.morphology.skeletonize(mask), int(BARB_SHARE * len(mask))
    )
    pcv.morphology.segment_sort(skeleton, segments)
    assert mask.any()
    return sized - start, time.process_time() - start


seconds(sys.argv[1])
print(*np.median([seconds(path) for path in sys.argv[1:]], axis=0))
