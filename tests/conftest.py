import os
import sys
from pathlib import Path

import numpy as np
import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data beside the checkout, which is not part of the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("no real data in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Tests leave the user's cache and W&B account alone."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in ("PLANT3D_CACHE", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "NETRC"):
            patch.setenv(name, str(home / name))
        patch.setenv("WANDB_MODE", "disabled")
        yield


@pytest.fixture(autouse=True)
def fresh_wandb():
    """W&B reads its mode once a process, unless it is torn down."""
    yield
    if "wandb" in sys.modules:
        sys.modules["wandb"].teardown()


@pytest.fixture(scope="session")
def maize():
    """Makes a simulated plant's cloud from its age, 0 to 1, and a seed."""
    from plant3d.simulation import grow_maize, sample_surfaces

    def make(age=0.6, seed=0, points=6000):
        rng = np.random.default_rng(seed)
        return sample_surfaces(grow_maize(rng, age).surfaces(), points, rng)

    return make


@pytest.fixture(scope="session")
def corn_folder(tmp_path_factory):
    """Eight simulated plants: six to train on, and one each, with three scans, in val and test."""
    from plant3d.pipelines import simulate

    return simulate("corn", tmp_path_factory.mktemp("corn"), plants=8, seed=7)


@pytest.fixture(scope="session")
def tiny_checkpoint():
    """A very small MSGRNet+OA in format version 1, which every later release must open."""
    return Path(__file__).parent / "fixtures" / "corn_completion_v1.ckpt"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture(scope="session")
def brief_flags(corn_folder):
    """Flags for two steps of a very small GRNet."""
    model = {"width": 2, "input_points": 256, "coarse_points": 64, "target_points": 256}
    rest = ["--data.samples_per_epoch=4", "--data.num_workers=0", "--trainer.max_epochs=1"]
    return [f"--model.{k}={v}" for k, v in model.items()] + [*rest, f"--data.root={corn_folder}"]


@pytest.fixture(scope="session")
def field():
    """Two short rows on a slope with tripods and spheres: their true plants, and the four stations' points."""
    import pandas as pd

    from plant3d.simulation.corn_field import grow_field

    rng = np.random.default_rng(3)
    grown = grow_field(rng, 2, 4, age=0.55, spacing_m=(0.75, 0.3), slope=0.12)
    return pd.DataFrame(grown.plants), grown.scan(rng, beam_step=0.004)


@pytest.fixture(scope="session")
def orchard_survey(tmp_path_factory):
    """A folder with the cloud, orthophoto, readings and truth of 30 simulated trees."""
    from plant3d.pipelines import simulate

    return simulate("orchard", tmp_path_factory.mktemp("survey"), plants=30, seed=3, field=True)


@pytest.fixture(scope="session")
def tree_folder(tmp_path_factory):
    """Thirty simulated trees as `citrus_lai` reads them, of which three are the test."""
    from plant3d.pipelines import simulate

    return simulate("orchard", tmp_path_factory.mktemp("trees"), plants=30, seed=4)


@pytest.fixture(scope="session")
def crown_folder(tmp_path_factory):
    """Five simulated aerial photos with boxes."""
    from plant3d.pipelines import simulate

    return simulate("orchard", tmp_path_factory.mktemp("crowns"), plants=5, seed=8, photos=True)


@pytest.fixture(scope="session")
def leaf_folder(tmp_path_factory):
    """Eight simulated photos of potted plants with boxes."""
    from plant3d.pipelines import simulate

    return simulate("wheat", tmp_path_factory.mktemp("leaves"), plants=8, seed=8, photos=True)


@pytest.fixture(scope="session")
def wheat_folder(tmp_path_factory):
    """Thirty described photos of simulated wheat with their clouds, of which three are the test."""
    from plant3d.pipelines import simulate

    return simulate("wheat", tmp_path_factory.mktemp("wheat"), plants=30, seed=5)
