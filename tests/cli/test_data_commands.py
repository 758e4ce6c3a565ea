import numpy as np
import pandas as pd
import pytest
from rig import assert_refused
from rig import thinsense as command

import thinsense

MADRID = ["--timezone", "Europe/Madrid"]
EXPORT = """Red de calidad del aire;;;;

Fecha;Hora;Estación;NO₂ (µg/m³);Temp (°F)
13/03/2024;08:00;Río;12,5;50
13/03/2024;09:00;Río;-70;59
13/03/2024;10:00;Río;;68
13/03/2024;11:00;Río;14;68
13/03/2024;12:00;Río;15;68
"""


@pytest.fixture
def export(tmp_path):
    (tmp_path / "export.csv").write_text(EXPORT, "utf-8-sig", newline="\r\n")
    return tmp_path / "export.csv"


def test_inspect_shows_what_was_understood_the_gaps_and_what_was_dropped(export):
    shown = " ".join(command("data", "inspect", export, *MADRID).stdout.split())
    assert "Stations: 1 (Río)" in shown and "no2 µg/m³ 1h 1 3 40.0% 12.5 15" in shown
    assert "Río no2 2024-03-13 09:00 2024-03-13 11:00 2" in shown
    assert "impossible value 1" in shown and "converted from °F to °C" in shown


def test_convert_writes_the_standard_table(export, tmp_path):
    assert (
        "8 readings"
        in command("data", "convert", export, "-o", tmp_path / "out.csv", *MADRID).stdout
    )
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines()[:3] == [
        "time,station,quantity,value",
        "2024-03-13T08:00:00+01:00,Río,no2,12.5",
        "2024-03-13T08:00:00+01:00,Río,temperature,10",
    ]


def test_a_flag_that_is_given_twice_keeps_the_rows_of_both(tmp_path):
    rows = (f"2024-03-13T0{n}:00Z,a,{10 + n},{mark}\n" for n, mark in enumerate("VTXV"))
    (tmp_path / "in.csv").write_text("time,station,no2,check\n" + "".join(rows))
    flags = "--flag", "check=V", "--flag", "check=T"
    command("data", "convert", "in.csv", *flags, "-o", "out.csv", cwd=tmp_path)
    assert pd.read_csv(tmp_path / "out.csv")["value"].tolist() == [10, 11, 13]


def test_convert_never_writes_over_its_input(export):
    assert_refused(command("data", "convert", export, "-o", export, *MADRID), "also the input")
    with pytest.raises(thinsense.InputError, match="also the input"):
        thinsense.convert(export.parent, export)
    assert export.read_text("utf-8-sig") == EXPORT


def test_reports_are_inspected_and_converted_too(tmp_path):
    (tmp_path / "calls.csv").write_text(
        "Ref,Reported at,Description\n7,2024-03-13 08:05,=Crash\n8,2024-03-14,Fog\n"
    )
    shown = " ".join(command("data", "inspect", tmp_path / "calls.csv", *MADRID).stdout.split())
    assert "Reports: 1, from 2024-03-13 08:05" in shown and "report with no time of day 1" in shown
    thinsense.convert(
        tmp_path / "calls.csv", tmp_path / "out.csv", options=thinsense.ReadOptions("Europe/Madrid")
    )
    assert thinsense.read_reports(tmp_path / "out.csv").table[
        ["time_s", "text"]
    ].values.tolist() == [[1_710_313_500, "=Crash"]]


@pytest.fixture(scope="module")
def speeds():
    times = pd.date_range("2024-03-04", periods=14 * 288, freq="5min", tz="UTC", name="time")
    return pd.DataFrame(
        np.random.default_rng(0).integers(60, 110, (len(times), 12)), times
    ).add_prefix("D")


@pytest.fixture(scope="module")
def model(speeds):
    return thinsense.train(
        speeds, "peers", options=thinsense.ReadOptions(units={"speed": "km/h"})
    ).model


def scattered(speeds):
    """Each detector has three readings an hour apart, and each at another minute."""
    row, column = np.indices((36, 12))
    return speeds[:36].where(row % 12 == column)


CUTS = {
    "one row": lambda speeds: speeds[7:8],
    "a few rows": lambda speeds: speeds.iloc[[0, 2, 6, 8, 14]],
    "scattered": scattered,
    "one detector at half the rate": lambda speeds: speeds[:200].assign(D3=speeds["D3"][:200:2]),
}


@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
def test_short_or_gappy_speeds_with_no_unit_are_filled_at_the_models_period_and_none_moves(
    model, speeds, cut
):
    given = cut(speeds)
    filled = thinsense.fill(model, given)
    assert len(filled) == 12 * len(speeds[given.index[0] : given.index[-1]])
    measured = filled[filled["source"] == "measured"].set_index(["time", "station"])["value"]
    assert measured.to_dict() == given.stack().dropna().to_dict()


def test_hourly_means_are_not_taken_for_gappy_five_minute_readings(model, speeds):
    with pytest.raises(thinsense.InputError, match="every 1h"):
        thinsense.fill(model, speeds[:288].resample("h").mean())
