import copy

import pytest
import torch

from plant3d.errors import InputError
from plant3d.models.completion.pcn import PCN
from plant3d.models.completion.pmpnet_pp import PMPNetPlusPlus
from plant3d.models.completion.seedformer import SeedFormer
from plant3d.models.completion.shape_inversion import ShapeInversion, k_mask
from plant3d.models.completion.tree_gan import gradient_penalty, unevenness
from plant3d.ops import chamfer_distance, nearest

INPUT_POINTS, TARGET_POINTS = 128, 256

every_rival = pytest.mark.parametrize("rival", [PCN, ShapeInversion, SeedFormer, PMPNetPlusPlus])


def tiny(rival, **settings):
    torch.manual_seed(0)
    defaults = {"width": 8, "input_points": INPUT_POINTS, "target_points": TARGET_POINTS}
    if rival is ShapeInversion:
        defaults |= {"inversion_steps": 2, "inversion_starts": 4}
    return rival(**defaults | settings)


def toy_plant(azimuth, count, leaf_share):
    """A stem with two opposite arching leaves, of which only `leaf_share` is kept."""
    along = torch.rand(count)
    side = torch.randint(-1, 2, (count,))  # 0 is the stem
    reach = 0.5 * leaf_share * along * side
    leaf_height = 0.15 * side + 0.2 * torch.sin(5 * reach.abs())
    height = torch.where(side == 0, along - 0.5, leaf_height)
    heading = torch.tensor(azimuth)
    return torch.stack([reach * heading.cos(), reach * heading.sin(), height], dim=-1)


@pytest.fixture(scope="module")
def batch():
    """Two plants that face different ways: with half of each leaf hidden, and whole."""
    torch.manual_seed(0)
    return tuple(
        torch.stack([toy_plant(azimuth, count, share) for azimuth in (0.0, 1.5)])
        for count, share in ((INPUT_POINTS, 0.5), (TARGET_POINTS, 1.0))
    )


def train(network, batch, steps, lr):
    optimizer = network.train().optimizer(lr)
    # Slowing to a halt lets batch normalisation's running statistics catch up with the weights.
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for step in range(steps):
        optimizer.zero_grad()
        partial, complete = (cloud[:, torch.randperm(cloud.shape[1])] for cloud in batch)
        network.losses(partial, complete, step)["loss"].backward()
        optimizer.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def error(network, batch):
    partial, complete = batch
    return chamfer_distance(network.eval()(partial), complete).item()


def parameter_count(module, named=""):
    return sum(weight.numel() for name, weight in module.named_parameters() if named in name)


def test_published_sizes():
    with torch.device("meta"):
        assert parameter_count(PCN()) == 6_864_387
        assert parameter_count(SeedFormer()) == pytest.approx(3.3118e6, rel=0.04)
        assert parameter_count(PMPNetPlusPlus()) == pytest.approx(5.888e6, rel=0.01)
        generator = ShapeInversion().generator
    assert parameter_count(generator) == pytest.approx(40.69e6, abs=5e3)
    assert parameter_count(generator, named="branching") == pytest.approx(35.27e6, abs=5e3)


@every_rival
def test_prediction_is_repeatable_and_changes_nothing(rival, batch):
    partial, _ = batch
    network = train(tiny(rival), batch, steps=2, lr=1e-2)  # untrained, PMP-Net++ moves nothing
    network.zero_grad()
    weights = copy.deepcopy(network.state_dict())
    random_state = torch.get_rng_state()
    with torch.no_grad():
        first = network(partial)
    assert torch.equal(torch.get_rng_state(), random_state)

    torch.manual_seed(1)
    with torch.inference_mode():
        assert torch.equal(network(partial.clone()), first)
        alone = network.propose(partial[1]).points
    assert first.shape == (2, TARGET_POINTS, 3)
    assert chamfer_distance(alone[None], first[1:]) < 1e-8
    torch.testing.assert_close(network.state_dict(), weights, rtol=0, atol=0)
    assert all(weight.grad is None for weight in network.parameters())


