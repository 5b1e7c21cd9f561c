"""ShapeInversion: completion by inverting a GAN of complete shapes (Zhang et al., 2021)."""

from copy import deepcopy

import torch
from torch import Tensor
from torch.func import functional_call

from plant3d.errors import InputError
from plant3d.models.blocks.neighbourhoods import neighbour_indices
from plant3d.models.blocks.noise import Noise
from plant3d.models.completion.base import CompletionNetwork
from plant3d.models.completion.tree_gan import Critic, TreeGenerator, gradient_penalty, unevenness
from plant3d.ops import chamfer_distance

CRITIC_STEPS = 5
PENALTY_WEIGHT = 10.0
UNIFORMITY_WEIGHT = 0.2

MASK_NEIGHBOURS = 5
FEATURE_WEIGHT = 0.1
LATENT_WEIGHT = 0.001
PUBLISHED_STEPS = 200
STAGE_RATES = ((1e-2, 2e-7), (1e-4, 1e-6), (1e-4, 1e-6), (1e-6, 2e-7))  # latent, generator
STARTS_AT_ONCE = 16


class ShapeInversion(CompletionNetwork):
    """Learns what whole plants look like, then searches for the one that explains each scan.

    Training sees only complete plants. Predicting is an optimisation of its own for each plant.

    Args:
        width: Base width, which is that of the critic's first layer.
        input_points: Points in each partial cloud.
        target_points: Points in each complete cloud and in the output; a multiple of 32.
        inversion_steps: Steps in each of the inversion's four stages. With fewer, each is longer in
            proportion.
        inversion_starts: Random latent vectors, from the best of which the inversion starts.
    """

    def __init__(
        self,
        width: int = 64,
        input_points: int = 2048,
        target_points: int = 2048,
        inversion_steps: int = PUBLISHED_STEPS,
        inversion_starts: int = 500,
    ) -> None:
        super().__init__()
        if inversion_steps < 0 or inversion_starts < 1:
            raise InputError(
                f"Cannot invert in {inversion_steps} steps from {inversion_starts} starts: "
                "set --model.inversion_steps to 0 or more and --model.inversion_starts to 1 or more."
            )
        self.input_points, self.target_points = input_points, target_points
        self.inversion_steps, self.inversion_starts = inversion_steps, inversion_starts
        self.generator = TreeGenerator(width, target_points)
        self.critic = Critic(width)

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=lr, betas=(0.0, 0.99), fused=True)

    def losses(self, partial: Tensor, complete: Tensor, step: int) -> dict[str, Tensor]:
        """Five steps of the critic, then one of the generator. The idle one gets no gradients."""
        latents = Noise(complete, repeatable=not self.training).normal(self.generator.latent_width)
        if step % (CRITIC_STEPS + 1) < CRITIC_STEPS:
            return self._critic_losses(latents, complete)
        return self._generator_losses(latents)

    def _critic_losses(self, latents: Tensor, real: Tensor) -> dict[str, Tensor]:
        with torch.no_grad():
            fake = self.generator(latents)
        gap = self.critic(real).mean() - self.critic(fake).mean()
        if not self.training:  # the penalty is random, and needs autograd, which validation turns off
            return {"loss": -gap, "critic_gap": gap}
        penalty = gradient_penalty(self.critic, real, fake)
        return {"loss": PENALTY_WEIGHT * penalty - gap, "critic_gap": gap, "gradient_penalty": penalty}

    def _generator_losses(self, latents: Tensor) -> dict[str, Tensor]:
        fake = self.generator(latents)
        frozen = {name: weight.detach() for name, weight in self.critic.named_parameters()}
        realism = functional_call(self.critic, frozen, (fake,)).mean()
        uneven = unevenness(fake)
        return {"loss": UNIFORMITY_WEIGHT * uneven - realism, "realism": realism, "unevenness": uneven}

    def forward(self, partial: Tensor) -> Tensor:
        # Autocast would round away the generator's tiny updates, and go on using its first cast of them.
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast(partial.device.type, enabled=False),
        ):
            # Copies, because autograd refuses tensors that were made in inference mode.
            critic = deepcopy(self.critic).requires_grad_(False)
            scans = partial.detach().clone().split(1)
            return torch.cat([self._invert(scan, critic) for scan in scans])

    def one_pass(self, partial: Tensor) -> object:
        """One forward step of the inversion, which takes hundreds."""
        return self.critic(self.generator(partial.new_zeros(len(partial), self.generator.latent_width)))

    def _invert(self, scan: Tensor, critic: Critic) -> Tensor:
        """Tunes a latent vector and a copy of the generator to one (1, N, 3) scan, and gives their cloud."""
        generator = deepcopy(self.generator).requires_grad_()
        scan_features = critic.features(scan)
        latent = self._best_start(scan_features, critic).requires_grad_()
        groups: list[dict[str, list[Tensor]]] = [
            {"params": [latent]},
            {"params": list(generator.parameters())},
        ]
        optimizer = torch.optim.Adam(groups, betas=(0.0, 0.99), fused=True)
        stride = PUBLISHED_STEPS / max(self.inversion_steps, 1)
        for rates in STAGE_RATES:
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = stride * rate
            for _ in range(self.inversion_steps):
                visible = k_mask(generator(latent), scan)
                loss = (
                    chamfer_distance(visible, scan)
                    + FEATURE_WEIGHT * (critic.features(visible) - scan_features).abs().mean()
                    + LATENT_WEIGHT * latent.square().mean() / 2
                )
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        return generator(latent).detach()

    @torch.no_grad()
    def _best_start(self, scan_features: Tensor, critic: Critic) -> Tensor:
        """The (1, latent_width) random vector whose cloud the critic finds most like the scan."""
        noise = Noise(scan_features, repeatable=True)
        starts = noise.normal(self.inversion_starts, self.generator.latent_width)[0]
        features = torch.cat([critic.features(self.generator(some)) for some in starts.split(STARTS_AT_ONCE)])
        return starts[(features - scan_features).abs().mean(dim=1).argmin()][None].clone()


def k_mask(cloud: Tensor, scan: Tensor) -> Tensor:
    """The points of a (1, M, 3) cloud that are among the five nearest to any point of a (1, N, 3) scan."""
    return cloud[:, neighbour_indices(scan, cloud, MASK_NEIGHBOURS).unique()]
