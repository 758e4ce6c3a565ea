"""Users' own tables, as people and spreadsheets save them."""

import gzip
import io

import h5py
import numpy as np
import pandas as pd
import pytest

from thinsense.base.errors import InputError
from thinsense.city.readers import ReadOptions, read

MADRID = ReadOptions(timezone="Europe/Madrid")
CLEAN = "time,station,no2,temperature\n2023-03-13 08:00,a,41.5,-2\n2023-03-13 09:00,a,1200,3.25\n"
EXPECTED = [
    ("2023-03-13T08:00+01:00", "a", "no2", 41.5),
    ("2023-03-13T08:00+01:00", "a", "temperature", -2),
    ("2023-03-13T09:00+01:00", "a", "no2", 1200),
    ("2023-03-13T09:00+01:00", "a", "temperature", 3.25),
]


def with_times(header, first, second):
    return f"{header},station,no2,temperature\n{first},a,41.5,-2\n{second},a,1200,3.25\n"


FORMS = {
    "clean": CLEAN,
    "semicolons": "Time;Site;NO₂ (µg/m³);Temp\r\n13.03.2023 08:00;a;41,5;−2\r\n"
    "13.03.2023 09:00;a;1.200;3,25",
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Air report\nExported:,2024-01-20\n\n"
    + CLEAN.replace("-2\n", "-2\n,,,\n\n")
    + "Total,,1241.5,\n",
    "units row": CLEAN.replace("temperature\n", "temperature\n,,µg/m³,°C\n"),
    "units in cells": CLEAN.replace("-2\n", "-2 °C\n").replace("3.25", "37.85 °F"),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "row numbers": ",No,id,time,station,no2,temperature\n0,1,71,2023-03-13 08:00,a,41.5,-2\n"
    "1,2,94,2023-03-13 09:00,a,1200,3.25\n",
    "long": "value,parameter,sensor_id,timestamp,unit\n41.5,NO2,a,2023-03-13T07:00Z,ug/m3\n"
    "1.2,NO2,a,2023-03-13T08:00Z,mg/m3\n-2,Temp,a,2023-03-13T07:00Z,C\n3.25,temp,a,2023-03-13T08:00Z,C\n"
    "",
    "date and time": with_times("date,time", "3/13/2023,8:00 AM", "3/13/2023,9:00 AM"),
    "dotted time": with_times("Date,Time", "13/03/2023,08.00.00", "13/03/2023,09.00.00"),
    "date and hour": with_times("date,hour", "2023-03-13,8", "2023-03-13,9"),
    "year to hour": with_times("year,month,day,hour", "2023,3,13,8", "2023,3,13,9"),
    "month names": with_times("time", "13 Mar 2023 08:00", '"March 13, 2023 09:00"'),
    "compact": with_times("time", "202303130800", "20230313T090000"),
    "unix": with_times("ts", "1678690800000", "1678694400000"),
    "serial": with_times("time", "44998.3333333", "44998.375"),
    "utc in header": with_times("Time (UTC)", "2023-03-13 07:00", "2023-03-13 08:00"),
    "named zones": with_times("time", "2023-03-13 08:00 GMT+1", "2023-03-13 01:00 PDT"),
    "hour 24": with_times("time", "2023-03-12 24:00-07:00", "2023-03-12 24:00-08:00"),
    "constant time": with_times(
        "exported,measured", *(f"2024-01-01 10:00,2023-03-13 0{h}:00" for h in "89")
    ),
    "end time": with_times(
        "end,start", *(f"2023-03-13 {h + 1}:00,2023-03-13 {h}:00" for h in (8, 9))
    ),
    "two pairs": with_times(
        "date,time,date_sent,time_sent",
        *(f"2023-03-13,{h}:00,2023-03-13,{h + 9}:00" for h in (8, 9)),
    ),
    "T with commas": "time;station;no2;T\n2023-03-13 08:00;a;41,5;-2,0\n"
    "2023-03-13 09:00;a;1200;3,25\n",
    "remarks": CLEAN.replace("no2,temperature", "NO2(GT),T"),
    "mistyped id": CLEAN.replace("09:00,a", "09:00, a ") + "2023-03-13 10:00,A,,\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_equals_the_clean_one(load, rows, form):
    assert rows(load(FORMS[form])) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(save, rows, encoding):
    path = save("time,station,Temp (°F)\n2023-03-13 08:00,Peñón,50\n", encoding=encoding)
    assert rows(read(path, MADRID)) == [("2023-03-13T08:00+01:00", "Peñón", "temperature", 10)]


def test_every_container_gives_the_same(tmp_path, rows):
    frame = pd.read_csv(io.StringIO(CLEAN), parse_dates=["time"])
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", startrow=2)
    frame.to_csv(tmp_path / "a.zip")
    (tmp_path / "a.CSV.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for data in (frame, frame.set_index("time"), *tmp_path.iterdir()):
        assert rows(read(data, MADRID)) == EXPECTED, data


def test_hdf5_speeds_of_known_detectors_need_no_options(tmp_path, rows):
    with h5py.File(tmp_path / "la.h5", "w") as file:
        file["df/axis0"] = np.array([b"773869", b"767541"])
        file["df/axis1"] = pd.date_range("2012-03-01", periods=2, freq="5min", unit="ns").asi8
        file["df/block0_values"] = [[60.0, 0.0], [61.0, 62.0]]
    recording = read(tmp_path / "la.h5")
    assert rows(recording) == [
        ("2012-03-01T00:00-08:00", "773869", "speed", 60),
        ("2012-03-01T00:05-08:00", "767541", "speed", 62),
        ("2012-03-01T00:05-08:00", "773869", "speed", 61),
    ]
    assert recording.dropped == {"zero speed, which means no reading": 1}


def test_a_column_for_each_detector(load):
    text = "time,Main St,Ring 2\n2023-03-13 08:00,50,60\n2023-03-13 08:05,51,61\n"
    channels = load(text, units={"speed": "km/h"}).layout.channels
    assert channels.iloc[:, :3].values.tolist() == [
        ["Main St", "speed", "km/h"],
        ["Ring 2", "speed", "km/h"],
    ]
    assert set(load(text, "pm10_2023.csv").layout.channels["quantity"]) == {"pm10"}


def test_other_numbers_keep_their_name_and_places_are_not_readings(load):
    layout = load("""
        time,device_id,lat,lon,PM2.5,Avg Speed (km/h),CO2 (ppm),status,batch_no
        2023-03-13 08:00,007,40.4,-3.7,9,31,420,ok,5
        2023-03-13 09:00,007,40.4,-3.7,8,32,430,ok,9
        """).layout
    assert set(zip(layout.channels["quantity"], layout.channels["unit"], strict=True)) == {
        ("pm25", "µg/m³"),
        ("speed", "km/h"),
        ("CO2", "ppm"),
    }
    assert layout.stations[["station", "latitude", "longitude"]].values.tolist() == [
        ["007", 40.4, -3.7]
    ]


def test_gases_in_ppb_follow_the_european_factor(load, rows):
    ((*_, value),) = rows(load("time,NO2_ppb\n2023-03-13 08:00,100\n"))
    assert value == pytest.approx(191.25, abs=0.01)


@pytest.mark.parametrize(
    ("text", "option", "cure", "first"),
    [
        (CLEAN, "--timezone", {"timezone": "UTC"}, ("2023-03-13T08:00+00:00", 41.5)),
        (
            "date,time,no2\n01/02/2023,08:00,5\n",
            "--time-format",
            {"time_format": "%d/%m/%Y %H:%M", "timezone": "UTC"},
            ("2023-02-01T08:00+00:00", 5),
        ),
        (
            "time;no2\n2023-02-01T08:00Z;1.234\n",
            "--decimal",
            {"decimal": ","},
            ("2023-02-01T08:00+00:00", 1234),
        ),
        (
            "time,no2\n2023-02-01T08:00Z,4\n2023-02-01T08:00Z,6\n",
            "--duplicates",
            {"duplicates": "mean"},
            ("2023-02-01T08:00+00:00", 5),
        ),
        (
            "time,temp\n" + "".join(f"2023-02-01T0{n}:00Z,{50 + 7 * n}\n" for n in range(6)),
            "--unit temperature",
            {"units": {"temperature": "F"}},
            ("2023-02-01T00:00+00:00", 10),
        ),
    ],
)
def test_what_is_ambiguous_stops_and_the_named_option_cures_it(
    save, rows, text, option, cure, first
):
    with pytest.raises(InputError, match=option):
        read(save(text))
    time, *_, value = rows(read(save(text), ReadOptions(**cure)))[0]
    assert (time, value) == first


def test_the_mean_of_clashing_wind_directions_is_circular(load, rows):
    text = "time,wind_direction\n2023-02-01 08:00,350\n2023-02-01 08:00,30\n"
    assert rows(load(text, duplicates="mean"))[0][3] == 10


def test_what_is_dropped_is_counted_by_cause(load, rows):
    recording = load(
        """
        time,no2
        2023-03-26 00:00,10
        2023-03-26 00:00,10
        2023-03-26 01:00,-50
        2023-03-26 02:00,11
        2023-03-26 03:00,#DIV/0!
        2023-03-26 04:00,777
        2023-03-26 05:00,12
        2023-03-26 06:00,N/A
        2023-03-26 07:00,13
        2099-03-26 08:00,14
        """,
        missing=("777",),
    )
    assert [row[3] for row in rows(recording)] == [10, 12, 13]
    causes = (
        "repeated reading, impossible value, time that never existed, not a number, marked missing"
    )
    assert recording.dropped == dict.fromkeys([*causes.split(", "), "far from every other time"], 1)


def test_a_likely_missing_code_is_pointed_out(load):
    lines = "".join(f"2023-03-13 {h:02}:00,{999 if h == 3 else 20 + h}\n" for h in range(10))
    assert any("--missing 999" in note for note in load("time,no2\n" + lines).notes)


@pytest.mark.parametrize("order", [1, -1])
def test_the_hour_that_occurs_twice_follows_the_order_of_rows(load, order):
    lines = [
        f"2023-10-29 {clock},{n}"
        for n, clock in enumerate(["01:30", *["02:00", "02:30"] * 2, "03:00"])
    ]
    table = load("\n".join(["time,no2", *lines[::order]])).table()
    assert table["value"].tolist() == [0, 1, 2, 3, 4, 5]
    assert (table["time"].diff().dropna() == pd.Timedelta("30min")).all()


def test_which_zone_counts(save):
    zoneless, zoned = save(CLEAN), save("time,no2\n2023-03-13T08:00+05:30,1\n", "zoned.csv")
    assert read(zoneless, default_timezone="Asia/Tokyo").layout.timezone == "Asia/Tokyo"
    assert read(zoneless, MADRID, default_timezone="Asia/Tokyo").layout.timezone == "Europe/Madrid"
    assert read(zoned).table()["time"][0].isoformat() == "2023-03-13T08:00:00+05:30"
    assert read(zoned, MADRID).table()["time"][0].isoformat() == "2023-03-13T03:30:00+01:00"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "no readings"),
        ("time,no2\n", "no readings"),
        ("2023-03-13 08:00,1\n2023-03-13 09:00,2\n", "header"),
        (",a,b\ntime,no2,no2\n2023-03-13 08:00,1,2\n", "two columns named"),
        ("station,no2\na,1\n", "no column of times"),
        ("time,no2\nnoon,1\nlater,2\n", "--time-format"),
        ("time,no2\n2023-03-13 08:00,1,5\n", "3 cells in row 2"),
        ('time,no2\n2023-03-13 08:00,"1\n2023-03-13 09:00,2\n2023-03-13 10:00,3', "never closed"),
        ('"time,no2\n2023-03-13 08:00,1\n2023-03-13 09:00,2\n', "quote in row 1 that is never"),
        ('"time;no2;x\n2023-03-13 08:00;1;"a"\n2023-03-13 09:00;2;"b"\n', "quote in row 1"),
        ("time,no2 (grains/ft3)\n2023-03-13 08:00,1\n", "--unit"),
    ],
)
def test_an_unusable_file_gets_one_line(load, text, problem):
    with pytest.raises(InputError, match=problem) as caught:
        load(text)
    assert "\n" not in str(caught.value)


def test_short_names_and_a_column_of_remarks_do_not_hide_readings(load, rows):
    recording = load(
        "date,min,HR,comment\n2023-03-13,4,61,\n2023-03-14,5,70,cleaned\n2023-03-15,6,66,\n",
        value_column="min,HR",
    )
    assert rows(recording)[:2] == [
        ("2023-03-13T00:00+01:00", "site", "HR", 61),
        ("2023-03-13T00:00+01:00", "site", "min", 4),
    ]


def test_a_quantity_given_in_words_is_pointed_out(load):
    notes = load(
        "time,ws,Wind Direction\n2023-03-13 08:00,3,inland\n2023-03-13 09:00,4,seaward\n"
    ).notes
    assert "left out, since they hold no numbers: Wind Direction" in notes


def test_compass_points_are_angles(load, rows):
    recording = load("time,wd\n2023-03-13 08:00,NNE\n2023-03-13 09:00,W\n")
    assert [row[2:] for row in rows(recording)] == [
        ("wind_direction", 22.5),
        ("wind_direction", 270),
    ]
