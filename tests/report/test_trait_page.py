import numpy as np
import pandas as pd
import pytest
import shapely
from selenium.webdriver import Keys
from selenium.webdriver.common.actions import interaction
from selenium.webdriver.common.actions.action_builder import ActionBuilder

from plant3d.geometry.plant.traits import LEAF_TRAITS, PLANT_TRAITS
from plant3d.pipelines.corn_scans.tables import Measured, corn_comparisons, trait_tables, write_results
from plant3d.report.maps import MISSING, Surroundings
from plant3d.report.previews import preview

NAMES = ["</script><img src=x onerror=alert(1)>", "{{script}} <!--", "plain"]
PICTURE = 'byId("view").toDataURL()'


def write(folder, names, cloud, reference=None):
    organ, places = cloud.attributes["organ"], np.column_stack(np.divmod(np.arange(len(names)), 40)) * 0.5
    lines = {leaf: cloud.xyz[organ == leaf][:21] for leaf in range(1, 4)}
    view = preview(cloud.xyz, organ, cloud.xyz[:, 0] > 0.1, lines, 0.0)
    leaves = [dict.fromkeys(LEAF_TRAITS, 1.027) | {"leaf": number} for number in range(1, organ.max() + 1)]
    fixed = dict.fromkeys(["x", "y", *PLANT_TRAITS], np.e) | {
        "stem_diameter_m": np.nan,
        "leaf_count": len(leaves),
    }
    plants = [
        Measured(
            fixed | {"height_m": 470 - n, "leaf_area_m2": 1 + n},
            leaves,
            view._replace(middle=view.middle + np.append(places[n], 0)),
            ("mostly_hidden",) * (n == 2),
        )
        for n in range(len(names))
    ]
    around = Surroundings(np.array([shapely.box(-1, -1, 1, 2)]), ["A · B73"])
    around.mark(MISSING, np.array([[0, 1.5]]), ["gone"])
    results = trait_tables(pd.DataFrame({"plant": names, "area_m2 ": "rye", "irrigated": False}), plants)
    write_results(results, plants, [folder], 1, corn_comparisons(reference, None), folder, (places, around))
    return folder / "report.html"


@pytest.fixture(scope="module")
def page(tmp_path_factory, maize):
    folder = tmp_path_factory.mktemp("page")
    pd.DataFrame({"plant": NAMES, "height_m": [471, 460, 465]}).to_csv(folder / "hand.csv", index=False)
    return write(folder, NAMES, maize(), folder / "hand.csv")


def test_flagged_rows_come_first_and_what_users_wrote_stays_as_it_is(reader, page):
    reader.open(page)
    assert reader.texts("#rows tbody td:first-child") == [NAMES[2], *NAMES[:2]]
    assert reader.texts("#rows tbody tr:first-child td")[1:3] == ["rye", "no"]
    assert reader.texts("#pages tbody tr:first-child td")[1] == "1.027"
    assert reader.js("document.images.length") == 2 and "mostly_hidden" in reader.find("#chosen").text
    reader.find("#filter").send_keys("height_m > 468.5")
    assert reader.texts("#rows tbody td:first-child") == NAMES[:2]


def test_table_map_chart_and_plant_show_one_choice(reader, page):
    reader.open(page)
    reader.click_at("#map", *reader.js("map.where(1)"))
    assert reader.texts("#rows tr[aria-selected=true] td")[0] == reader.find("#chosen").text == NAMES[1]
    before = reader.js(PICTURE)
    reader.find("#pages tbody tr:nth-child(2) td").click()
    assert reader.find("#chosen").text.endswith("leaf 2") and reader.js(PICTURE) != before
    reader.find("#view").send_keys("0")
    reader.click_at(
        "#view",
        *reader.js("viewer.view.seen.filter((s) => s[3].organ === 5).sort((a, b) => a[0] - b[0])[9]")[:2],
    )
    leaf = reader.js("state.leaf")
    assert leaf not in (None, 2) and reader.texts("#pages tr[aria-selected=true] td")[0] == str(leaf)
    reader.button("Agreement")
    dot = reader.find(".chart .point")
    reader.click_at(".chart .point", dot.rect["width"] / 2, dot.rect["height"] / 2)
    assert reader.find("#chosen").text == NAMES[0]


def test_everything_can_be_chosen_and_moved_by_keys(reader, page):
    reader.open(page)
    reader.find("#rows .scroll").send_keys(Keys.DOWN)
    reader.find("#map").send_keys(Keys.UP)
    reader.find("#pages .scroll").send_keys(Keys.END)
    assert reader.js("[state.row, state.leaf > 3]") == [1, True]
    pictures = [reader.js(PICTURE)]
    for keys in (Keys.LEFT, Keys.SHIFT + Keys.LEFT, "+", "0"):
        reader.find("#view").send_keys(keys)
        pictures.append(reader.js(PICTURE))
    assert len(set(pictures)) == 4 and pictures[-1] == pictures[0]
    reader.find("#show-neighbours").send_keys(" ")
    assert reader.js(PICTURE) != pictures[0]


def test_two_fingers_zoom(reader, page):
    reader.open(page)
    gesture, box = ActionBuilder(reader.driver), reader.find("#view").rect
    for side in (-1, 1):
        finger = gesture.add_pointer_input(interaction.POINTER_TOUCH, f"finger {side}")
        for step, apart in enumerate((20, 50, 80)):
            finger.create_pointer_move(50, box["x"] + box["width"] // 2 + side * apart, box["y"] + 60)
            if not step:
                finger.create_pointer_down(button=0)
        finger.create_pointer_up(0)
    gesture.perform()
    assert reader.js("viewer.lens.zoom") > 2


@pytest.mark.parametrize("size", [(1024, 768), (768, 1024)])
def test_no_figure_is_cut_and_all_panels_are_in_sight(reader, page, size):
    reader.open(page, size)
    seen, cut = [], "[...document.querySelectorAll('#rows td:not(:first-child)')].some((cell) => "
    cut += "cell.scrollWidth > cell.clientWidth"
    cut += " || cell.getBoundingClientRect().right > byId('rows').getBoundingClientRect().right)"
    for _ in range(14):
        assert not reader.js(cut)
        seen += reader.texts("#rows tbody td")
        reader.find("#rows .scroll").send_keys(Keys.RIGHT)
    assert {"470.000", "mostly_hidden"} <= set(seen)
    assert reader.js(
        "[...document.querySelectorAll('section')].every((s) => s.getBoundingClientRect().bottom <= innerHeight)"
    )


def test_two_thousand_plants_fit_in_20_mb_with_nothing_to_fetch(tmp_path, maize):
    text = write(tmp_path, range(2000), maize()).read_text("utf-8")
    assert len(text.encode()) < 20e6 and "default-src 'none'" in text and "2000 simulated plants" in text
