"""The results that several commands write."""

PLANTS, LEAVES, PLOTS, MISSING, REPORT = "plants.csv", "leaves.csv", "plots.csv", "missing.csv", "report.html"
