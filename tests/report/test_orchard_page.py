import numpy as np
import pandas as pd
import shapely

from plant3d.report.orchard_page import write_orchard_page

NAME = "</script><img src=x onerror=alert(1)>"
READER = """
const fill = () => document.querySelector("polygon").getAttribute("fill");
const seen = { crowns: crowns.length, images: document.images.length };
seen.dots = byId("validation").querySelectorAll("circle").length;
const before = fill();
byId("trait").value = "height_m";
byId("trait").dispatchEvent(new Event("change"));
seen.recoloured = fill() !== before;
crowns.at(-1).dispatchEvent(new MouseEvent("click"));
seen.chosen = document.querySelector("tr.chosen td").textContent;
map.dispatchEvent(new WheelEvent("wheel", { deltaY: -400, clientX: 200, clientY: 300 }));
seen.zoomed = map.viewBox.baseVal.width < data.size[0] / 2;
"""


def test_the_map_of_a_large_orchard_works_in_a_browser_and_names_stay_text(tmp_path, browse):
    count = 1200
    trees = pd.DataFrame(
        {"tree": [*range(1, count), NAME], "lai": np.linspace(1, 3, count), "height_m": -np.arange(count)}
    )
    write_orchard_page(
        tmp_path / "report.html",
        title=NAME,
        notes=[NAME],
        tables={
            "trees": trees,
            "validation": trees[-7:].assign(reading=2.5),
            "matches": trees[-7:],
            "plots": None,
        },
        traits=["lai", "height_m"],
        outlines=shapely.buffer(shapely.points(np.column_stack(np.divmod(np.arange(count), 30))), 0.4),
        size=np.array([40, 30]),
        picture=np.zeros((30, 40, 3), np.uint8),
    )
    seen = browse(tmp_path / "report.html", READER)
    assert seen == {
        "crowns": count,
        "images": 0,
        "dots": 7,
        "recoloured": True,
        "chosen": NAME,
        "zoomed": True,
    }
