import numpy as np
import pandas as pd
import pytest
from scipy import stats

from plant3d import InputError
from plant3d.pipelines.trials.agreement import Reference, agreement_table
from plant3d.pipelines.trials.groups import group_column, group_table

PLANTS = pd.DataFrame(
    {
        "plant": range(1, 8),
        "plot": [*"aaabbcd"],
        "genotype": [*"AAAAAAB"],
        "height_m": [1, 2, 99, 3, 5, 6, 7.0],
        "flags": ["", "", "mostly_hidden", "", "", "", ""],
    }
)


def test_the_plot_is_the_unit_and_flagged_plants_are_counted_apart():
    plots = pd.DataFrame({"plot": [*"abcd"], "genotype": [*"AAAB"], "lai": [1, 2, 3, 4.0], "flags": ""})
    first, second = group_table(PLANTS, "genotype", "plant", ["height_m", "lai"], plots).to_dict("records")
    interval = stats.ttest_1samp([1.5, 4, 6], 0).confidence_interval()
    assert [first["height_m_low"], first["height_m_high"]] == pytest.approx(list(interval))
    assert [first[name] for name in ("unit", "n", "rows", "flagged", "lai")] == ["plot", 3, 5, 1, 2]
    assert np.isnan(second["height_m_low"]) and second["flags"] == "unreplicated"
    with pytest.raises(InputError, match="It has plot, genotype"):
        group_column("variety", ["plot", "genotype"], "--layout")


def reference(tmp_path, text):
    (tmp_path / "hand.csv").write_text(text)
    return Reference.read(tmp_path / "hand.csv", "plant", ["height_m"], ["length_m"])


def test_agreement_has_the_textbooks_figures_however_the_table_is_saved(tmp_path):
    text = "Ruler, June\n\nPlant ID;Height_m;Note\n001;1,0;x\n001;2,0;\n2;2;\n4;4;\n5;NA;\n;;\n"
    row = agreement_table(reference(tmp_path, text).pairs(PLANTS)).iloc[0]
    ours, theirs = np.array([1, 2, 3]), np.array([1.5, 2, 4])
    assert [row["n"], row["bias"], row["rmse"]] == pytest.approx([3, -0.5, (1.25 / 3) ** 0.5])
    assert row["r2"] == pytest.approx(stats.pearsonr(ours, theirs)[0] ** 2)
    unrelated = np.mean((ours[:, None] - theirs) ** 2)
    assert row["concordance"] == pytest.approx(1 - np.mean((ours - theirs) ** 2) / unrelated)


def test_a_figure_is_of_its_own_date(tmp_path):
    series = PLANTS[:2].assign(plant=1, date=["2027-06-01", "2027-06-15"])
    dated, undated = (reference(tmp_path, f"plant,date,height_m\n1,{date},5") for date in ("15.06.2027", ""))
    assert list(dated.pairs(series)["value"]) == [2] and undated.pairs(series).empty


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("plant,height\n1,2", "Use any of height_m"),
        ("plant,height_m (cm)\n1,20", "in metres"),
        ("plant,length_m\n1,2", "column called leaf"),
        ("plant,height_m\n1,tall", "tall"),
    ],
)
def test_a_useless_reference_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        reference(tmp_path, text)
