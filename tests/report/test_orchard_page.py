import numpy as np
import pandas as pd
import shapely

from plant3d.report.maps import map_panel
from plant3d.report.pages import write_report

COUNT = 10_000


def test_all_of_a_large_orchard_is_sorted_and_its_map_moves(tmp_path, reader):
    places = np.column_stack(np.divmod(np.arange(COUNT), 100)) * 4.0
    trees = pd.DataFrame(
        {"tree": np.arange(1, COUNT + 1), "lai": np.abs(np.arange(COUNT) - 7776) / 1e3, "flags": ""}
    )
    panel = map_panel(places, ["lai"], outlines=shapely.buffer(shapely.points(places), 1.5, quad_segs=3))
    write_report(tmp_path / "report.html", "Orchard", ["A note"], trees, ["tree"], [], **panel)
    reader.open(tmp_path / "report.html")
    reader.button("LAI")
    reader.find("#rows tbody tr td").click()
    assert reader.texts("#rows tr[aria-selected=true] td")[:2] == ["7777", "0.00"]

    start = reader.js("map.where(0)")
    reader.actions().drag_and_drop_by_offset(reader.find("#map"), 60, 0).perform()
    assert reader.js("map.where(0)")[0] - start[0] == 60 and reader.js("state.row") == 7776
    reader.find("#map").send_keys("+++")
    reader.click_at("#map", *reader.js("map.where(5050)"))
    assert reader.texts("#rows tr[aria-selected=true] td")[0] == "5051"
