"""Our own completer: it predicts only what is missing, as thin patches of surface."""

import torch
from torch import Tensor, nn

from plant3d.errors import InputError
from plant3d.models.completion.base import CompletionNetwork
from plant3d.models.completion.patch_heads import FineHead, SketchHead
from plant3d.models.completion.patches import Patches, missing_surface
from plant3d.models.completion.stem_attention import HEAD_WIDTH, Anchors, Block, LocalShape
from plant3d.models.muon import Muon
from plant3d.ops import farthest_point_sample, gather_points

TYPICAL_GAP = 500  # voxels; brings the loss near 1


class Redrawing(nn.Module):
    """Places queries on a drawing of the missing surface, lets them look around, and draws it again."""

    def __init__(self, width: int, depth: int, queries: int) -> None:
        super().__init__()
        self.queries = queries
        self.shape = LocalShape(width, neighbours=12)
        self.inherit = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.describe = nn.Sequential(nn.Linear(31, width), nn.SiLU(), nn.Linear(width, width))
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))
        self.head = FineHead(width)

    def forward(
        self,
        drawing: Patches,
        parents: tuple[Tensor, Anchors],
        plant: tuple[Tensor, Anchors],
        partial: Tensor,
    ) -> tuple[Patches, tuple[Tensor, Anchors]]:
        """The new drawing and its tokens. `parents` are the tokens that drew the old; `plant` the measured."""
        source, index = drawing.detach().divide(self.queries)
        parent = index // (drawing.area.shape[1] // parents[0].shape[1])
        anchors = Anchors.at(source.centre)
        back = anchors.local(gather_points(parents[1].position, parent)[:, :, None])[:, :, 0]
        axes = source.axes @ anchors.axes.mT
        relative_spread = source.spread / source.spread.norm(dim=-1, keepdim=True)
        whole_area = drawing.area.detach().gather(1, index)
        described = [
            axes.flatten(2),
            2 * (axes.mT @ (axes * relative_spread[..., None])).flatten(2),
            (source.spread / 0.01).log(),
            back * 10,
            anchors.local(gather_points(drawing.centre.detach(), index)[:, :, None])[:, :, 0] * 30,
            torch.stack(
                [source.area.log1p(), (source.area + 0.01).log() / 3, whole_area.log1p() / 2], dim=-1
            ),
            back.norm(dim=-1, keepdim=True) * 10,
        ]
        features, plane = self.shape(anchors, partial)
        features = features + self.describe(torch.cat(described, dim=-1))
        features = features + self.inherit(gather_points(parents[0], parent))
        context = nn.functional.layer_norm(plant[0], features.shape[-1:])
        everything = Anchors.at(torch.cat([anchors.position, plant[1].position], dim=1))
        for block in self.blocks:
            features = block(features, anchors, context, everything)
        return self.head(features, anchors, plane, source), (features, anchors)


class LeafCompleter(CompletionNetwork):
    """Rounds of attention that are all unchanged by a turn about the stem.

    The first looks at the measured plant and sketches where surface is missing; each later one redraws that
    more finely. All are trained by the likelihood of the missing points, so that a patch's area and thickness
    say how sure the network is.

    Args:
        width: Channels of a token; a multiple of 32.
        depth: Attention blocks in each round.
        tokens: Anchors on the measured plant.
        queries: Anchors on the missing surface.
    """

    def __init__(
        self,
        width: int = 96,
        depth: int = 4,
        tokens: int = 160,
        queries: int = 96,
        input_points: int = 2048,
        target_points: int = 4096,
        rounds: tuple = (4,),
    ) -> None:
        super().__init__()
        if width < HEAD_WIDTH or width % HEAD_WIDTH:
            raise InputError(
                f"--model.width is {width}. For leaf_completer, give a multiple of {HEAD_WIDTH}."
            )
        if min(depth, tokens, queries) < 1 or input_points < max(tokens, 20):
            raise InputError(
                "Give --model.depth, tokens and queries above 0, and more input_points than tokens."
            )
        self.tokens, self.input_points, self.target_points = tokens, input_points, target_points
        self.shape = LocalShape(width, neighbours=20)
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))
        self.head = SketchHead(width)
        self.redrawings = nn.ModuleList(Redrawing(width, d, queries) for d in rounds)

    def drawings(self, partial: Tensor) -> list[Patches]:
        """(B, N, 3) to each round's drawing of the missing surface, the finest last."""
        with torch.autocast(partial.device.type, enabled=False):  # attention subtracts squared positions
            anchors = Anchors.at(gather_points(partial, farthest_point_sample(partial, self.tokens)))
            features, plane = self.shape(anchors, partial)
            for block in self.blocks:
                features = block(features, anchors)
            drawings = [self.head(features, anchors, plane)]
            parents = plant = features, anchors
            for redraw in self.redrawings:
                drawing, parents = redraw(drawings[-1], parents, plant, partial)
                drawings.append(drawing)
        return drawings

    def losses(self, partial: Tensor, complete: Tensor, step: int) -> dict[str, Tensor]:
        points, area = missing_surface(partial, complete)
        *rough, fine = (
            drawing.surprise(points, area).mean() / TYPICAL_GAP for drawing in self.drawings(partial)
        )
        return {"loss": fine + 0.4 * sum(rough), "sketch": rough[0], "fine": fine}

    def forward(self, partial: Tensor) -> Tensor:
        """The input and the centres of the finest patches; `propose` gives the finished surface."""
        return torch.cat([partial, self.drawings(partial)[-1].centre], dim=1)

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        def is_hidden(name: str, parameter: Tensor) -> bool:
            return parameter.ndim == 2 and min(parameter.shape) > HEAD_WIDTH and ".output." not in name

        named = list(self.named_parameters())
        return Muon(
            [p for n, p in named if is_hidden(n, p)], [p for n, p in named if not is_hidden(n, p)], lr=lr
        )
