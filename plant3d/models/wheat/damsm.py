"""The deep attentional multimodal similarity model: words and image regions in one space."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, interpolate, normalize
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from plant3d.models.blocks.convolutions import convolution
from plant3d.models.wheat.words import Quantities

REGION_SHARPNESS, WORD_SHARPNESS, MATCH_SHARPNESS = 4.0, 5.0, 10.0  # γ₁, γ₂ and γ₃
INCEPTION, INCEPTION_SIDE = "inception_v3.tv_in1k", 299
EncoderName = Literal["inception_v3", "small"]


class Text(NamedTuple):
    """Word vectors (B, T, D), the mask (B, T) of those that are not padding, and sentence vectors (B, D)."""

    words: Tensor
    mask: Tensor
    sentence: Tensor


class TextEncoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.quantities = Quantities(300 * width // 256)
        self.lstm = nn.LSTM(300 * width // 256, width // 2, batch_first=True, bidirectional=True)

    def forward(self, values: Tensor) -> Text:
        vectors, known = self.quantities(values)
        order = (~known).int().argsort(dim=1, stable=True)
        vectors, lengths = vectors.take_along_dim(order[..., None], dim=1), known.sum(dim=1).cpu()
        states, (last, _) = self.lstm(
            pack_padded_sequence(vectors, lengths, batch_first=True, enforce_sorted=False)
        )
        words = pad_packed_sequence(states, batch_first=True, total_length=values.shape[1])[0]
        return Text(words, known.take_along_dim(order, dim=1), torch.cat(tuple(last), dim=1))


class ImageEncoder(nn.Module):
    """A frozen Inception-v3, as published, or a small network that is learnt with the rest."""

    def __init__(self, width: int, kind: EncoderName) -> None:
        super().__init__()
        self.frozen = kind == "inception_v3"
        if self.frozen:
            import timm

            self.trunk = timm.create_model(INCEPTION, features_only=True, out_indices=(3, 4)).requires_grad_(
                False
            )
            widths = 768, 2048
        else:
            widths = width, 2 * width
            layers = (
                (3, width // 4, 2),
                (width // 4, width // 2, 2),
                (width // 2, width, 2),
                (width, width, 1),
            )
            self.trunk = nn.Sequential(*(convolution(i, o, 3, stride) for i, o, stride in layers))
            self.top = nn.Sequential(
                convolution(width, 2 * width, 3, 2), convolution(2 * width, 2 * width, 3, 2)
            )
        self.regions, self.whole = nn.Linear(widths[0], width, bias=False), nn.Linear(widths[1], width)

    def load_pretrained(self) -> None:
        if self.frozen:
            import timm

            published = timm.create_model(INCEPTION, pretrained=True, features_only=True, out_indices=(3, 4))
            self.trunk.load_state_dict(published.state_dict())

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Region vectors (B, R, D) and one vector (B, D), from (B, 3, S, S) images between -1 and 1."""
        if self.frozen:
            local, top = self.trunk.eval()(interpolate(images, INCEPTION_SIDE, mode="bilinear"))
        else:
            top = self.top(local := self.trunk(images.contiguous(memory_format=torch.channels_last)))
        return self.regions(local.flatten(2).mT), self.whole(top.mean(dim=(2, 3)))


def matching_loss(text: Text, regions: Tensor, whole: Tensor, alike: Tensor) -> Tensor:
    """Four cross-entropies: by words and by sentence, each from images to texts and back.

    Args:
        alike: (B, B) whether two samples have one description, so that neither is the other's wrong answer.
    """
    affinity = torch.einsum("twd,ird->tiwr", text.words, regions).masked_fill(
        ~text.mask[:, None, :, None], -torch.inf
    )
    attention = (REGION_SHARPNESS * affinity.softmax(dim=2)).softmax(dim=3)
    attended = torch.einsum("tiwr,ird->tiwd", attention, regions)
    fits = (normalize(attended, dim=-1) * normalize(text.words, dim=-1)[:, None]).sum(dim=-1)
    by_words = (WORD_SHARPNESS * fits).masked_fill(~text.mask[:, None], -torch.inf).logsumexp(dim=2)
    by_sentence = normalize(text.sentence, dim=1) @ normalize(whole, dim=1).T
    own = torch.arange(len(whole), device=whole.device)
    twins = alike & (own[:, None] != own)
    scores = [(MATCH_SHARPNESS * score).masked_fill(twins, -torch.inf) for score in (by_words, by_sentence)]
    return torch.stack([cross_entropy(side, own) for score in scores for side in (score, score.T)]).sum()
