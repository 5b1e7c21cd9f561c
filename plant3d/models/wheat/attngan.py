"""AttnGAN: three generators, of which the later two attend to words, and a discriminator for each."""

from functools import partial
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, pad, softplus

from plant3d.models.blocks.convolutions import convolution
from plant3d.models.wheat.damsm import Text

NOISE, CONDITION, SCALES = 100, 100, 3
GREEN = (-0.5, 0.0, -0.7)
CONTRAST, PENALTY, PENALISED_STEPS = 3.0, 12.0, 0.25
gated = partial(convolution, kernel=3, activation=partial(nn.GLU, 1))
leaky = partial(convolution, activation=partial(nn.LeakyReLU, 0.2))


def _doubling(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Upsample(scale_factor=2), gated(inputs, 2 * outputs))


def _unnormalised(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, 1)
    nn.init.kaiming_normal_(layer.weight, a=0.2)
    return nn.Sequential(layer, nn.LeakyReLU(0.2))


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
    """`width` channels in each map from which an image is made; the last image has a side of `size`.

    A `steady` one gives a colour and an opacity, each scale adding to the last, and paints with them on a backdrop.
    """

    backdrop: Tensor | None

    def __init__(self, width: int, text_width: int, size: int, steady: bool = False) -> None:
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
        self.outputs = nn.ModuleList(
            nn.Conv2d(width, 3 + steady, 3, padding=1, bias=steady) for _ in range(SCALES)
        )
        self.register_buffer("backdrop", torch.zeros(1, 3, size, size) if steady else None)

    def find_backdrop(self, photos: Tensor) -> None:
        """From (B, 3, S, S) photos of one rig: at each pixel the colour that is most like its row's ends."""
        if self.backdrop is not None:
            ends = photos[..., [0, -1]].median(dim=0).values.mean(dim=-1, keepdim=True)
            barest = (photos - ends).abs().sum(dim=1, keepdim=True).argsort(dim=0)[len(photos) // 16][None]
            self.backdrop.copy_(
                avg_pool2d(photos.take_along_dim(barest, dim=0), 7, 1, 3, count_include_pad=False)
            )

    def forward(self, text: Text, noise: Tensor) -> tuple[list[Tensor], Tensor]:
        """Images between -1 and 1, the smallest first, and the condition's KL term. `noise` is (B, 200) normal."""
        mean, log_variance = self.condition(text.sentence).chunk(2, dim=1)
        condition = mean + (log_variance / 2).exp() * noise[:, NOISE:]
        start = self.seed(torch.cat([condition, noise[:, :NOISE]], dim=1))
        maps = [self.first(start.contiguous(memory_format=torch.channels_last))]
        for refine in self.refinements:
            maps.append(refine(maps[-1], text))
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).mean() / 2
        layers = [output(found) for output, found in zip(self.outputs, maps, strict=True)]
        if self.backdrop is None:
            return [layer.tanh() for layer in layers], divergence
        layers = list(
            accumulate(layers, lambda coarse, fine: fine + interpolate(coarse, None, 2, "bilinear"))
        )
        return [_painted(shrunk(self.backdrop, layer), layer) for layer in layers], divergence


def _painted(backdrop: Tensor, layer: Tensor) -> Tensor:
    colour = (layer[:, 1:] / 2 + layer.new_tensor(GREEN)[:, None, None]).tanh()
    return backdrop + (3 * layer[:, :1] - 3).sigmoid() * (colour - backdrop)


def shrunk(images: Tensor, like: Tensor) -> Tensor:
    return avg_pool2d(images, images.shape[-1] // like.shape[-1])


def nudged(images: Tensor) -> Tensor:
    """Moved by up to two pixels, and at times mirrored, or a judge's strides would print a grid on the fakes."""
    top, left, mirror = torch.randint(4, (3,)).tolist()
    side = images.shape[-1]
    moved = pad(images, (2, 1, 2, 1), "replicate")[..., top : top + side, left : left + side]
    return (moved.flip(-1) if mirror % 2 else moved).contiguous(memory_format=torch.channels_last)


class Discriminator(nn.Module):
    """Judges whether an image of side `size` is real, and whether it fits a sentence.

    A `steady` one has a penalty on its slope in place of batch normalisation, so that it cannot win outright.
    """

    def __init__(self, width: int, text_width: int, size: int, steady: bool = False) -> None:
        super().__init__()
        layer, self.steady = _unnormalised if steady else leaky, steady
        widths = [width << step for step in range(size.bit_length() - 3)]
        layers = [_unnormalised(3, width, 4, 2)] + [layer(before, 2 * before, 4, 2) for before in widths[:-1]]
        layers += [layer(before, before // 2, 3) for before in widths[:3:-1]]
        top = widths[:4][-1]
        self.encoder, self.plain = nn.Sequential(*layers), nn.Conv2d(top, 1, 4)
        self.conditional = nn.Sequential(layer(top + text_width, top, 3), nn.Conv2d(top, 1, 4))

    def loss(self, real: Tensor, fake: Tensor, sentence: Tensor) -> Tensor:
        """The wheat paper's Eq. 5, and a real image under another's description as one more thing to reject."""
        true, false = self._encode(real), self._encode(fake.detach())
        accepted = self.plain(true), self._fits(true, sentence)
        rejected = self.plain(false), self._fits(false, sentence), self._fits(true, sentence.roll(1, 0))
        loss = softplus(-torch.cat(accepted)).mean() + softplus(torch.cat(rejected)).mean()
        if self.steady and torch.rand(()) < PENALISED_STEPS:
            half = len(real) // 2
            loss = loss + self._slope(real[:half], sentence[:half]) * PENALTY * (real.shape[-1] / 64) ** 2
        return loss

    def generator_loss(self, fake: Tensor, sentence: Tensor) -> Tensor:
        """Eq. 4, without its halves, as AttnGAN trains. No gradient reaches this network."""
        self.requires_grad_(False)
        features = self._encode(fake)
        loss = softplus(-self.plain(features)).mean() + softplus(-self._fits(features, sentence)).mean()
        self.requires_grad_(True)
        return loss

    def _encode(self, images: Tensor) -> Tensor:
        if self.steady:  # a plant covers few pixels
            images = CONTRAST * (images - images.mean(dim=(2, 3), keepdim=True))
        return self.encoder(images)

    def _slope(self, real: Tensor, sentence: Tensor) -> Tensor:
        """The R1 penalty of Mescheder et al. 2018."""
        real = real.detach().requires_grad_()
        features = self._encode(real)
        verdict = (self.plain(features) + self._fits(features, sentence)).sum()
        return (
            torch.autograd.grad(verdict, real, create_graph=True)[0].square().sum() / CONTRAST**2 / len(real)
        )

    def _fits(self, features: Tensor, sentence: Tensor) -> Tensor:
        return self.conditional(torch.cat([features, sentence[..., None, None].expand(-1, -1, 4, 4)], dim=1))
