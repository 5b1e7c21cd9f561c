"""The wheat paper's chain: text to image by AttnGAN, image to points, and points to structure points."""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from plant3d.errors import check_settings
from plant3d.io.datasets.descriptions import STAGES
from plant3d.models.muon import Muon, muon_groups
from plant3d.models.wheat.attngan import SCALES, Discriminator, Generator, nudged, shrunk
from plant3d.models.wheat.damsm import EncoderName, ImageEncoder, TextEncoder, matching_loss
from plant3d.models.wheat.point_sets import PointSetGenerator, point_set_loss
from plant3d.models.wheat.structure_points import StructurePoints
from plant3d.models.wheat.words import forget_some
from plant3d.ops import chamfer_distance

Batch = dict[str, Tensor]
OptimizerName = Literal["adam", "muon"]
STRUCTURE_BATCH = 4
LOGGED = ("damsm", "discriminator", "generator", "matching", "points", "structure")


class Judge(nn.Module):
    """A second DAMSM, which only scores. No generator learns from it, so none can learn its blind spots."""

    def __init__(self, width: int, image_encoder: EncoderName) -> None:
        super().__init__()
        self.text, self.image = TextEncoder(width), ImageEncoder(width, image_encoder)
        self.stage_guess = nn.Linear(width, len(STAGES))


