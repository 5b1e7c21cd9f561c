"""What each command prints. A function's docstring is its help."""

import json
import sys
from typing import TYPE_CHECKING, Any

from plant3d import pipelines
from plant3d.processes import is_first_process

if TYPE_CHECKING:
    from plant3d.pipelines.trials.comparisons import Results


def info(as_json: bool, **options: Any) -> None:
    """Describe a point cloud file."""
    facts = pipelines.describe(**options)
    if as_json:
        print(json.dumps(facts))
        return
    facts["crs"] = facts.pop("crs_name") or facts["crs"] or "none"
    for name, value in facts.items():
        if isinstance(value, list):
            value = ", ".join(f"{item:.12g}" if isinstance(item, float) else item for item in value) or "none"
        if value is not None:
            print(f"{name:<11}{value}")


def complete(**options: Any) -> int:
    """Fill in the occluded parts of single corn plants."""
    result = pipelines.complete_files(**options, share=True)
    if not is_first_process():
        return 0
    if result.written:
        total = len(result.written) + len(result.failures)
        print(f"Completed {len(result.written)} of {total} plants into {options['out']}")
    return _status(result.failures)


def traits(**options: Any) -> int:
    """Measure corn plants that each have a file of their own."""
    return _report(pipelines.traits(**options))


def corn(**options: Any) -> int:
    """Find and measure every corn plant in a field scan."""
    return _report(pipelines.corn(**options))


def orchard(**options: Any) -> int:
    """Find and measure every tree in a UAV (drone) survey, and with field readings give each an LAI."""
    return _report(pipelines.orchard(**options))


def detect(**options: Any) -> int:
    """Draw boxes around tree crowns in aerial images, or around the leaves and ears of a wheat plant."""
    result = pipelines.detect(**options)
    if result.images:
        print(
            f"Found {len(result.boxes):,} boxes in {result.images} images; see {options['out'] / 'boxes.csv'}"
        )
    return _status(result.failures)


def wheat(**options: Any) -> int:
    """Measure potted wheat in photos: sizes, leaves and growth stages, with each plant in 3D."""
    return _report(pipelines.wheat(**options))


def reconstruct(**options: Any) -> int:
    """Carve plants in 3D from a turntable's photos or masks, with no calibration."""
    return _report(pipelines.reconstruct(**options))


def generate(**options: Any) -> None:
    """Make up a wheat plant in 3D from its description."""
    result = pipelines.generate(**options)
    print(
        f"Generated {result.traits['description'][0]}.\nOpen {result.report}; the image and cloud are beside it."
    )


def evaluate(as_json: bool, **options: Any) -> None:
    """Score a model on plants, trees or photos with ground truth."""
    from plant3d.report.scores import format_scores

    scores = pipelines.evaluate(**options)
    if is_first_process():
        print(scores.to_json(orient="index") if as_json else format_scores(scores))


def bundle(**options: Any) -> None:
    """Turn a run into a small checkpoint to share or to ship."""
    path = pipelines.bundle(**options)
    print(f"Wrote {path}: {path.stat().st_size / 1e6:.1f} MB")


def experiment(**options: Any) -> int:
    """Train the rows of a results table, and write it beside the paper's figures."""
    result = pipelines.experiment(**options)
    print(f"\n{result.page.read_text(encoding='utf-8')}\nThe table and its plots are in {result.page.parent}")
    return _status(result.failures)


def sweep(**options: Any) -> int:
    """Run a W&B sweep file's grid or random search here, with no account."""
    result = pipelines.sweep(**options)
    print(f"\n{result.page.read_text(encoding='utf-8')}\nThe table and its plot are in {result.page.parent}")
    if result.best:
        print(f"Best checkpoint: {result.best}")
    return _status(result.failures)


def simulate(**options: Any) -> None:
    """Write simulated plants in the layout that training reads, or a whole plot as a user would bring it."""
    print(f"Wrote simulated {options['crop']} data to {pipelines.simulate(**options)}")


def _report(results: "Results") -> int:
    if results.report:
        print("\n".join([*results.summary, f"Open {results.report}; the tables are beside it."]))
    return _status(results.failures)


def _status(failures: list[str]) -> int:
    for failure in failures:
        print(f"error: {failure}", file=sys.stderr)
    return 2 if failures else 0
