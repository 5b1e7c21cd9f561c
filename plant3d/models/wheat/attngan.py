"""AttnGAN: three generators, of which the later two attend to words, and a discriminator for each."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from plant3d.models.blocks.convolutions import convolution
from plant3d.models.wheat.damsm import Text

NOISE, CONDITION, SCALES = 100, 100, 3
gated = partial(convolution, kernel=3, activation=partial(nn.GLU, 1))
leaky = partial(convolution, activation=partial(nn.LeakyReLU, 0.2))


def _doubling(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Upsample(scale_factor=2), gated(inputs, 2 * outputs))


class Refinement(nn.Module):
    """Each place asks the words what belongs there; the map comes out twice as large."""

    def __init__(self, width: int, text_width: int) -> None:
        super().__init__()
        self.keys = nn.Linear(text_width, width, bias=False)
        self.residuals = nn.ModuleList(
            nn.Sequential(
                gated(2 * width, 4 * width), convolution(2 * width, 2 * width, 3, activation=nn.Identity)
            )
            for _ in range(2)
        )
        self.doubling = _doubling(2 * width, width)

    def forward(self, features: Tensor, text: Text) -> Tensor:
        keys = self.keys(text.words)
        affinity = torch.einsum("bchw,btc->bhwt", features, keys).masked_fill(
            ~text.mask[:, None, None], -torch.inf
        )
        context = (affinity.softmax(dim=-1) @ keys[:, None]).permute(0, 3, 1, 2)
        features = torch.cat([features, context], dim=1)
        for block in self.residuals:
            features = features + block(features)
        return self.doubling(features)


class Generator(nn.Module):
    """`width` channels in each map from which an image is made; the last image has a side of `size`."""

    def __init__(self, width: int, text_width: int, size: int) -> None:
        super().__init__()
        doublings = (size >> (SCALES - 1)).bit_length() - 3
        self.condition = nn.Sequential(nn.Linear(text_width, 4 * CONDITION), nn.GLU())
        self.seed = nn.Sequential(
            nn.Linear(NOISE + CONDITION, 32 * width << doublings, bias=False),
            nn.BatchNorm1d(32 * width << doublings),
            nn.GLU(),
            nn.Unflatten(1, (-1, 4, 4)),
        )
        self.first = nn.Sequential(
            *(_doubling(2 * width << step, width << step) for step in reversed(range(doublings)))
        )
        self.refinements = nn.ModuleList(Refinement(width, text_width) for _ in range(SCALES - 1))
        self.outputs = nn.ModuleList(nn.Conv2d(width, 3, 3, padding=1, bias=False) for _ in range(SCALES))

    def forward(self, text: Text, noise: Tensor) -> tuple[list[Tensor], Tensor]:
        """Images between -1 and 1, the smallest first, and the condition's KL term. `noise` is (B, 200) normal."""
        mean, log_variance = self.condition(text.sentence).chunk(2, dim=1)
        condition = mean + (log_variance / 2).exp() * noise[:, NOISE:]
        start = self.seed(torch.cat([condition, noise[:, :NOISE]], dim=1))
        maps = [self.first(start.contiguous(memory_format=torch.channels_last))]
        for refine in self.refinements:
            maps.append(refine(maps[-1], text))
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).mean() / 2
        return [output(found).tanh() for output, found in zip(self.outputs, maps, strict=True)], divergence


class Discriminator(nn.Module):
    """Judges whether an image of side `size` is real, and whether it fits a sentence."""

    def __init__(self, width: int, text_width: int, size: int) -> None:
        super().__init__()
        halvings = size.bit_length() - 3
        widths = [width << step for step in range(halvings)]
        layers = [nn.Conv2d(3, width, 4, 2, 1, bias=False), nn.LeakyReLU(0.2)]
        layers += [leaky(before, 2 * before, 4, 2) for before in widths[:-1]]
        layers += [leaky(before, before // 2, 3) for before in widths[:3:-1]]
        top = widths[:4][-1]
        self.encoder, self.plain = nn.Sequential(*layers), nn.Conv2d(top, 1, 4)
        self.conditional = nn.Sequential(leaky(top + text_width, top, 3), nn.Conv2d(top, 1, 4))

    def loss(self, real: Tensor, fake: Tensor, sentence: Tensor) -> Tensor:
        """The wheat paper's Eq. 5, and a real image under another's description as one more thing to reject."""
        true, false = self.encoder(real), self.encoder(fake.detach())
        accepted = self.plain(true), self._fits(true, sentence)
        rejected = self.plain(false), self._fits(false, sentence), self._fits(true, sentence.roll(1, 0))
        return softplus(-torch.cat(accepted)).mean() + softplus(torch.cat(rejected)).mean()

    def generator_loss(self, fake: Tensor, sentence: Tensor) -> Tensor:
        """Eq. 4, without its halves, as AttnGAN trains. No gradient reaches this network."""
        self.requires_grad_(False)
        features = self.encoder(fake)
        loss = softplus(-self.plain(features)).mean() + softplus(-self._fits(features, sentence)).mean()
        self.requires_grad_(True)
        return loss

    def _fits(self, features: Tensor, sentence: Tensor) -> Tensor:
        return self.conditional(torch.cat([features, sentence[..., None, None].expand(-1, -1, 4, 4)], dim=1))
