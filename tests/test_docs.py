"""The README's and docs' examples of plant3d itself are run, on small simulated files and with training cut short."""

import re
import shlex
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import yaml
from nbclient import NotebookClient
from PIL import Image

import plant3d
from plant3d import cli, fit, pipelines
from plant3d.predictors.checkpoints import WEIGHTS
from plant3d.simulation import grow_maize
from plant3d.simulation.wheat.silhouettes import TurntableRig

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.M | re.S)
OTHER_PROGRAMS = ("pip ", "make ", "wandb ", "micromamba ", "torchrun ", "PYTORCH3D_", "python -m benchmarks")
CHECKPOINTS = {"runs/mine/best.ckpt": "corn_completion", "runs/organs/best.ckpt": "corn_organs"}
ONE_STEP = [
    "--data.batch_size=2",
    "--data.num_workers=0",
    "--trainer.max_steps=1",
    "--trainer.limit_val_batches=2",
    "--trainer.limit_test_batches=2",  # one tree has no R²
]
FEW_SIMULATED = {
    "corn_completion": ["--data.simulated_plants=3"],
    "citrus_lai": ["--data.simulated_trees=20"],
    "wheat_reconstruction": ["--data.simulated_plants=6"],
}

FEW_IN_TABLES = {
    "experiments/citrus": FEW_SIMULATED["citrus_lai"],
    "experiments/wheat": ["--data.simulated_photos=6"],
}


@pytest.fixture(scope="module")
def users_files(tmp_path_factory, orchard_survey, leaf_folder, maize):
    """A folder with every file that the examples name."""
    home, plot = tmp_path_factory.mktemp("user"), tmp_path_factory.mktemp("plot")
    for seed in range(6):
        plant3d.write(maize(0.4, seed), home / "my_plants" / f"{seed}.laz")
    for seed, name in enumerate(["scan.laz", "plant.laz", "my_scans/one.ply"], start=6):
        plant3d.write(maize(0.5, seed), home / name)

    pipelines.simulate("corn", plot, plants=3, field=True)
    stations = [plant3d.read(path) for path in sorted(plot.glob("scans/*"))]
    for name, cloud in zip(["station_1.e57", "station_2.e57", "field.laz"], stations, strict=False):
        plant3d.write(cloud, home / name)

    photos = sorted(leaf_folder.glob("train/*.jpg"))[:2]
    copies = {
        "scans": plot / "scans",
        "plots.geojson": plot / "layout.geojson",
        "june/plants.csv": plot / "plants.csv",
        "survey.laz": orchard_survey / "sim_cloud.laz",
        "next_flight.laz": orchard_survey / "sim_cloud.laz",
        "survey.tif": orchard_survey / "sim_ortho.tif",
        "orthophoto.tif": orchard_survey / "sim_ortho.tif",
        "readings.csv": orchard_survey / "sim_field_lai.csv",
        "tiles/all.laz": orchard_survey / "sim_cloud.laz",
        "series/pot1/2027-06-01.laz": home / "plant.laz",
        "series/pot1/2027-06-04.laz": home / "plant.laz",
        "maize": home / "my_plants",
        "my_photos": leaf_folder,
        "wheat.jpg": photos[0],
        "photos/2027-04-01.jpg": photos[0],
        "photos/2027-04-02.jpg": photos[1],
    }
    for name, source in copies.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copy)(source, home / name)
    (home / "plants.csv").write_text(
        "file,genotype\n" + "".join(f"{seed},{'AB'[seed % 2]}\n" for seed in range(6))
    )
    (home / "ruler.csv").write_text("plant,height_m\n0,0.8\n1,0.7\n")
    pd.read_csv(orchard_survey / "sim_truth.csv")[["x", "y"]].to_csv(home / "planted.csv", index_label="tree")
    (home / "turntable").mkdir()
    surfaces, angles = grow_maize(np.random.default_rng(0), 0.2).surfaces(), range(0, 360, 60)
    for angle, mask in zip(angles, TurntableRig().masks(surfaces, angles, 200)[0], strict=True):
        Image.fromarray(mask).save(home / "turntable" / f"{angle}.png")
    (home / "log.csv").write_text("time,temperature\n2027-04-01,18\n2027-04-02,20\n")
    (home / "photos.csv").write_text("image,plant\n2027-04-01.jpg,a\n2027-04-02.jpg,a\n")

    for path in ROOT.glob("experiments/*/*.yaml"):
        table = yaml.safe_load(path.read_bytes())
        if "rows" in table:
            table["rows"] = [{k: v for k, v in table["rows"][0].items() if k not in ("seeds", "base")}]
        (copy := home / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(yaml.safe_dump(table))
    return home


def run_command(line):
    words = shlex.split(line, comments=True)
    if words[:3] == ["python", "-m", "plant3d.fit"]:
        task = words[words.index("--task") + 1]
        narrow = ["--model.width=2"] * ("paper" in words)
        return fit.main([*words[3:], *ONE_STEP, *FEW_SIMULATED.get(task, []), *narrow])
    assert words[0] == "plant3d"
    few = next((flags for folder, flags in FEW_IN_TABLES.items() if folder in line), [])
    shorter = {"simulate": ["--plants=3"], "experiment": ONE_STEP + few, "sweep": [*ONE_STEP, "--count=1"]}
    return cli.main(words[1:] + shorter.get(words[1], []))


def provide_checkpoints(example):
    for name, task in CHECKPOINTS.items():
        if name in example and not Path(name).exists():
            Path(name).parent.mkdir(parents=True)
            shutil.copy(WEIGHTS / f"{task}.ckpt", name)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_a_pages_examples_run_one_after_another(page, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "user"))
    monkeypatch.syspath_prepend(Path.cwd())
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python" and (file := re.match(r"# (\w+\.py)\n", code)):
            Path(file[1]).write_text(code)
        elif language == "yaml":
            if code.startswith("  - name:"):  # a row for Table 2
                table = yaml.safe_load((path := Path("experiments/corn/table2.yaml")).read_bytes())
                path.write_text(yaml.safe_dump(table | {"rows": yaml.safe_load(code)}))
        elif language == "python":
            provide_checkpoints(code)
            with monkeypatch.context() as patch:
                patch.setenv("PL_TRAINER_MAX_STEPS", "1")
                exec(compile(code, page.name, "exec"), names)
        elif not code.startswith("#!"):  # a script for SLURM
            for line in code.replace("\\\n", " ").splitlines():
                if line and not line.startswith(OTHER_PROGRAMS):
                    provide_checkpoints(line)
                    assert run_command(line) == 0, line


def test_the_notebook_goes_from_a_scan_to_a_plot(tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "scan_to_traits.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert "image/png" in notebook.cells[-1].outputs[-1].data
    assert len(pd.read_csv(tmp_path / "results" / "plants.csv")) == 8


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("plant3d/weights/*.md"))], ids=lambda p: p.stem)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