@every_rival
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_one_plant_of_repeated_points_gives_finite_gradients_and_output(rival, autocast, device, batch):
    partial, complete = (cloud[:1, torch.arange(cloud.shape[1]) % 5].to(device) for cloud in batch)
    network = tiny(rival).to(device)
    for step in (0, 5):
        with torch.autocast(device, enabled=autocast):
            loss = network.losses(partial, complete, step)["loss"]
        loss.backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())

    with torch.inference_mode(), torch.autocast(device, enabled=autocast):
        completed = network.eval()(partial)
        assert network.losses(partial, complete, 0)["loss"].isfinite()
    assert completed.dtype == torch.float32
    assert completed.isfinite().all()


@pytest.mark.parametrize(
    ("rival", "setting", "value"),
    [
        (PCN, "target_points", 1000),
        (SeedFormer, "target_points", 64),
        (PMPNetPlusPlus, "input_points", 100),
        (ShapeInversion, "target_points", 1000),
        (ShapeInversion, "inversion_starts", 0),
    ],
)
def test_an_impossible_size_names_its_setting(rival, setting, value):
    with pytest.raises(InputError, match=f"--model.{setting}"):
        tiny(rival, **{setting: value})


@pytest.mark.parametrize(("rival", "steps"), [(PCN, 200), (SeedFormer, 80), (PMPNetPlusPlus, 120)])
def test_overfits_one_batch(rival, steps, batch):
    network = tiny(rival)
    untrained = error(network, batch)
    trained = error(train(network, batch, steps, lr=1e-2), batch)
    assert trained < untrained / 4
    assert trained < chamfer_distance(*batch) / 4


@pytest.fixture(scope="module")
def prior(batch):
    """Trained on the first plant alone, in six copies so that each step sees six latent vectors."""
    return train(tiny(ShapeInversion), [clouds[[0] * 6] for clouds in batch], steps=1500, lr=3e-3)


@torch.no_grad()
def test_the_prior_overfits_one_plant(prior, batch):
    plants = batch[1][[0] * 16]
    untrained = tiny(ShapeInversion)
    latents = torch.randn(16, prior.generator.latent_width)
    before, after = (chamfer_distance(network.generator(latents), plants) for network in (untrained, prior))
    assert after < before / 20
    # Merely shrinking to a dot would pass the first check.
    assert after < chamfer_distance(plants.mean(dim=1, keepdim=True), plants)


def test_inversion_improves_on_its_start(prior, batch):
    partial = batch[0][:1]
    start, inverted = (tiny(ShapeInversion, inversion_steps=steps).eval() for steps in (0, 20))
    for network in (start, inverted):
        network.load_state_dict(prior.state_dict())
    with torch.no_grad():
        before, after = (nearest(partial, network(partial))[0].mean() for network in (start, inverted))
    assert after < before / 2


def test_the_critic_takes_five_steps_to_the_generators_one(batch):
    network = tiny(ShapeInversion)
    turns = []
    for step in range(7):
        network.zero_grad()
        network.losses(*batch, step)["loss"].backward()
        turns.append({name.split(".")[0] for name, w in network.named_parameters() if w.grad is not None})
    assert turns == [{"critic"}] * 5 + [{"generator"}, {"critic"}]


def test_the_k_mask_keeps_each_point_near_the_scan_once():
    line = torch.arange(20.0)[None, :, None] * torch.tensor([1.0, 0.0, 0.0])
    assert k_mask(line, line[:, [0, 3, 17]])[0, :, 0].tolist() == [0, 1, 2, 3, 4, 5, 15, 16, 17, 18, 19]


@pytest.mark.parametrize(("slope", "penalty"), [(3, 4), (0.5, 0)])
def test_only_a_steep_critic_is_penalised(slope, penalty):
    real, fake = torch.rand(2, 2, 10, 3)
    assert gradient_penalty(lambda clouds: slope * clouds[:, 0, 0], real, fake) == penalty


def test_unevenness_measures_clumping_at_any_scale():
    torch.manual_seed(0)
    even = torch.rand(1, 1000, 3)
    clumped = even**4
    assert unevenness(clumped) > 3 * unevenness(even)
    torch.testing.assert_close(unevenness(10 * clumped), unevenness(clumped))
