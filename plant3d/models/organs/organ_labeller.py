"""Which points are stem, leaf or not this plant's, and which leaf points belong together."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, silu

from plant3d.devices import exact_product
from plant3d.geometry.plant.leaves import HEIGHT_WEIGHT
from plant3d.models.blocks.anchor_network import AnchorNetwork, full_precision
from plant3d.models.blocks.stem_attention import Anchors
from plant3d.ops import gather_points, knn

KINDS = ("foreign", "stem", "leaf")  # a label of -1, of 0, and of 1 and up
CLUTTER = -2  # the label of foreign points that are no plant at all: a stake, a pot's rim or a clump
VOTERS = 6
VOTE_WIDTH = 24
TAUGHT_POINTS = 512


class OrganPrediction(NamedTuple):
    """What the network makes of B plants, each with T anchors and Q queried points.

    Attributes:
        kinds: (B, T, 3) logits of `KINDS`.
        together: (B, T, T) logits that two anchors lie on the same leaf.
        landmarks: (B, T, 2, 3) where each anchor expects its leaf's centre and base.
        voters: (B, Q, VOTERS) each queried point's nearest anchors.
        votes: (B, Q, VOTERS) logits of which of them shares the point's organ.
        anchors: (B, T) the input points that are the anchors.
        clutter: (B, T) logits of being no plant at all.
    """

    kinds: Tensor
    together: Tensor
    landmarks: Tensor
    voters: Tensor
    votes: Tensor
    anchors: Tensor
    clutter: Tensor


class OrganLabeller(AnchorNetwork):
    """Anchors that point to the same landmarks are on one leaf, and each point follows the anchors around it.

    Args:
        width: Channels of a token; a multiple of 32.
        depth: Attention blocks.
        tokens: Anchors on the plant.
        clutter: Also learn to tell stakes, pots' rims and clumps from plants.
    """

    FIELDS = (len(KINDS), 6, 6, 8, 1, 1)

    def __init__(
        self,
        width: int = 128,
        depth: int = 8,
        tokens: int = 256,
        input_points: int = 2048,
        clutter: bool = False,
    ) -> None:
        super().__init__(width, depth, tokens, input_points)
        self.hidden = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU())
        self.output = nn.Linear(2 * width, sum(self.FIELDS))
        self.vote_output = nn.Linear(2 * width, 2 * VOTE_WIDTH)
        self.vote_offsets = nn.Linear(6, VOTE_WIDTH, bias=False)
        self.clutter_output = nn.Linear(2 * width, 1) if clutter else None

    def forward(self, points: Tensor, queries: Tensor | None = None) -> OrganPrediction:
        """(B, input_points, 3) plants in their frames, and (B, Q, 3) points on them to label: by default, those."""
        queries = points if queries is None else queries
        with full_precision(points):
            features, anchors, plane, index = self.encode(points.float())
            features = self.hidden(features)
            kinds, offsets, directions, tags, bias, sharpness = self.output(features).split(
                self.FIELDS, dim=-1
            )
            landmarks = anchors.position[:, :, None] + 0.2 * offsets.unflatten(-1, (2, 3)) @ anchors.axes
            # Features do not change as a plant turns, so only vectors can tell its two sides apart.
            directions = directions.unflatten(-1, (2, 3)) @ anchors.axes
            place = torch.cat([10 * landmarks.flatten(2), directions.flatten(2), tags], dim=-1)
            norms = place.square().sum(dim=-1, keepdim=True)
            apart = (norms + norms.mT - 2 * exact_product(place, place.mT)).clamp(min=0).add(0.05).sqrt()
            sharpness = 2.5 * sharpness.sigmoid() + 0.5
            together = 4 + bias + bias.mT - apart * sharpness * sharpness.mT
            clutter = self.clutter_output(features) - 3 if self.clutter_output else torch.full_like(bias, -20)
            votes = self._votes(features, anchors, plane, queries)
            return OrganPrediction(kinds, together, landmarks, *votes, index, clutter[..., 0])

    def one_pass(self, points: Tensor) -> object:
        return self(points)

    def losses(self, points: Tensor, organ: Tensor) -> dict[str, Tensor]:
        """(B, N, 3) points in random order with (B, N) labels: `CLUTTER`, -1 foreign, 0 stem, 1 and up leaves."""
        prediction = self(points, points[:, :TAUGHT_POINTS])
        own = organ.gather(1, prediction.anchors)
        same = own[:, :, None] == own[:, None]
        # A small leaf counts as much in a leaf count as a large one.
        weight = same.sum(dim=2).clamp(min=2).rsqrt()
        leaf = weight * (own > 0)
        pairs = leaf[:, :, None] * leaf[:, None]
        together = binary_cross_entropy_with_logits(prediction.together, same.float(), reduction="none")
        kinds = cross_entropy(prediction.kinds.mT, own.sign() + 1, reduction="none")
        misses = (prediction.landmarks - _landmarks(points, organ, own)).norm(dim=-1).mean(dim=-1)
        right = gather_points(own[..., None], prediction.voters)[..., 0] == organ[:, :TAUGHT_POINTS, None]
        votes = -(prediction.votes.softmax(dim=-1) * right).sum(dim=-1).clamp(min=1e-6).log()
        terms = {
            "together": 8 * _mean(together, pairs),
            "kinds": 2 * _mean(kinds, weight),
            "landmarks": 8 * _mean(misses, leaf),
            "votes": _mean(votes, right.any(dim=-1)),
        }
        if self.clutter_output:
            terms["clutter"] = 3 * binary_cross_entropy_with_logits(
                prediction.clutter, (own == CLUTTER).float()
            )
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def _votes(
        self, features: Tensor, anchors: Anchors, plane: Tensor, queries: Tensor
    ) -> tuple[Tensor, Tensor]:
        squared, voters = knn(queries.float(), anchors.position, min(VOTERS, self.tokens))
        # A query's offset along its voter's axes, and the part of that off the surface, are linear in its position.
        along = anchors.axes / 0.015
        linear = torch.cat([along, 2 * (along - plane @ along)], dim=-2).mT.flatten(2)
        offset = queries[:, :, None] - gather_points(anchors.position, voters)
        x, y, z = gather_points(linear, voters).chunk(3, dim=-1)
        seen = (x * offset[..., :1]).addcmul_(y, offset[..., 1:2]).addcmul_(z, offset[..., 2:])
        shift, scale = (gather_points(part, voters) for part in self.vote_output(features).chunk(2, dim=-1))
        hidden = silu(self.vote_offsets(seen) + shift)
        return voters, (hidden * scale).mean(dim=-1) * 4 - squared.sqrt() / 0.008


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)


def _landmarks(points: Tensor, organ: Tensor, own: Tensor) -> Tensor:
    """(B, T, 2, 3) the centre and the base of the organs `own` (B, T)."""
    labels = torch.arange(max(int(organ.max()), 0) + 1, device=organ.device)
    members = (organ[:, None] == labels[:, None]).float()
    centre = members @ points / members.sum(dim=2, keepdim=True).clamp(min=1)
    lowness = points[..., :2].norm(dim=-1) + HEIGHT_WEIGHT * points[..., 2]
    base = (members.log().clamp(min=-1e4) - lowness[:, None] / 0.005).softmax(dim=2) @ points
    return gather_points(torch.cat([centre, base], dim=-1), own.clamp(min=0)).unflatten(-1, (2, 3))