class AttnGanPoints(nn.Module):
    """`width` is the generator's, with which all parts scale, and `image_size` the side of its last image.

    `damsm_weight` is the paper's λ. The three rates are those of the stages other than the GAN's.
    With `own_judge`, the `damsm` stage also trains a `Judge`.
    """

    shares = {"damsm": 0.25, "gan": 0.45, "points": 0.22, "structure": 0.08}  # noqa: RUF012  (of a run)

    def __init__(
        self,
        width: int = 32,
        image_size: int = 256,
        image_encoder: EncoderName = "inception_v3",
        damsm_weight: float = 10.0,
        joint_damsm: bool = False,
        steady: bool = False,
        damsm_lr: float = 2e-3,
        points_lr: float = 3e-5,
        structure_lr: float = 1e-2,
        optimizer: OptimizerName = "adam",
        own_judge: bool = False,
    ) -> None:
        super().__init__()
        checks = [
            ("width", width, width >= 2 and width % 2 == 0, "even"),
            ("image_size", image_size, image_size in (32, 64, 128, 256), "32, 64, 128 or 256"),
            ("damsm_weight", damsm_weight, damsm_weight >= 0, "0 or more"),
        ]
        check_settings("model", checks)
        self.image_size, self.damsm_weight, self.joint_damsm = image_size, damsm_weight, joint_damsm
        self.steady = steady
        self.rates, self.optimizer_name = (damsm_lr, points_lr, structure_lr), optimizer
        self.text, self.image = TextEncoder(8 * width), ImageEncoder(8 * width, image_encoder)
        self.stage_guess = nn.Linear(8 * width, len(STAGES))  # for an inception score that knows wheat
        self.generator = Generator(width, 8 * width, image_size, steady)
        self.discriminators = nn.ModuleList(
            Discriminator(2 * width, 8 * width, image_size >> halvings, steady)
            for halvings in reversed(range(SCALES))
        )
        self.points, self.structure = (
            PointSetGenerator(max(width // 2, min(width, 8)), image_size),
            StructurePoints(width),
        )
        self.judges = nn.ModuleList([Judge(8 * width, image_encoder)] if own_judge else [])

    @property
    def judge(self) -> Any:
        """What has the `text`, `image` and `stage_guess` that score generated images."""
        return self.judges[0] if self.judges else self

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, S, S) between -1 and 1 to (B, 1024, 3) structure points."""
        return self.structure(self.points(images))

    def load_pretrained(self) -> None:
        for matcher in (self, *self.judges):
            matcher.image.load_pretrained()

    def losses(self, batch: Batch, stage: str) -> Batch:
        """`batch` has `image` (B, 3, S, S) between -1 and 1, `values` (B, 8) and `cloud` (B, N, 3)."""
        learning: dict[str, list[nn.Module]] = {
            "damsm": [self.text, self.image, self.judges],
            "gan": [self.generator, self.discriminators, *[self.text, self.image] * self.joint_damsm],
            "points": [self.points],
            "structure": [self.structure],
        }
        for part in self.children():  # what is not learning must keep its batch statistics
            part.train(self.training and part in learning[stage])
        idle = dict.fromkeys(
            LOGGED, torch.tensor(torch.nan)
        )  # or a logger would go on repeating their last values
        return idle | getattr(self, f"_{stage}_losses")(batch)

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        matchers = nn.ModuleList([self.text, self.image, self.stage_guess, self.judges])
        parts = zip(
            (self.generator, self.discriminators, matchers, self.points, self.structure),
            (lr, lr / 3 if self.steady else lr, *self.rates),
            (0.5, 0.5, 0.9, 0.9, 0.9),
            strict=True,
        )
        if self.optimizer_name == "muon":
            return Muon(
                [group for part, rate, beta in parts for group in muon_groups(part, lr=rate, momentum=beta)],
                lr,
            )
        return torch.optim.Adam(
            [{"params": part.parameters(), "lr": rate, "betas": (beta, 0.999)} for part, rate, beta in parts]
        )

    def _damsm_losses(self, batch: Batch) -> Batch:
        own, *others = (self._matcher_losses(matcher, batch) for matcher in (self, *self.judges))
        return own | {"loss": sum((other["loss"] for other in others), own["loss"])}

    def _matcher_losses(self, matcher: Any, batch: Batch) -> Batch:
        values = forget_some(batch["values"], 0.25)
        regions, whole = matcher.image(self._varied(batch["image"]))
        matching = matching_loss(matcher.text(values), regions, whole, _alike(values))
        stages = batch["values"][:, 0].nan_to_num(-100).long()
        guessing = cross_entropy(matcher.stage_guess(whole.detach()), stages, reduction="sum") / len(stages)
        return {"damsm": matching, "loss": matching + guessing}

    def _gan_losses(self, batch: Batch) -> Batch:
        """Both sides step at once, each on its own loss. The generator's is the paper's Eq. 3."""
        values = forget_some(batch["values"], 0.25)
        with torch.no_grad():
            text = self.text(values)
        fakes, divergence = self.generator(text, torch.randn(len(values), 200, device=values.device))
        judging, fooling = divergence.new_zeros(2)
        for judge, fake in zip(self.discriminators, fakes, strict=True):
            real, fake = self._varied(shrunk(batch["image"], fake)), self._varied(fake)
            judging = judging + judge.loss(real, fake, text.sentence)  # type: ignore[operator]
            fooling = fooling + judge.generator_loss(fake, text.sentence)  # type: ignore[operator]
        held = {name: value.detach().clone() for name, value in self.image.state_dict().items()}
        regions, whole = torch.func.functional_call(self.image, held, self._varied(fakes[-1]))
        matching = matching_loss(text, regions, whole, _alike(values))
        total = judging + fooling + divergence + self.damsm_weight * matching
        total = total + self._matcher_losses(self, batch)["loss"] if self.joint_damsm else total
        return {"discriminator": judging, "generator": fooling, "matching": matching, "loss": total}

    def _varied(self, images: Tensor) -> Tensor:
        return nudged(images) if self.steady else images

    def _points_losses(self, batch: Batch) -> Batch:
        loss = 1e4 * point_set_loss(self.points(batch["image"]), batch["cloud"])
        return {"points": loss, "loss": loss}

    def _structure_losses(self, batch: Batch) -> Batch:
        """Eq. 7, on true clouds and on those of the stage before, which are what it will be given."""
        with torch.no_grad():
            made = self.points(batch["image"][: STRUCTURE_BATCH // 2])
        clouds = torch.cat([made, batch["cloud"][-len(made) :, : made.shape[1]]])
        loss = 1e4 * chamfer_distance(self.structure(clouds), clouds)
        return {"structure": loss, "loss": loss}


def _alike(values: Tensor) -> Tensor:
    known = values.nan_to_num(-1e3)
    return (known[:, None] == known).all(dim=-1)
