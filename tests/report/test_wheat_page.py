import numpy as np
import pandas as pd

from plant3d.io.images import Photo
from plant3d.report.pages import table_tab
from plant3d.report.wheat_page import shown, write_wheat_page

NAME = "<b>bold</b><img src=x onerror=alert(1)>"


def test_curves_and_stages_lead_to_their_own_photos_and_names_stay_text(tmp_path, maize, reader):
    photos = pd.DataFrame(
        {"image": [*"abcd"], "plant": ["one", "one", NAME, NAME], "leaf_count": [1, 3, 2, 4]}
    )
    photos = photos.assign(time=pd.to_datetime(["2027-03-01", "2027-03-09"] * 2), height_m=np.nan)
    clouds = [maize(), None, None, maize(0.2)]
    pictures = [
        shown(Photo(np.full((30, 20, 3), 60 * n, np.uint8)), None, cloud, 4) for n, cloud in enumerate(clouds)
    ]
    stages = table_tab("Stages", pd.DataFrame({"plant": ["one"], "zadoks": [12]}), pd.Series([1]))
    write_wheat_page(tmp_path / "report.html", "Wheat", [NAME], photos, pictures, stages)
    reader.open(tmp_path / "report.html")
    assert reader.texts(".legendtext") == [NAME, "one"] and reader.js("document.images.length") == 2

    reader.click_at(".chart .trace:first-child .point:last-child", 3, 3)
    assert reader.find("#photo").get_attribute("src") == pictures[3].picture
    reader.button("Stages")
    reader.find("#pages tbody tr td").click()
    reader.find("#enlarge").click()
    large = reader.find("#large-photo")
    assert large.get_attribute("src") == pictures[1].picture and large.rect["height"] > 400
