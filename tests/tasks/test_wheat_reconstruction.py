import numpy as np
import pandas as pd
import pytest
import torch

from plant3d import InputError, load_model
from plant3d.fit import main
from plant3d.io.datasets.descriptions import EXAMPLE, Description
from plant3d.metrics.generation import inception_score, r_precision
from plant3d.models.wheat.chain import AttnGanPoints
from plant3d.models.wheat.damsm import Text, matching_loss
from plant3d.models.wheat.grass_parameters import GrassParameters
from plant3d.models.wheat.words import Quantities
from plant3d.tasks import WheatReconstruction

BRIEF = ["--task=wheat_reconstruction", "--preset=small", "--trainer.accelerator=cpu", "--data.num_workers=0"]
TINY = ["--model.width=2", "--data.batch_size=2", "--trainer.log_every_n_steps=1"]


def test_near_numbers_are_near_words():
    vectors = Quantities(64)(
        torch.tensor(np.stack([Description(height_cm=cm).values() for cm in (30, 31, 60)]))
    )[0][:, 1]
    assert 5 * (vectors[0] - vectors[1]).norm() < (vectors[0] - vectors[2]).norm()


def test_the_matching_loss_rewards_true_pairs_and_forgives_twins():
    vectors, none = torch.eye(4), torch.zeros(4, 4, dtype=bool)
    text = Text(vectors[:, None].repeat(1, 2, 1), torch.tensor([[True, False]] * 4), vectors)
    right, wrong = ((found[:, None].repeat(1, 3, 1), found) for found in (vectors, vectors.roll(1, 0)))
    assert matching_loss(text, *right, none) < 0.01 and matching_loss(text, *wrong, none) > 20
    assert matching_loss(text, *wrong, ~none) == 0


def test_r_precision_and_the_inception_score_at_their_ends():
    vectors, texts = np.random.default_rng(0).normal(size=(1000, 64)), [str(number) for number in range(1000)]
    assert r_precision(vectors, vectors, texts) == 1
    assert r_precision(vectors, vectors[::-1], texts) == pytest.approx(0.01, abs=0.006)
    assert r_precision(vectors[[0, 0, 1]], vectors[[0, 0, 1]], ["twin", "twin", "other"]) == 1
    assert [inception_score(np.tile(p, (5, 1))) for p in (np.eye(4), np.full((4, 4), 0.25))] == pytest.approx(
        [4, 1]
    )


@pytest.mark.parametrize("steady", [False, True])
@pytest.mark.parametrize(
    ("stage", "learning"),
    [
        ("damsm", {"text", "image", "stage_guess"}),
        ("gan", {"generator", "discriminators"}),
        ("points", {"points"}),
        ("structure", {"structure"}),
    ],
)
def test_a_stage_changes_its_own_networks_only(stage, learning, steady):
    torch.manual_seed(0)
    network = AttnGanPoints(2, 32, "small", steady=steady)
    before = {name: value.clone() for name, value in network.state_dict().items()}
    batch = {
        "image": torch.rand(3, 3, 32, 32),
        "values": 5 * torch.rand(3, 8),
        "cloud": torch.rand(3, 1024, 3),
    }
    network.losses(batch, stage)["loss"].backward()
    network.optimizer(1e-3).step()
    assert {
        name.split(".")[0] for name, value in network.state_dict().items() if not value.equal(before[name])
    } == learning


def test_the_backdrop_is_found_behind_the_plants():
    photos = torch.full((32, 3, 32, 32), 0.6)
    for number, photo in enumerate(photos):
        photo[:, 4:28, 4 + number % 20 : 8 + number % 20] = -1
    generator = AttnGanPoints(2, 32, "small", steady=True).generator
    generator.find_backdrop(photos)
    assert generator.backdrop.min() == pytest.approx(0.6)


def test_an_organs_shape_depends_on_its_own_plant_alone():
    torch.manual_seed(0)
    network, plants = GrassParameters(2).eval(), torch.tensor([0, 0, 1, 1])
    crops, layouts = 255 * torch.rand(4, 3, 48, 48), torch.rand(4, 10)
    before = network.shapes(crops, layouts, plants).lines
    layouts[0] += 1
    moved = (network.shapes(crops, layouts, plants).lines - before).flatten(1).abs().amax(dim=1)
    assert (moved > 1e-5).tolist() == [True, True, False, False]


def test_the_published_sizes_fit_together():
    with torch.device("meta"):
        network = AttnGanPoints().eval()
        text = Text(torch.empty(2, 8, 256), torch.ones(2, 8, dtype=bool), torch.empty(2, 256))
        images = network.generator(text, torch.empty(2, 200))[0]
        assert [image.shape[-1] for image in images] == [64, 128, 256]
        assert [
            judge.encoder(image).shape for judge, image in zip(network.discriminators, images, strict=True)
        ] == [(2, 512, 4, 4)] * 3
        assert network.image(images[-1])[0].shape == (2, 17 * 17, 256) and network.points(
            images[-1]
        ).shape == (2, 1024, 3)


def test_one_run_trains_the_stages_in_order_and_one_stage_can_follow_alone(tmp_path, wheat_folder):
    flags = [*BRIEF, *TINY, f"--data.root={wheat_folder}", "--model.image_size=32"]
    assert main([*flags, "--data.samples_per_epoch=28", f"--out={tmp_path}/all"]) == 0
    metrics = pd.read_csv(tmp_path / "all" / "metrics.csv")
    firsts = [
        metrics[f"train/{name}"].first_valid_index() for name in ("damsm", "generator", "points", "structure")
    ]
    assert firsts == sorted(set(firsts))
    assert (
        main(
            [
                *flags,
                "--data.samples_per_epoch=8",
                f"--out={tmp_path}/one",
                "--stage",
                "points",
                f"--init-from={tmp_path}/all/best.ckpt",
            ]
        )
        == 0
    )
    first, second = (
        WheatReconstruction.load_from_checkpoint(tmp_path / run / "best.ckpt").eval()(EXAMPLE)
        for run in ("all", "one")
    )
    assert np.array_equal(first.image, second.image) and not np.array_equal(first.cloud.xyz, second.cloud.xyz)
    assert first.cloud.xyz.shape == (1024, 3) and first.cloud.synthetic.all()
    with pytest.raises(InputError, match="no stage 'leaves'"):
        WheatReconstruction("grass_parameters", stage="leaves")


def test_grass_parameters_is_trained_and_follows_its_text(tmp_path, wheat_folder):
    flags = ["--model.network=grass_parameters", f"--data.root={wheat_folder}", "--data.samples_per_epoch=8"]
    assert main([*BRIEF, *TINY, *flags, f"--out={tmp_path}"]) == 0
    assert pd.read_csv(tmp_path / "test_scores.csv")["follows_text"][0] == 1
    assert load_model(tmp_path / "best.ckpt", "wheat_reconstruction").from_text(
        EXAMPLE
    ).height == pytest.approx(0.62)
