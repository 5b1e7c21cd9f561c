import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import plant3d
from plant3d.datamodules import CornDataModule
from plant3d.datamodules.folders.corn import Plant, find_plants, resplit, split_plants
from plant3d.ops import nearest


@pytest.fixture
def plain_folder(tmp_path, maize):
    for seed in range(10):
        plant3d.write(plant3d.Cloud(maize(0.5, seed, 3000).xyz), tmp_path / "plain" / f"plant {seed}.ply")
    return tmp_path / "plain"


def ready(root, **settings):
    data = CornDataModule(root, **{"batch_size": 4, "samples_per_epoch": 8} | settings)
    data.prepare_data()
    data.setup("fit")
    return data


def names(data):
    return {split: [plant.name for plant in plants] for split, plants in data.plants.items()}


def test_a_plain_folder_is_split_by_plant_the_same_way_every_time(plain_folder):
    data = ready(plain_folder, val_share=0.2)
    assert {split: len(plants) for split, plants in data.plants.items()} == {"train": 7, "val": 2, "test": 1}
    assert len({name for plants in names(data).values() for name in plants}) == 10
    again = ready(plain_folder, val_share=0.2)
    assert names(again) == names(data) != names(ready(plain_folder, val_share=0.2, seed=1))
    for first, second in zip(data.val_dataloader(), again.val_dataloader(), strict=True):
        assert np.array_equal(first.partial, second.partial) and len(first.partial) < len(first.complete)


def test_ready_splits_and_scans_are_used_as_they_are(corn_folder):
    data = ready(corn_folder)
    assert names(data)["test"] == ["sim_0000"] and len(names(data)["train"]) == 6
    labels = data.test_dataloader().dataset.labels
    assert list(labels["occlusion"]) == ["canopy", "holes", "tips"] and set(labels["data"]) == {"simulated"}
    scan = next(iter(data.test_dataloader()))
    on_disk = plant3d.read(corn_folder / "test" / "partial" / "sim_0000__canopy.laz").xyz
    np.testing.assert_allclose(scan.partial - scan.partial[0], on_disk - on_disk[0], atol=1e-12)


@pytest.mark.parametrize("pairs", [False, True])
def test_partial_and_complete_share_a_frame_taken_from_the_partial(corn_folder, tmp_path, pairs):
    root = shutil.copytree(corn_folder, tmp_path / "corn")
    if pairs:
        shutil.rmtree(root / "train")
        (root / "val").rename(root / "train")
        shutil.copy(corn_folder / "train" / "complete" / "sim_0002.laz", root / "train" / "complete")
        (root / "val").mkdir()
        (root / "train" / "complete" / "sim_0002.laz").rename(root / "val" / "sim_0002.laz")
    partial, complete = next(iter(ready(root).train_dataloader()))
    assert partial.shape == (4, 2048, 3) and complete.shape == (4, 16384, 3)
    assert nearest(partial, complete)[0].sqrt().median(dim=1).values.max() < 0.008
    assert (partial.amax(1) - partial.amin(1)).amax(1).numpy() == pytest.approx(1, abs=0.2)


def test_epochs_differ_and_each_can_be_repeated(corn_folder):
    loader = ready(corn_folder).train_dataloader()

    def first_batch(epoch):
        loader.sampler.set_epoch(epoch)
        return next(iter(loader))[0]

    assert torch.equal(first_batch(3), first_batch(3)) and not torch.equal(first_batch(3), first_batch(4))


def test_the_paper_protocol_normalises_by_the_complete_plant_and_slides_it(corn_folder):
    _, complete = next(iter(ready(corn_folder, protocol="paper").train_dataloader()))
    assert (complete.amax(1) - complete.amin(1)).numpy() == pytest.approx(1, abs=1e-4)
    mean = complete.mean(dim=1).abs()
    assert mean[:, :2].max() < 1e-4 and mean[:, 2].min() >= 0.01 and mean[:, 2].max() <= 0.05


