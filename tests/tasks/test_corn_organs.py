import pandas as pd
import pytest

import plant3d
from plant3d.fit import main
from plant3d.pipelines import evaluate

BRIEF = [
    "--task=corn_organs",
    "--preset=small",
    "--data.simulated_share=0",
    "--data.batch_size=2",
    "--trainer.max_steps=2",
]


@pytest.mark.parametrize(("flags", "least_f1"), [(["--init-from=bundled"], 0.7), (["--model.tokens=32"], 0)])
def test_a_run_starts_from_bundled_weights_and_its_checkpoint_labels(
    corn_folder, tmp_path, maize, flags, least_f1
):
    assert main([*BRIEF, *flags, f"--data.root={corn_folder}", f"--out={tmp_path}"]) == 0
    tested = pd.read_csv(tmp_path / "test_scores.csv")["leaf_f1"][0]
    assert (
        least_f1
        <= tested
        == pytest.approx(evaluate(tmp_path / "best.ckpt", corn_folder).loc["all", "leaf_f1"], abs=1e-5)
    )
    model = plant3d.load_model(tmp_path / "best.ckpt", "corn_organs")
    assert model(maize().xyz).shape == (len(maize()),)
    start = plant3d.load_model(task="corn_organs" if least_f1 else "corn_completion")
    assert (model.network.blocks[0].query.weight - start.network.blocks[0].query.weight).abs().max() < 0.01


def test_unlabelled_plants_and_a_trunk_of_another_size_are_refused(maize, corn_folder, tmp_path, capsys):
    for seed in range(3):
        plant3d.write(plant3d.Cloud(maize(seed=seed).xyz), tmp_path / "plants" / f"{seed}.ply")
    assert main([*BRIEF, f"--data.root={tmp_path / 'plants'}", f"--out={tmp_path / 'a'}"]) == 2
    assert "no leaf labels" in capsys.readouterr().err
    assert main([*BRIEF, "--model.width=32", f"--data.root={corn_folder}", f"--out={tmp_path / 'b'}"]) == 2
    assert "--model.pretrained false" in capsys.readouterr().err
