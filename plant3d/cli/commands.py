"""What each command prints. A function's docstring is its help."""

import json
import sys
from typing import Any

from plant3d import pipelines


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
    result = pipelines.complete_files(**options)
    for failure in result.failures:
        print(f"error: {failure}", file=sys.stderr)
    if result.written:
        total = len(result.written) + len(result.failures)
        print(f"Completed {len(result.written)} of {total} plants into {options['out']}")
    return 2 if result.failures else 0


def evaluate(as_json: bool, **options: Any) -> None:
    """Score a model on plants whose complete shape is known."""
    from plant3d.report.scores import format_scores

    scores = pipelines.evaluate(**options)
    print(scores.to_json(orient="index") if as_json else format_scores(scores))


def simulate(**options: Any) -> None:
    """Write simulated plants in the layout that training reads."""
    print(f"Wrote {options['plants']} simulated plants to {pipelines.simulate(**options)}")