def test_without_a_root_the_simulator_is_cached():
    data = ready(None, simulated_plants=4)
    written = data.plants["train"][0].complete.stat().st_mtime_ns
    assert ready(None, simulated_plants=4).plants["train"][0].complete.stat().st_mtime_ns == written


def test_simulated_plants_join_training_only(plain_folder):
    data = ready(plain_folder, simulated_share=0.25, simulated_plants=4)
    pairs = data.train_dataloader().dataset
    assert pairs.chances[[plant.simulated for plant in pairs.plants]].sum() == pytest.approx(0.25)
    assert set(data.val_dataloader().dataset.labels["data"]) == {"real"}


def test_added_points_are_not_taken_for_truth(plain_folder):
    for path in plain_folder.iterdir():
        plant3d.write(plant3d.read(path).with_added(np.full((500, 3), 9.0)), path, overwrite=True)
    assert len(next(iter(ready(plain_folder).val_dataloader())).complete) == 3000


@pytest.mark.parametrize("name", ["sim_0002.laz", "renamed.laz"])
def test_a_plant_in_two_splits_is_refused(corn_folder, tmp_path, name):
    root = shutil.copytree(corn_folder, tmp_path / "corn")
    shutil.copy(root / "train" / "complete" / "sim_0002.laz", root / "test" / "complete" / name)
    with pytest.raises(plant3d.InputError, match="both trained on and scored"):
        ready(root)


def test_mistakes_name_their_cause(corn_folder, plain_folder, tmp_path):
    with pytest.raises(plant3d.InputError, match="not a folder"):
        ready(tmp_path / "absent")
    with pytest.raises(plant3d.InputError, match="none to train on"):
        ready(plain_folder, val_share=0.5, test_share=0.5)
    root = shutil.copytree(corn_folder, tmp_path / "corn")
    (root / "val" / "partial" / "sim_0001__tips.laz").rename(root / "val" / "partial" / "other__tips.laz")
    with pytest.raises(plant3d.InputError, match=r"other__tips\.laz has no complete plant"):
        ready(root)


@pytest.mark.parametrize(
    "text",
    [
        "plant,stage\nplant 3,V6\n",
        "\ufeffTrial 12\r\n\r\nStage ; Plant\r\n;\r\nv6; plant 3\r\n",
        "plant\tstage\nplant 3\tv6",
    ],
)
def test_stages_come_from_a_table_as_people_save_it(plain_folder, text):
    (plain_folder / "plants.csv").write_bytes(text.encode())
    assert {plant.name: plant.stage for plant in find_plants(plain_folder)[""] if plant.stage} == {
        "plant 3": "v6"
    }


def test_resplitting_goes_by_plant_and_keeps_the_test_and_held_out_sources_apart():
    def plants(source, count, start=0):
        return [Plant(f"{source}{i}", Path(f"{source}{i}.laz"), source=source) for i in range(start, count)]

    splits = {"train": plants("a", 12), "val": plants("a", 16, 12) + plants("b", 4), "test": plants("c", 3)}
    for share, trained in ((0.6, 12), (0.75, 15), (0.95, 16)):
        new = resplit(splits, share, seed=0)
        assert new["test"] == splits["test"] and len(new["train"]) == trained
        assert len({*new["train"], *new["val"]}) == len(new["train"] + new["val"]) == 20
        assert {plant.source for plant in new["train"]} == {"a"}


def test_scans_of_one_plant_on_several_dates_stay_in_one_split(tmp_path):
    for plant, day in itertools.product(range(10), range(1, 4)):
        (tmp_path / f"pot{plant}_2027-06-0{day}.xyz").write_text(f"{plant} {day} 0")
    splits = split_plants(find_plants(tmp_path), tmp_path, 0.2, 0.2, 0)
    assert [len(splits[split]) for split in ("train", "val", "test")] == [18, 6, 6]
    assert sum(len({plant.name[:4] for plant in plants}) for plants in splits.values()) == 10
