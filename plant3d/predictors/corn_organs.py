"""Labelling one corn plant's stem and leaves."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from torch import Tensor
from torch.nn.functional import embedding_bag, one_hot

from plant3d.geometry.neighbourhoods import neighbours
from plant3d.geometry.plant.leaves import lowness
from plant3d.geometry.plant.normalisation import Frame
from plant3d.geometry.sampling import random_subset, spread_sample
from plant3d.models.adapter import adapted
from plant3d.models.organs.organ_labeller import OrganLabeller, OrganPrediction
from plant3d.models.organs.own import OwnLabeller
from plant3d.models.registry import REGISTRIES, Network
from plant3d.predictors.base import Predictor
from plant3d.predictors.corn_completion import MOST_POINTS, Preparation

FOREIGN, STEM = -1, 0
QUERIES, QUERY_SPACING = 3072, 0.008
PROBES = 512
TOGETHER = 0.35  # the mean chance of lying on one leaf above which two groups of points are joined
SURE_COHESION = 0.8  # on validation plants, a second pass mended next to nothing above this
LEAFINESS = 0.85  # the least mean chance of being leaf; ears and tassels fall short of it
SMALLEST_LEAF = 0.004  # of the plant's surface


class OrganPredictor(Predictor):
    """The labelling network, with the steps before and after it."""

    network: OrganLabeller | OwnLabeller
    preparation: Preparation

    def __init__(self, network: Network, network_settings: Mapping[str, Any]) -> None:
        super().__init__()
        built = REGISTRIES["corn_organs"].build(network, network_settings)
        self.network = adapted(built, OrganLabeller, OwnLabeller)  # type: ignore[arg-type]
        self.preparation = Preparation(self.network.input_points, organs=True)

    def forward(
        self, xyz: np.ndarray, frame: Frame | None = None, alone: bool = True, tta_passes: int = 2
    ) -> np.ndarray:
        """(N,) labels for an (N, 3) plant with z up: 0 for stem, ears and tassel, and 1 and up for leaves.

        Args:
            alone: No other plant is near, so only clutter gets -1. Otherwise so do pieces of neighbours and ground.
            tta_passes: Passes of test-time augmentation, each on other anchors and every second one mirrored.
        """
        return self.look(xyz, frame, alone, tta_passes, until_sure=False)[0]

    @torch.inference_mode()
    def look(
        self, xyz: np.ndarray, frame: Frame | None, alone: bool, passes: int, until_sure: bool = True
    ) -> tuple[np.ndarray, bool]:
        """The labels of `forward`, and whether each leaf holds together so plainly that no pass need follow."""
        rng = np.random.default_rng(0)
        points = (frame or self.preparation.frame(xyz)).apply(xyz)
        sample = points.take(random_subset(len(points), MOST_POINTS, rng), axis=0)
        device, cohesion = next(self.parameters()).device, 0.0
        if isinstance(self.network, OwnLabeller):
            queries = self.preparation.prepare(sample, rng)
            organ = self.network(queries[None].to(device))[0].argmax(dim=1).cpu()
        else:
            queries = torch.from_numpy(
                sample[spread_sample(sample, min(QUERIES, len(sample)), QUERY_SPACING, rng)]
            )
            made = []
            for turn in range(passes):
                mirror, given = torch.tensor([[[1, (-1) ** turn, 1]]]), self.preparation.prepare(sample, rng)
                made.append(self.network((given * mirror).to(device), (queries * mirror).to(device)))
                if until_sure or turn == passes - 1:
                    organ, cohesion = _by_votes(
                        OrganPrediction(*map(torch.cat, zip(*made, strict=True))), alone
                    )
                if cohesion >= SURE_COHESION:
                    break
        numbered = _from_the_lowest(organ.numpy().astype(np.int16), queries.numpy())
        return numbered[neighbours(queries.numpy(), 1, points)[1][:, 0]], cohesion >= SURE_COHESION


class _Votes(NamedTuple):
    """Q points' anchors (Q, V), numbered through all passes, and their shares (Q, V), which add up to 1."""

    anchors: Tensor
    shares: Tensor

    def mean_of(self, values: Tensor) -> Tensor:
        """(Q, C) from each pass's and anchor's (passes, T, C)."""
        return embedding_bag(self.anchors, values.flatten(0, 1), per_sample_weights=self.shares, mode="sum")

    def select(self, rows: Tensor | slice) -> "_Votes":
        return _Votes(self.anchors[rows], self.shares[rows])


