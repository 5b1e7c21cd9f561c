"""Colours that mean the same in every figure."""

MEASURED, ADDED, TRUTH, RAW = "#1b6b45", "#f08a24", "#6b7280", "#3b6fb6"
LEAVES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6bb1", "#b8b000", "#7f3b08")
