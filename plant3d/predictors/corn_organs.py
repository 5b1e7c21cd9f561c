"""Labelling one corn plant's stem and leaves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from torch import Tensor, nn

from plant3d.geometry.plant.leaves import lowness
from plant3d.geometry.plant.normalisation import Frame
from plant3d.geometry.sampling import random_subset, spread_sample
from plant3d.models.adapter import adapted
from plant3d.models.organs.organ_labeller import OrganLabeller
from plant3d.models.organs.own import OwnLabeller
from plant3d.models.registry import REGISTRIES, Network
from plant3d.ops import nearest
from plant3d.predictors.base import Predictor
from plant3d.predictors.corn_completion import MOST_POINTS, Preparation

FOREIGN, STEM = -1, 0
QUERIES, QUERY_SPACING = 3072, 0.008
PROBES = 512
TOGETHER = 0.35  # the mean chance of lying on one leaf above which two groups of points are joined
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

    @torch.inference_mode()
    def forward(
        self, xyz: np.ndarray, frame: Frame | None = None, alone: bool = True, tta_passes: int = 2
    ) -> np.ndarray:
        """(N,) labels for an (N, 3) plant with z up: 0 for stem, ears and tassel, and 1 and up for leaves.

        Args:
            alone: No other plant is near, so only clutter gets -1. Otherwise so do pieces of neighbours and ground.
            tta_passes: Passes of test-time augmentation, each on other anchors and every second one mirrored.
        """
        rng = np.random.default_rng(0)
        points = (frame or self.preparation.frame(xyz)).apply(xyz)
        sample = points[random_subset(len(points), MOST_POINTS, rng)]
        device = next(self.parameters()).device
        if isinstance(self.network, OwnLabeller):
            queries = self.preparation.prepare(sample, rng)
            organ = self.network(queries[None].to(device))[0].argmax(dim=1).cpu()
        else:
            queries, organ = self._from_anchors(sample, rng, alone, tta_passes, device)
        followed = nearest(torch.from_numpy(points)[None], queries[None])[1][0].numpy()
        return _from_the_lowest(organ.numpy().astype(np.int16), queries.numpy())[followed]

    def _from_anchors(
        self, sample: np.ndarray, rng: np.random.Generator, alone: bool, tta_passes: int, device: torch.device
    ) -> tuple[Tensor, Tensor]:
        """(Q, 3) points spread over the (N, 3) sample, and their (Q,) labels."""
        queries = torch.from_numpy(
            sample[spread_sample(sample, min(QUERIES, len(sample)), QUERY_SPACING, rng)]
        )
        inputs = torch.stack([self.preparation.prepare(sample, rng) for _ in range(tta_passes)])
        mirrors = torch.tensor([[[1, (-1) ** turn, 1]] for turn in range(tta_passes)])
        prediction = self.network((inputs * mirrors).to(device), (queries * mirrors).to(device))
        # The clamps keep denormal numbers, which are slow, out of the products.
        shares = prediction.kinds.new_zeros(tta_passes, len(queries), prediction.kinds.shape[1])
        shares.scatter_(2, prediction.voters, prediction.votes.softmax(dim=-1).clamp(min=1e-6))
        kinds = (shares @ prediction.kinds.softmax(dim=-1)).mean(dim=0)
        if alone:  # what looks foreign is then most often a leaf that has come loose
            kinds = kinds @ kinds.new_tensor([[0, 0.2, 0.8], [0, 1, 0], [0, 0, 1]])
        organ = kinds.argmax(dim=1).cpu() - 1
        organ[(shares @ prediction.clutter.sigmoid()[..., None]).mean(dim=0)[:, 0].cpu() > 0.5] = FOREIGN
        on_leaf = organ > STEM
        organ[on_leaf] = _leaves(
            shares[:, on_leaf], prediction.together.clamp(min=-20).sigmoid(), SMALLEST_LEAF * len(queries)
        )
        chances = torch.bincount(organ + 1, 1 - kinds[:, 1].cpu()) / torch.bincount(organ + 1)
        organ[on_leaf & (chances[organ + 1] < LEAFINESS)] = STEM
        return queries, organ


def _leaves(shares: Tensor, together: Tensor, fewest: float) -> Tensor:
    """(Q,) leaf numbers from each pass's shares of points in anchors (O, Q, T) and their chances (O, T, T)."""
    count = shares.shape[1]
    if count < 2:
        return torch.full((count,), STEM)
    probes = shares[:, :: -(-count // PROBES)]
    to_probes = together @ probes.mT
    apart = 1 - (probes @ to_probes).mean(dim=0).cpu().numpy()
    tree = linkage(squareform(apart.clip(min=0), checks=False), "average")
    members = nn.functional.one_hot(torch.from_numpy(fcluster(tree, 1 - TOGETHER, "distance") - 1).long())
    members = members[:, members.sum(dim=0) * count / len(members) >= fewest].to(shares)
    if not members.shape[1]:
        return torch.full((count,), STEM)
    return (shares @ (to_probes @ (members / members.sum(dim=0)))).mean(dim=0).argmax(dim=1).cpu() + 1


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
