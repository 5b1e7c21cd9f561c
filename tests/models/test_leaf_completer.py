import numpy as np
import pytest
import torch
from scipy.stats import multivariate_t

from plant3d.geometry.plant.normalisation import plant_frame
from plant3d.geometry.sampling import spread_sample
from plant3d.models.completion.leaf_completer import LeafCompleter
from plant3d.models.completion.patches import VOXEL, Patches, missing_surface
from plant3d.models.completion.sheets import sheet_points
from plant3d.models.muon import Muon
from plant3d.ops import chamfer_distance
from plant3d.simulation.occlusion import occlude, turned


@pytest.fixture(scope="module")
def pair(maize):
    plant, rng = maize(0.4, 2), np.random.default_rng(3)
    complete = plant_frame(plant.xyz).apply(plant.xyz)
    partial = complete[occlude(complete, plant.attributes["organ"], rng, "tips")]
    return [
        torch.from_numpy(c[spread_sample(c, n, VOXEL, rng)])[None]
        for c, n in ((partial, 1024), (complete, 2048))
    ]


def small_network():
    torch.manual_seed(0)
    return LeafCompleter(width=64, depth=1, tokens=48, input_points=1024, target_points=2048)


def random_patches(count, dtype=torch.float64):
    torch.manual_seed(1)
    axes = torch.linalg.qr(torch.randn(1, count, 3, 3, dtype=dtype))[0]
    area, centre, spread = (torch.rand(1, count, *shape, dtype=dtype) for shape in ((), (3,), (3,)))
    return Patches(10 * area + 1, 0.05 * centre, axes, 0.01 * spread + 0.01)


def test_the_loss_is_a_poisson_likelihood_of_student_t_patches():
    patches, points = random_patches(3), 0.05 * torch.rand(1, 7, 3, dtype=torch.float64)
    intensity = sum(
        area.item() * multivariate_t(centre, (axes.T * spread**2) @ axes, df=5).pdf(points[0]) * VOXEL**3
        for area, centre, axes, spread in zip(*(field[0] for field in patches), strict=True)
    )
    expected = patches.area.sum().item() - 2 * np.log(intensity).sum()
    assert patches.leave_one_out_nll(points, torch.tensor([[2.0]])).item() == pytest.approx(
        expected, rel=1e-5
    )
    fields = [field.requires_grad_() for field in patches]
    assert torch.autograd.gradcheck(
        lambda *f: Patches(*f).leave_one_out_nll(points, torch.ones(1, 1)), fields, eps=1e-7
    )


def test_missing_surface_counts_voxels_whatever_the_density():
    ticks = (torch.arange(40) + 0.5) * VOXEL / 2
    sheet = torch.cartesian_prod(ticks, ticks, torch.tensor([0.005]))[None]
    points, area = missing_surface(sheet + 1, sheet)
    assert (area * points.shape[1]).item() == pytest.approx(400)
    assert missing_surface(sheet, sheet)[1].item() == 0


def test_turning_a_plant_about_its_stem_turns_the_drawing(pair):
    network, partial = small_network(), pair[0]
    with torch.no_grad():
        plain = network.patches(partial)
        moved = network.patches(torch.from_numpy(turned(partial[0].numpy(), 1.3))[None])
    np.testing.assert_allclose(moved.centre[0], turned(plain.centre[0].numpy(), 1.3), atol=1e-3)
    np.testing.assert_allclose(moved.area, plain.area, rtol=0.02)


def test_two_guesses_at_one_surface_become_one_thin_sheet():
    centres = torch.tensor([[[0, 0, 0.002], [0, 0, -0.002]]])
    spread = torch.tensor([0.03, 0.02, 0.004]).expand(1, 2, 3)
    patches = Patches(torch.full((1, 2), 30.0), centres, torch.eye(3).expand(1, 2, 3, 3), spread)
    points, confidence, _ = sheet_points(patches, torch.ones(30, 3))
    assert len(points) > 40 and points[:, 2].abs().max() < 0.001
    assert confidence[points.norm(dim=1).argmin()] > confidence[points.norm(dim=1).argmax()]
    assert len(sheet_points(patches._replace(area=patches.area * 1e-6), torch.ones(30, 3))[0]) == 0


def test_it_overfits_one_plant(pair):
    network, (partial, complete) = small_network(), pair
    optimizer = network.optimizer(3e-3)
    for step in range(120):
        optimizer.zero_grad()
        network.losses(partial, complete, step)["loss"].backward()
        optimizer.step()
    with torch.no_grad():
        whole = torch.cat([partial[0], network.eval().propose(partial[0])[0]])[None]
    assert chamfer_distance(whole, complete) < chamfer_distance(partial, complete) / 3


def test_muon_takes_orthogonal_steps_and_adams_for_the_rest():
    torch.manual_seed(0)
    matrix, bias, twin = (torch.zeros(shape, requires_grad=True) for shape in ((48, 16), (5,), (5,)))
    groups = [{"params": [matrix], "orthogonal": True}, {"params": [bias], "orthogonal": False}]
    muon, adam = Muon(groups, lr=0.1, decay=0), torch.optim.Adam([twin], lr=0.1, betas=(0.9, 0.99))
    matrix.grad = torch.randn(48, 16) * torch.logspace(0, -1.5, 16)
    for _ in range(3):
        bias.grad = twin.grad = torch.randn(5)
        muon.step(), adam.step()
    values = torch.linalg.svdvals(matrix.detach())
    assert values.max() / values.min() < 2
    torch.testing.assert_close(bias, twin)


def test_the_second_round_joins_at_its_step_and_stays_when_fine_tuning(pair):
    def network():
        return LeafCompleter(width=64, depth=1, tokens=48, second_depth=1, second_from=5, input_points=1024)

    trained, tuned = network(), network()
    for step, rounds in ((4, 1), (5, 2)):
        trained.losses(*pair, step)["loss"].backward()
        assert len(trained.rounds(pair[0])) == rounds
        assert (trained.second.head.output.weight.grad is not None) == (rounds == 2)
    tuned.load_state_dict(trained.state_dict())
    tuned.losses(*pair, 0)
    assert len(tuned.rounds(pair[0])) == 2