def _by_votes(prediction: OrganPrediction, alone: bool) -> tuple[Tensor, float]:
    """(Q,) labels, and the cohesion of `_leaves`."""
    passes, count = prediction.kinds.shape[:2]
    firsts = count * torch.arange(passes, device=prediction.voters.device)[:, None, None]
    # The clamps keep denormal numbers, which are slow, out of the products.
    by_pass = prediction.voters + firsts, prediction.votes.softmax(dim=-1).clamp(min=1e-6) / passes
    votes = _Votes(*(part.transpose(0, 1).flatten(1).cpu() for part in by_pass))
    kinds = votes.mean_of(prediction.kinds.softmax(dim=-1).cpu())
    if alone:  # what looks foreign is then most often a leaf that has come loose
        kinds = kinds @ kinds.new_tensor([[0, 0.2, 0.8], [0, 1, 0], [0, 0, 1]])
    organ = kinds.argmax(dim=1) - 1
    organ[votes.mean_of(prediction.clutter.sigmoid()[..., None].cpu())[:, 0] > 0.5] = FOREIGN
    on_leaf, together = organ > STEM, prediction.together.clamp(min=-20).sigmoid().cpu()
    organ[on_leaf], cohesion = _leaves(votes.select(on_leaf), together, SMALLEST_LEAF * len(organ))
    chances = torch.bincount(organ + 1, 1 - kinds[:, 1]) / torch.bincount(organ + 1)
    organ[on_leaf & (chances[organ + 1] < LEAFINESS)] = STEM
    return organ, cohesion


def _leaves(votes: _Votes, together: Tensor, fewest: float) -> tuple[Tensor, float]:
    """(Q,) leaf numbers, from the chances (passes, T, T) that two anchors lie on one leaf; and the cohesion.

    That is the mean chance for two points of one leaf, in the leaf where it is lowest.
    """
    count, passes = len(votes.anchors), len(together)
    if count < 2:
        return torch.full((count,), STEM), 0.0
    probes = votes.select(slice(None, None, -(-count // PROBES)))
    # Anchors of different passes are not compared, so each block holds its own pass's whole weight.
    to_probes = probes.mean_of(passes * torch.block_diag(*together)[None]).T.contiguous()[None]
    apart = 1 - probes.mean_of(to_probes).numpy()
    tree = linkage(squareform(apart.clip(min=0), checks=False), "average")
    members = one_hot(torch.from_numpy(fcluster(tree, 1 - TOGETHER, "distance") - 1).long())
    members = members[:, members.sum(dim=0) * count / len(members) >= fewest].to(together)
    if not members.shape[1]:
        return torch.full((count,), STEM), 0.0
    members = members / members.sum(dim=0)
    to_leaves = to_probes @ members
    cohesion = (probes.mean_of(to_leaves) * members).sum(dim=0).min()
    return votes.mean_of(to_leaves).argmax(dim=1) + 1, float(cohesion)


def _from_the_lowest(organ: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The same leaves, numbered without gaps by the height of their bases."""
    leaves = np.flatnonzero(np.bincount(organ.clip(min=0))[1:]) + 1
    heights = []
    for leaf in leaves:
        low, height = lowness(points[organ == leaf]), points[organ == leaf, 2]
        heights.append(height[np.argsort(low)[: 1 + len(low) // 30]].mean())
    numbers = np.zeros(organ.max(initial=0) + 1, organ.dtype)
    numbers[leaves[np.argsort(heights)]] = np.arange(1, len(leaves) + 1)
    return np.where(organ > STEM, numbers[organ.clip(min=0)], organ)
