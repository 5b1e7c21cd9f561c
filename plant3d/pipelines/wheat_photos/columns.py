"""The columns of the tables of photos."""

COUNTS = ["unfolded_leaves", "folded_leaves", "ears"]
SIZES = ["height_m", "width_m", "projected_area_m2", "hull_area_m2"]
PHOTO_COLUMNS = [
    "time",
    "days_after_sowing",
    "degree_days",
    "height_m",
    "leaf_count",
    *COUNTS,
    "zadoks",
    "description",
    *SIZES[1:],
    "greenness",
    "cloud",
    "flags",
]
STAGE_COLUMNS = ["plant", "zadoks", "stage", "not_before", "not_after", "days_after_sowing", "degree_days"]
MEASURED = {
    *PHOTO_COLUMNS,
    *STAGE_COLUMNS,
    "views",
    "volume_m3",
    "temperature_c",
    "humidity_pct",
    "day",
    "visit",
}
