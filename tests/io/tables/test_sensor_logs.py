import numpy as np
import pandas as pd
import pytest

from plant3d import InputError
from plant3d.io.datasets.descriptions import EXAMPLE, Description
from plant3d.io.tables.dates import read_times
from plant3d.io.tables.sensor_logs import SensorLog

BOOTING = Description("booting", 62, 6, temperature_c=21)
DAYS = pd.date_range("2027-03-10 06:00", "2027-03-14 18:00", freq="12h")


@pytest.mark.parametrize(
    "text",
    [
        EXAMPLE,
        "A Booting wheat plant; 0,62 m high with six expanded leaves at 69.8°F",
        "620mm,6 unfolded leaves,21C,boot",
    ],
)
def test_one_plant_in_other_words(text):
    assert Description.parse(text) == pytest.approx(BOOTING)


def test_a_description_reads_back_as_it_was():
    for description in (BOOTING, Description("seedling", 4.5, 0, 1, 0, 9, -2, 55), Description(ears=1)):
        assert Description.parse(description.text()) == description
    assert Description.parse("tillering wheat, 5 leaves")[2:4] == (4, 1)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a red tractor", "'red' is not"),
        ("wheat", "says nothing"),
        ("62", "'62' is not"),
        ("9 m tall", "from 0.5"),
        ("ripe seedling", "twice"),
    ],
)
def test_what_is_not_understood_is_refused_with_an_example(text, reason):
    with pytest.raises(InputError, match=f"{reason}.*{EXAMPLE}"):
        Description.parse(text)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S+02:00",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d %b %Y %H:%M",
        "%y-%m-%d %H:%M",
        "%d-%b-%y %H:%M",
    ],
)
def test_dates_however_they_are_spelled(spelling, tmp_path):
    assert list(read_times([day.strftime(spelling) for day in DAYS], tmp_path)) == list(DAYS)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["01/03/2027", "02/03/2027"], "day-first or month-first"),
        (["13/03/2027", "03/14/2027"], "mixes"),
        (["27-03-01"], "day-first or year-first"),
        (["46447"], "not a date"),
        (["14:30"], "not a date"),
    ],
)
def test_doubtful_dates_get_a_message(cells, reason, tmp_path):
    with pytest.raises(InputError, match=reason):
        read_times(cells, tmp_path)


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("time,temperature_c,soil_humidity", "{:%Y-%m-%d %H:%M},20.0,40"),
        ("Logger 7\n\nDate;Time;Temp [°C];Soil moisture (%)", "{0:%d.%m.%Y};{0:%H:%M};20,0;40\n;;;"),
        (
            "Timestamp\tTemperature (°F)\tSoil humidity",
            "{0:%m/%d/%Y %H:%M}\t68\t0.4\n{0:%m/%d/%Y %H}:30\t-999\tNaN",
        ),
    ],
)
def test_a_log_gives_degree_days_however_it_is_saved(tmp_path, header, line):
    (tmp_path / "log.csv").write_text("\n".join([header, *map(line.format, DAYS[::-1])]), "utf-8")
    log = SensorLog.read(tmp_path / "log.csv")
    assert list(log.between(DAYS[0], DAYS[6]).values()) == pytest.approx([60, 20, 40])
    assert np.isnan(log.between(DAYS[0] - pd.Timedelta(days=3), DAYS[6])["degree_days"])


def test_frost_adds_nothing_and_a_burst_of_readings_counts_for_its_time_only():
    times = pd.to_datetime(
        [
            "2027-03-01 00:00",
            "2027-03-02 00:00",
            *(f"2027-03-02 00:0{m}" for m in range(1, 9)),
            "2027-03-03 00:00",
        ]
    )
    log = SensorLog(pd.Series([-5.0, -5.0, *[10.0] * 9], times), pd.Series(dtype=float))
    assert log.between(times[0], times[-1])["degree_days"] == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        *((f"time,{name}", "41") for name in ("Temperature (degF)", "temp_F", "TempF", "Temp ºF", "T [℉]")),
        *(
            (f"time,{name}", "41")
            for name in ("temperature_fahrenheit", "Air temp (deg. F)", "Temp (*F)", "temp_deg_f")
        ),
        ('"Plot Title: bench"\n"Date Time, GMT-05:00","Temp, °F (LGR S/N: 1)"', "41"),
        ("Date-Time (EST),Ch: 1 - Temperature (°C)", "5"),
        ("TIMESTAMP,AirT_Avg\nTS,Deg F", "41"),
        ("time,temperature", "41 °F"),
        ("time,temperature,unit", "41,F"),
        ("time,temperature (K)", "278.15"),
        ("date,tmin,tmax", "2,8"),
        ("date,Max Temp (°F),Min Temp (°F)", "50,32"),
        ("time,Soil temperature,Temperature,Humidity", "12,5,60"),
    ],
)
def test_five_degrees_under_any_loggers_headings(tmp_path, header, cells):
    lines = [header, *(f"{day:%Y-%m-%d},{cells}" for day in DAYS[::2])]
    (tmp_path / "log.csv").write_text("\n".join(lines), "utf-8")
    found = SensorLog.read(tmp_path / "log.csv").between(DAYS[0], DAYS[6])
    assert list(found.values()) == pytest.approx([15, 5, np.nan], nan_ok=True)
