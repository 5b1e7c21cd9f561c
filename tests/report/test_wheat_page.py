import numpy as np
import pandas as pd

from plant3d.io.images import Photo
from plant3d.report.wheat_page import shown, write_wheat_page

NAME = "</script><img src=x onerror=alert(1)>"
READER = """
const seen = { curves: document.querySelectorAll("polyline").length, images: document.images.length };
const picture = byId("view").toDataURL();
document.querySelectorAll("circle")[0].dispatchEvent(new MouseEvent("click"));
seen.chosen = byId("photo-title").textContent;
seen.redrawn = byId("view").toDataURL() !== picture;
"""


def test_growth_curves_lead_to_each_photo_and_names_stay_text(tmp_path, maize, browse):
    photos = pd.DataFrame(
        {"image": [NAME, *"abc"], "plant": ["one", "one", NAME, NAME], "leaf_count": [1, 3, 2, 4]}
    )
    photos = photos.assign(
        time=pd.date_range("2027-03-01", periods=4), days_after_sowing=np.nan, height_m=np.nan
    )
    image, clouds = Photo(np.zeros((30, 20, 3), np.uint8)), [maize(), None, None, maize(0.2)]
    pictures = [shown(image, np.array([[2, 2, 9, 9]]), np.array([1]), cloud, 4) for cloud in clouds]
    write_wheat_page(tmp_path / "report.html", NAME, [NAME], photos, photos[["plant", "time"]], pictures)
    assert browse(tmp_path / "report.html", READER) == {
        "curves": 2,
        "images": 1,
        "chosen": NAME,
        "redrawn": True,
    }
