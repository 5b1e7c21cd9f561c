"""Score tables for a terminal."""

import pandas as pd

HEADINGS = {
    "scans": "scans",
    "cd": "CD x1e4",
    "input_cd": "(input)",
    "f_score": "F@1%",
    "input_f_score": "(input)",
    "gap_recall": "gap recall",
    "added_precision": "added precision",
}


def format_scores(scores: pd.DataFrame) -> str:
    """Completion scores by group, each beside the uncompleted input's, whose gap recall is 0 by definition."""
    table = (
        scores[list(HEADINGS)]
        .rename_axis(None)
        .to_string(header=list(HEADINGS.values()), float_format="{:.3f}".format, na_rep="-")
    )
    return f"Scores on {scores.loc['all', 'data']} plants; (input) is the scan without completion.\n{table}"
