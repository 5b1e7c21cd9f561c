import re

import numpy as np
import pandas as pd

from plant3d.geometry.plant.traits import LEAF_TRAITS, PLANT_TRAITS
from plant3d.pipelines.corn_scans.tables import Measured, trait_tables, write_results
from plant3d.report.trait_page import preview

NAMES = ["</script><img src=x onerror=alert(1)>", "{{script}} <!--", "plain"]
READER = """
const pixels = () => byId("view").toDataURL();
const has = (r, g, b) => byId("view").getContext("2d").getImageData(0, 0, 960, 720).data.some(
  (value, i, all) => i % 4 === 0 && value === r && all[i + 1] === g && all[i + 2] === b);
const firsts = () => [...document.querySelectorAll("#plants tbody td:first-child")].map((cell) => cell.textContent);
const fills = () => [...document.querySelectorAll("circle")].map((dot) => dot.getAttribute("fill"));
const seen = { names: firsts(), images: document.images.length, colours: [has(27, 107, 69), has(240, 138, 36)] };
const [picture, colours] = [pixels(), fills()];
byId("view").dispatchEvent(new PointerEvent("pointermove", { buttons: 1, movementX: 90 }));
seen.turned = pixels() !== picture;
byId("show-added").click();
seen.hidden = !has(240, 138, 36);
byId("trait").value = "height_m";
byId("trait").dispatchEvent(new Event("change"));
seen.recoloured = String(fills()) === String(colours.reverse());
document.querySelectorAll("#plants th")[1].click();
seen.sorted = firsts();
document.querySelector("#plants tbody tr").click();
seen.chosen = byId("plant-title").textContent;
"""


def write(folder, names, cloud):
    view = preview(cloud.xyz, cloud.attributes["organ"], cloud.xyz[:, 0] > 0.1)
    leaves = [dict.fromkeys(LEAF_TRAITS, np.pi) | {"leaf": number} for number in range(1, 15)]
    fixed = dict.fromkeys(["x", "y", *PLANT_TRAITS], np.e) | {"stem_diameter_m": np.nan}
    plants = [
        Measured(fixed | {"height_m": 10 - n, "leaf_area_m2": 1 + n}, leaves, view, ())
        for n in range(len(names))
    ]
    write_results(trait_tables(pd.DataFrame({"plant": names}), plants, None), plants, [folder], 1, folder)
    return folder / "report.html"


def test_the_page_works_in_a_browser_and_names_stay_text(tmp_path, maize, browse):
    assert browse(write(tmp_path, NAMES, maize()), READER) == {
        "names": NAMES,
        "images": 0,
        "colours": [True, True],
        "turned": True,
        "hidden": True,
        "recoloured": True,
        "sorted": NAMES[::-1],
        "chosen": "Plant plain",
    }


def test_a_thousand_plants_fit_in_20_mb_with_nothing_to_fetch(tmp_path, maize):
    text = write(tmp_path, range(1000), maize()).read_text("utf-8")
    assert len(text.encode()) < 20e6 and not re.search(r"https?:|src=\"|href=", text)
    assert "1000 simulated plants" in text
