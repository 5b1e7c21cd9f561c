"""Chamfer's nearest distances from PyTorch3D."""

from torch import Tensor

INSTALL_HINT = (
    "The Chamfer backend 'pytorch3d' needs PyTorch3D, which is not installed. Build it for your torch with "
    '`pip install --no-build-isolation "git+https://github.com/facebookresearch/pytorch3d.git@stable"`, '
    "or use the backend 'native', which gives the same values and needs no compiler."
)


def pytorch3d_chamfer(a: Tensor, b: Tensor, a_lengths: Tensor, b_lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Squared distances from a to b (B, N) and from b to a (B, M), by the search in PyTorch3D's own loss.

    That loss cannot be called whole: its `norm=1` is the Manhattan distance, not CD-L1.
    """
    from pytorch3d.ops import knn_points

    there = knn_points(a.float(), b.float(), a_lengths, b_lengths).dists
    back = knn_points(b.float(), a.float(), b_lengths, a_lengths).dists
    return there[..., 0].to(a.dtype), back[..., 0].to(a.dtype)
