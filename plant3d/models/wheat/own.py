"""A user's own network from a photo to a cloud."""

from torch import Tensor, nn

from plant3d.models.adapter import Adapter
from plant3d.models.wheat.point_sets import point_set_loss


class OwnReconstructor(Adapter, nn.Module):
    """Any module from (B, 3, S, S) images between -1 and 1 to (B, M, 3) plants that are 1 tall.

    It may state its `image_size`.
    """

    shares = {"points": 1.0}  # noqa: RUF012

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self.image_size: int = getattr(module, "image_size", 64)

    def forward(self, images: Tensor) -> Tensor:
        return self.checked(self.module(images), len(images), "points", 3)

    def losses(self, batch: dict[str, Tensor], stage: str) -> dict[str, Tensor]:
        if own := self.own_losses(batch["image"], batch["cloud"]):
            return own
        loss = 1e4 * point_set_loss(self(batch["image"]), batch["cloud"])
        return {"points": loss, "loss": loss}

    def load_pretrained(self) -> None:
        """Its own constructor does that."""
