"""Score tables for a terminal."""

import pandas as pd

HEADINGS = {
    "scans": "scans",
    "cd": "CD x1e4",
    "input_cd": "(input)",
    "cd_l1": "CD-L1 x1e3",
    "f_score": "F@1%",
    "input_f_score": "(input)",
    "gap_recall": "gap recall",
    "added_precision": "added precision",
    "leaf_f1": "leaf F1",
    "count_error": "leaf count error",
    "iou_error": "1 - mean IoU",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "map50": "mAP@0.5",
    "map": "mAP@0.5:0.95",
    "mean_shape_cd": "(mean shape)",
    "view_cd": "CD without depth",
    "r_precision": "R-precision",
    "inception_score": "IS",
    "follows_text": "follows text",
    "mae": "MAE",
    "mse": "MSE",
    "r2": "R²",
    "constant_mae": "MAE of a constant",
}


def format_scores(scores: pd.DataFrame) -> str:
    """A task's scores by group."""
    headings = {name: heading for name, heading in HEADINGS.items() if name in scores}
    table = (
        scores[list(headings)]
        .rename_axis(None)
        .to_string(header=list(headings.values()), float_format="{:.3f}".format, na_rep="-")
    )
    key = "; (input) is the scan without completion" if "input_cd" in scores else ""
    return f"Scores on {scores.loc['all', 'data']} plants{key}.\n{table}"
