"""The calls into PyTorch3D, which is optional and works in float32."""

from torch import Tensor

INSTALL_HINT = (
    "The Chamfer backend 'pytorch3d' needs PyTorch3D, which is not installed. Build it for your torch with "
    '`pip install --no-build-isolation "git+https://github.com/facebookresearch/pytorch3d.git@stable"`, '
    "or use the backend 'native', which gives the same values and needs no compiler."
)


def pytorch3d_chamfer(a: Tensor, b: Tensor, a_lengths: Tensor, b_lengths: Tensor) -> Tensor:
    """CD-L2, as the batch mean."""
    from pytorch3d.loss import chamfer_distance

    return chamfer_distance(a.float(), b.float(), a_lengths, b_lengths)[0].to(a.dtype)


def pytorch3d_nearest(query: Tensor, points: Tensor, query_lengths: Tensor, lengths: Tensor) -> Tensor:
    """Squared distances (B, N), from which to make CD-L1: PyTorch3D's `norm=1` is the Manhattan distance."""
    from pytorch3d.ops import knn_points

    return knn_points(query.float(), points.float(), query_lengths, lengths).dists[..., 0].to(query.dtype)
