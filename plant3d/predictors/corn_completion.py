"""Completing one corn plant: into its frame, through a network, and back to the user's coordinates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from plant3d.geometry.plant.normalisation import UNCHANGED, Frame, paper_frame, plant_frame
from plant3d.geometry.sampling import random_subset, spread_sample, voxel_downsample
from plant3d.models.adapter import adapted
from plant3d.models.completion.base import NEAR_COPY, CompletionNetwork
from plant3d.models.completion.own import OwnCompletion
from plant3d.models.registry import REGISTRIES, Network
from plant3d.ops import nearest
from plant3d.predictors.base import Predictor

Protocol = Literal["partial", "paper", "shapenet"]

# Lengths are shares of the plant's size.
INPUT_SPACING = 0.01
ADDED_SPACING = 0.005
MOST_POINTS = 200_000  # more measured points than this show nothing new at these spacings


@dataclass(frozen=True)
class Preparation:
    """How clouds become a network's input, in training and in use alike.

    Attributes:
        protocol: `partial` takes the frame from the partial scan alone. `paper` applies the corn paper's Eq. 9,
            and takes it from the complete plant whenever there is one, which no real use can. `shapenet` takes
            coordinates as they are, as the completion benchmarks do.
        organs: The targets are organ labels, and not complete plants.
    """

    input_points: int = 2048
    target_points: int = 16384
    protocol: Protocol = "partial"
    organs: bool = False

    def frame(self, partial: np.ndarray, complete: np.ndarray | None = None) -> Frame:
        """The frame of (N, 3) points with z up."""
        if self.protocol == "shapenet":
            return UNCHANGED
        if self.protocol == "paper":
            return paper_frame(partial if complete is None else complete)
        return plant_frame(partial)

    def prepare(self, points: np.ndarray, rng: np.random.Generator, target: bool = False) -> torch.Tensor:
        """(N, 3) points in their frame to the network's (input_points, 3) input, or to its target."""
        count = self.target_points if target else self.input_points
        return torch.from_numpy(points[spread_sample(points, count, INPUT_SPACING, rng)])


class Completion(NamedTuple):
    """A prediction in the input's coordinates.

    Attributes:
        added: (M, 3) points to put beside the measured ones.
        confidence: (M,) from 0 to 1, if the network gives one.
        raw: (R, 3) the network's own output, near-copies of the input included.
        missing: (C, 4) places with the area expected to be missing at each, if the network gives them.
    """

    added: np.ndarray
    confidence: np.ndarray | None
    raw: np.ndarray
    missing: np.ndarray | None = None


class CornPredictor(Predictor):
    """Any completion network, with the steps before and after it."""

    network: CompletionNetwork
    preparation: Preparation

    def __init__(
        self, network: Network, network_settings: Mapping[str, Any], protocol: Protocol = "partial"
    ) -> None:
        super().__init__()
        built = REGISTRIES["corn_completion"].build(network, network_settings)
        self.network = adapted(built, CompletionNetwork, OwnCompletion)  # type: ignore[type-abstract]
        self.preparation = Preparation(self.network.input_points, self.network.target_points, protocol)

    @torch.inference_mode()
    def forward(self, xyz: np.ndarray, frame: Frame | None = None) -> Completion:
        """Complete an (N, 3) float64 plant with z up, in any unit and position. Always the same for one input."""
        rng = np.random.default_rng(0)
        frame = frame or self.preparation.frame(xyz)
        measured = frame.apply(xyz.take(random_subset(len(xyz), MOST_POINTS, rng), axis=0))
        device = next(self.parameters(), torch.empty(0)).device
        was_training = self.training
        try:
            network = self.eval().network if was_training else self.network  # switching visits every layer
            points, confidence, missing = network.propose(self.preparation.prepare(measured, rng).to(device))
        finally:
            if was_training:
                self.train()
        raw = points.float().cpu().numpy()
        kept = _new_points(raw, measured)
        scores = None if confidence is None else confidence.float().cpu().numpy()[kept]
        expected = None if missing is None else missing.cpu().double().numpy()
        if expected is not None:
            expected = np.column_stack([frame.invert(expected[:, :3]), expected[:, 3] * frame.scale[0] ** 2])
        return Completion(frame.invert(raw[kept]), scores, frame.invert(raw), expected)


def _new_points(proposed: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Indices of the proposed points that repeat neither a measured point nor each other."""
    kept = np.flatnonzero(np.isfinite(proposed).all(axis=1))
    if not len(kept):
        return kept
    squared = nearest(torch.from_numpy(proposed[kept])[None], torch.from_numpy(measured)[None])[0][0].numpy()
    kept = kept[squared > NEAR_COPY**2]
    return kept[voxel_downsample(proposed[kept], ADDED_SPACING)]
