"""How well generated images follow their descriptions, and how varied they are."""

import numpy as np

RIVALS, SPLITS = 99, 10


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
