"""How well generated images follow their descriptions, and how varied they are."""

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

RIVALS, SPLITS = 99, 10


class RPrecision(Metric):
    """`r_precision` over all batches. Equal vectors of sentences are of one description."""

    higher_is_better, full_state_update = True, False
    images: list[Tensor]
    sentences: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        for state in ("images", "sentences"):
            self.add_state(state, [], dist_reduce_fx="cat")

    def update(self, images: Tensor, sentences: Tensor) -> None:
        """(B, D) vectors of images, and of their descriptions."""
        self.images.append(images.detach().float())
        self.sentences.append(sentences.detach().float())

    def compute(self) -> Tensor:
        images, sentences = (dim_zero_cat(state).cpu().numpy() for state in (self.images, self.sentences))
        return torch.tensor(r_precision(images, sentences, [row.tobytes().hex() for row in sentences]))


class InceptionScore(Metric):
    """`inception_score` over all batches, by any classifier."""

    higher_is_better, full_state_update = True, False
    chances: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("chances", [], dist_reduce_fx="cat")

    def update(self, chances: Tensor) -> None:
        """(B, classes) probabilities."""
        self.chances.append(chances.detach().float())

    def compute(self) -> Tensor:
        return torch.tensor(inception_score(dim_zero_cat(self.chances).cpu().numpy()))


def r_precision(images: np.ndarray, sentences: np.ndarray, texts: list[str]) -> float:
    """The share of images whose own description is nearer, by cosine, than 99 others drawn at random.

    It is the exact mean over all such draws. With fewer than 100 different descriptions, all others are rivals.

    Args:
        images: (N, D) vectors of the images; `sentences` are those of their `texts`.
    """
    sentences = sentences / np.linalg.norm(sentences, axis=1, keepdims=True)
    _, firsts, own = np.unique(texts, return_index=True, return_inverse=True)
    nearness = images @ sentences[firsts].T
    beaten = (nearness < nearness[np.arange(len(own)), own][:, None]).sum(axis=1)
    drawn = np.arange(min(RIVALS, len(firsts) - 1))
    return float(np.prod((beaten[:, None] - drawn).clip(min=0) / (len(firsts) - 1 - drawn), axis=1).mean())


def inception_score(chances: np.ndarray) -> float:
    """Of (N, classes) chances: 1 if all images look alike, and at most the number of classes."""
    scores = []
    for part in np.array_split(chances.clip(min=1e-12), int(np.clip(len(chances) // 100, 1, SPLITS))):
        scores.append(np.exp((part * np.log(part / part.mean(axis=0))).sum(axis=1).mean()))
    return float(np.mean(scores))
