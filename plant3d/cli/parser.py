"""The commands' arguments. Nothing heavy is imported here, so that `--help` answers at once."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from plant3d.cli import commands


class _NamesNetwork(argparse.Action):
    """Notes the class, by the place of the --checkpoint that it follows."""

    def __call__(self, parser: Any, options: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        if not (place := len(getattr(options, "checkpoints", [None]))):
            parser.error("--network must follow the --checkpoint that it belongs to")
        options.network = (options.network or {}) | {place - 1: value}


AXES = ["x", "y", "z", "-x", "-y", "-z"]
SHARED: dict[str, dict[str, Any]] = {
    "--out": {"type": Path, "required": True, "metavar": "DIR", "help": "the folder to write"},
    "--overwrite": {"action": "store_true", "help": "replace what plant3d wrote there earlier"},
    "--unit": {
        "choices": ["m", "cm", "mm", "ft", "us-ft"],
        "help": "of the coordinates (default: the file's, or m)",
    },
    "--up": {
        "choices": ["auto", *AXES],
        "default": "auto",
        "help": "the axis that points up (default: auto, which finds it)",
    },
    "--device": {"default": "auto", "help": "cpu, cuda, cuda:1 or mps (default: cuda where there is one)"},
    "--checkpoint": {
        "dest": "checkpoints",
        "action": "append",
        "default": [],
        "metavar": "CKPT",
        "help": "your own model, in place of the bundled one for its task",
    },
    "--network": {
        "action": _NamesNetwork,
        "metavar": "CLASS",
        "help": "if the checkpoint before it is of your own network, that class: my_package.MyNet",
    },
    "--no-check": {"dest": "check", "action": "store_false", "help": "go on even if the input looks wrong"},
    "--no-complete": {
        "dest": "complete",
        "action": "store_false",
        "help": "measure the scanned points alone",
    },
    "--date": {"metavar": "YYYY-MM-DD", "help": "of the scan, for the tables"},
    "--layout": {
        "type": Path,
        "metavar": "FILE",
        "help": "plot outlines with properties: GeoJSON, GeoPackage or shapefile",
    },
    "--ids": {"type": Path, "metavar": "FILE", "help": "a planting map or an earlier table, for names"},
    "--reference": {"type": Path, "metavar": "CSV", "help": "hand measurements under our column names"},
    "--group": {"metavar": "COLUMN", "help": "of the layout or manifest, such as genotype, for means"},
    "--method": {"choices": ["grass", "paper"], "help": "the bundled model of 3D plants (default: grass)"},
    "--bands": {
        "metavar": "NAMES",
        "help": "a TIFF's bands in order, if it does not say: blue,green,red,nir",
    },
    "--jobs": {
        "type": int,
        "metavar": "N",
        "help": "processes (default: by the cores and the size of the job)",
    },
    "--scheduler": {
        "metavar": "ADDRESS",
        "help": "of a Dask cluster that shares this disk, in place of --jobs",
    },
    "--json": {"action": "store_true", "dest": "as_json", "help": "print JSON"},
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="plant3d",
        description="3D plant phenotyping.",
        epilog="To train a model: python -m plant3d.fit --help",
    )
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")

    def verb(command: Callable[..., int | None], *shared: str) -> argparse.ArgumentParser:
        added = verbs.add_parser(command.__name__, help=command.__doc__, description=command.__doc__)
        added.set_defaults(command=command)
        for flag in (*shared, *["--network"] * ("--checkpoint" in shared)):
            added.add_argument(flag, **SHARED[flag])
        return added

    info = verb(commands.info, "--json", "--unit")
    info.add_argument("path", type=Path, metavar="FILE")

    sharing = ("--jobs", "--scheduler")
    with_models = (
        "--out",
        "--overwrite",
        "--unit",
        "--up",
        *sharing,
        "--device",
        "--checkpoint",
        "--no-check",
    )
    complete = verb(commands.complete, *with_models)
    complete.add_argument("--pictures", action="store_true", help="draw each plant before and after")
    traits = verb(commands.traits, *with_models, "--no-complete", "--date", "--reference", "--group")
    traits.add_argument(
        "--track", action="store_true", help="follow leaves: a folder a plant, and a scan a date"
    )
    traits.add_argument(
        "--manifest", type=Path, metavar="CSV", help="each file's plant, date, genotype and so on"
    )
    traits.add_argument(
        "--labels", action="store_true", help="measure from the input's own `organ` attribute"
    )
    for single in (complete, traits):
        single.add_argument("inputs", type=Path, nargs="+", metavar="FILE_OR_DIR", help="one plant a file")

    for_trials = ("--layout", "--ids", "--date", "--reference", "--group")
    corn = verb(commands.corn, *with_models, "--no-complete", *for_trials)
    corn.add_argument(
        "scans", type=Path, nargs="+", metavar="SCAN", help="registered stations, or their folder"
    )
    corn.add_argument("--export-plants", action="store_true", help="write each plant's measured points too")

    orchard = verb(commands.orchard, *with_models[:-1], *for_trials, "--bands")
    orchard.add_argument(
        "cloud", type=Path, nargs="+", metavar="CLOUD_OR_DIR_OR_DSM", help="the survey, with its ground"
    )
    orchard.add_argument("--dtm", type=Path, metavar="TIF", help="the terrain (default: found in the survey)")
    orchard.add_argument(
        "--crown-width", type=float, metavar="M", help="the usual one, if crowns come out split or joined"
    )
    orchard.add_argument(
        "--ortho", type=Path, metavar="TIF", help="its orthophoto, for the map, the crops and NDVI"
    )
    orchard.add_argument(
        "--field-lai", type=Path, metavar="CSV", help="readings with positions or tree names"
    )
    orchard.add_argument("--export-trees", action="store_true", help="write each tree's crop and cloud too")
    orchard.add_argument(
        "--export-cloud", action="store_true", help="write the cloud with each point's tree too"
    )

    detect = verb(commands.detect, "--out", "--overwrite", "--device", "--checkpoint", "--bands", *sharing)
    detect.add_argument("what", choices=["crowns", "leaves"])
    detect.add_argument("inputs", type=Path, nargs="+", metavar="IMAGE_OR_DIR", help="JPEG, PNG or GeoTIFF")
    detect.add_argument(
        "--threshold", type=float, help="the lowest score to report (default: the model's own)"
    )
    detect.add_argument("--crops", action="store_true", help="write what each box holds too")

    from_models = ("--out", "--overwrite", "--device", "--checkpoint", "--method")
    wheat = verb(commands.wheat, *from_models, "--bands", "--reference", "--group", *sharing)
    wheat.add_argument("photos", type=Path, nargs="+", metavar="PHOTO_OR_DIR", help="one plant a photo")
    wheat.add_argument(
        "--manifest", type=Path, metavar="CSV", help="each photo's plant, time and sowing date"
    )
    wheat.add_argument("--sensors", type=Path, metavar="CSV", help="a log of temperature and soil humidity")
    wheat.add_argument("--mm-per-pixel", type=float, metavar="X", help="at the plant, for lengths in metres")

    reconstruct = verb(commands.reconstruct, "--out", "--overwrite", "--device", *sharing)
    reconstruct.add_argument(
        "images", type=Path, nargs="+", metavar="PHOTOS_OR_MASKS", help="a folder a plant"
    )
    reconstruct.add_argument("--manifest", type=Path, metavar="CSV", help="each image's plant and angle_deg")
    reconstruct.add_argument(
        "--mm-per-pixel", type=float, metavar="X", help="at the axis, for lengths in metres"
    )

    generate = verb(commands.generate, *from_models)
    generate.add_argument(
        "text", metavar="TEXT", help='such as "booting wheat, 62 cm tall, 6 unfolded leaves"'
    )
    generate.add_argument("--seed", type=int, default=0, help="another gives another plant")

    evaluate = verb(commands.evaluate, "--json", "--device", "--no-check", "--network")
    for given in (info, evaluate):
        given.add_argument("--up", choices=AXES, default="z", help="the axis that points up (default: z)")
    evaluate.add_argument("checkpoint", metavar="CHECKPOINT", help="a file, or `bundled`")
    evaluate.add_argument(
        "--data", type=Path, required=True, metavar="DIR", help="a data set, or one of its splits"
    )
    evaluate.add_argument("--task", help="which bundled model (default: corn_completion)")

    bundle = verb(commands.bundle, "--overwrite")
    bundle.add_argument(
        "source", type=Path, metavar="RUN_OR_CHECKPOINT", help="a run's folder means its best.ckpt"
    )
    bundle.add_argument("--out", type=Path, required=True, metavar="CKPT", help="the file to write")
    bundle.add_argument(
        "--precision", type=int, choices=[32, 16, 8], default=32, help="bits a weight (default: 32)"
    )
    bundle.add_argument("--threshold", type=float, help="a detector's lowest score (default: the run's own)")

    _add_table_arguments(verb(commands.experiment, "--overwrite"))
    sweep = _add_table_arguments(verb(commands.sweep, "--overwrite"))
    sweep.add_argument("--count", type=int, help="at most this many trials (default: the file's run_cap)")

    simulate = verb(commands.simulate, "--out", "--overwrite")
    simulate.add_argument("crop", choices=["corn", "orchard", "wheat"])
    simulate.add_argument("--plants", type=int, default=100, help="how many (default: 100)")
    kinds = simulate.add_mutually_exclusive_group()
    kinds.add_argument("--field", action="store_true", help="one plot or survey, not single plants")
    kinds.add_argument("--photos", action="store_true", help="photos with boxes, for a detector")
    simulate.add_argument("--seed", type=int, default=0)
    return parser


def _add_table_arguments(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.epilog = (
        "Other flags after YAML, such as --data.root DIR or --minutes 5, go to every run of plant3d.fit."
    )
    parser.allow_abbrev = False
    parser.set_defaults(flags=[])
    parser.add_argument("file", type=Path, metavar="YAML")
    parser.add_argument("--preset", choices=["paper", "small"])
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="for the table (default: a new folder in --runs)"
    )
    parser.add_argument(
        "--runs", default="runs/experiments", metavar="DIR", help="where runs are kept (default: %(default)s)"
    )
    return parser
