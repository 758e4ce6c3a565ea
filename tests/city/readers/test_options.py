"""What the user can say about a table, and what the reader asks when the table is not plain."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from rig import thinsense as command

import thinsense
from thinsense import InputError, ReadOptions
from thinsense.city.readers import read
from thinsense.city.sources import recording_of
from thinsense.sim.resolved import resolve_scenario

EIGHT, NINE = "2023-03-13T08:00+01:00", "2023-03-13T09:00+01:00"
ODD = """
    County,Unit No,Day,Clock,Logged,What,Raw,Corrected,QC
    7,1,2023-03-13,08:00,2023-03-20 10:00,42602,11,10,1
    7,1,2023-03-13,09:00,2023-03-20 10:01,42602,21,20,2
    7,1,2023-03-13,10:00,2023-03-20 10:02,42602,99,98,-1
    8,1,2023-03-13,08:00,2023-03-20 10:03,42602,31,30,1
    8,1,2023-03-13,09:00,2023-03-20 10:04,42602,41,40,1
"""
SAID = {
    "time_column": "Day,Clock",
    "station_column": "County,Unit No",
    "quantity_column": "What",
    "value_column": "Corrected",
    "flag": {"QC": [1, 2]},
    "rename": {42602: "no2"},
    "file_timezone": "UTC",
    "time_marks": "end",
}
# 08:00 UTC ends the hour that starts at 08:00 in Madrid.
MEANT = [(EIGHT, "7-1", "no2", 10), (EIGHT, "8-1", "no2", 30)]
MEANT += [(NINE, "7-1", "no2", 20), (NINE, "8-1", "no2", 40)]


def hourly(header, *rows):
    """A table whose rows start with T8 or T9, for 08:00 and 09:00."""
    text = "\n".join([header, *rows, ""])
    return text.replace("T8", "2023-03-13 08:00").replace("T9", "2023-03-13 09:00")


def test_every_role_can_be_said_in_python(load, rows):
    recording = load(ODD, **SAID)
    assert rows(recording) == MEANT
    assert recording.dropped == {"invalid by QC": 1}


def test_every_role_can_be_said_on_the_command_line(save, tmp_path):
    options = (
        "--timezone Europe/Madrid --file-timezone UTC --time-marks end --time-column Day,Clock "
        "--quantity-column What --value-column Corrected --flag QC=1,2 --rename 42602=no2 "
        "--ignore Raw -o out.csv --station-column"
    )
    result = command("data", "convert", save(ODD), *options.split(), "county,unit no", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert pd.read_csv(tmp_path / "out.csv")["value"].tolist() == [10, 30, 20, 40]
    assert "time = Day, Clock (UTC, end of the interval); station = County," in result.stderr
    assert "assumed: no2 in µg/m³" in result.stderr


def test_a_scenario_says_them_too_or_names_a_declaration(save, rows):
    declared = save(
        """
        layouts:
          - header: [Unit No, Logged]
            time_column: Day, Clock
            station_column: County, Unit No
            quantity_column: What
            value_column: Corrected
            flag: {QC: [1, 2]}
            rename: {42602: no2}
            file_timezone: UTC
            time_marks: end
        """,
        "county.yaml",
    )
    save(ODD)
    top = "start: 2023-03-13T09:00\ndata:\n  path: data.csv\n  timezone: Europe/Madrid\n"
    keys = "".join(f"  {line.strip()}\n" for line in declared.read_text().splitlines()[2:])
    for data in (keys, "  publisher: county.yaml\n"):
        scenario = thinsense.load_scenario(save(top + data, "city.yaml"))
        assert rows(resolve_scenario(scenario).recording) == MEANT


def test_the_declaration_that_was_used_is_printed_and_reads_the_same(save, load, rows):
    layout = {"header": ["Unit No"], **SAID}
    options = ReadOptions("Europe/Madrid", publisher={"type": "declared", "layouts": [layout]})
    printed = thinsense.inspect(save(ODD), options=options).declaration
    assert rows(load(ODD, publisher=save(printed, "mine.yaml"))) == MEANT
    edited = load(ODD, publisher=save(printed, "mine.yaml"), value_column="Raw")
    assert [value for *_, value in rows(edited)] == [11, 31, 21, 41]


@pytest.mark.parametrize(
    ("text", "question", "answer", "meant"),
    [
        (
            hourly("time,no2,Validity", "T8,5,1", "T9,0,-1"),
            "'Validity', which may mark invalid rows.* --flag 'Validity=1'",
            {"flag": {"Validity": "1"}},
            [(EIGHT, "site", "no2", 5)],
        ),
        (
            hourly("time,no2,validité", "T8,5,1", "T9,0,-1"),
            "'validité', which may mark invalid rows",
            {"ignore": "validité"},
            [(EIGHT, "site", "no2", 5), (NINE, "site", "no2", 0)],
        ),
        (
            "STN,YYYYMMDD,HH,T\n7,20230313,8,164\n7,20230313,9,170\n8,20230313,9,180\n",
            "--unit temperature=UNIT, such as '0.1 °C'",
            {"units": {"temperature": "0.1 °C"}, "station_column": "STN"},
            [
                (EIGHT, "7", "temperature", 16.4),
                (NINE, "7", "temperature", 17),
                (NINE, "8", "temperature", 18),
            ],
        ),
        (
            hourly("time,sensor1,sensor2", "T8,-3,4"),
            "stations or quantities",
            {"units": {"temperature": "C"}},
            [(EIGHT, "sensor1", "temperature", -3), (EIGHT, "sensor2", "temperature", 4)],
        ),
        (
            hourly("time,sensor1,sensor2", "T8,-3,4"),
            "stations or quantities",
            {"value_column": "sensor1,sensor2"},
            [(EIGHT, "site", "sensor1", -3), (EIGHT, "site", "sensor2", 4)],
        ),
        (
            hourly("time,site,parameter,raw,nowcast", "T8,elm,PM2.5,5,6"),
            "readings in any of raw, nowcast",
            {"value_column": "raw"},
            [(EIGHT, "elm", "pm25", 5)],
        ),
        (
            hourly("time,site,poc,pm25", "T8,elm,1,5", "T8,elm,2,6", "T9,elm,1,7"),
            "differ in the column 'poc'; give --station-column 'site,poc'",
            {"flag": {"poc": [1]}},
            [(EIGHT, "elm", "pm25", 5), (NINE, "elm", "pm25", 7)],
        ),
        (
            "day,interval,detid,flow\n2023-03-13,28800,a,5\n2023-03-13,32400,a,7\n"
            "2023-03-13,28800,b,6\n2023-03-13,32400,b,\n",
            "differ in the column 'interval'",
            {"rename": {"interval": "second", "flow": "traffic"}},
            [(EIGHT, "a", "traffic", 5), (EIGHT, "b", "traffic", 6), (NINE, "a", "traffic", 7)],
        ),
        (
            hourly("time,Rain (24 hours),Rain (1 hour)", "T8,7.5,0.2"),
            "several columns for precipitation",
            {"rename": {"Rain (1 hour)": "precipitation"}, "ignore": ["Rain (24 hours)"]},
            [(EIGHT, "site", "precipitation", 0.2)],
        ),
        (
            "All times are GMT\n" + hourly("time,site,no2", "2023-03-13 07:00,elm,5"),
            "says GMT above its header",
            {"file_timezone": "UTC"},
            [(EIGHT, "elm", "no2", 5)],
        ),
        (
            hourly("time,tz,no2", "T8,Europe/Lisbon,5", "T9,Europe/Paris,7"),
            "Europe/Lisbon, Europe/Paris in its column 'tz'",
            {"file_timezone": "Europe/Paris"},
            [(EIGHT, "site", "no2", 5), (NINE, "site", "no2", 7)],
        ),
        (
            "Time (EST),no2\n2023-03-13 02:00,5\n",
            "says EST in its header",
            {"file_timezone": "UTC-5"},
            [(EIGHT, "site", "no2", 5)],
        ),
        (
            "date,time,no2\n2023-03-13,23:00,5\n2023-03-13,24:00,6\n",
            "24:00 and never 00:00.* --time-marks end",
            {"time_marks": "end"},
            [(f"2023-03-13T{hour}:00+01:00", "site", "no2", hour - 17) for hour in (22, 23)],
        ),
        (
            "date,parameter,07:00,V1,08:00,V2,09:00,V3\n2023-03-13,no2,0,N,5,V,6,V\n",
            "--flag 'flag=V'",
            {"flag": {"flag": "V"}},
            [(EIGHT, "site", "no2", 5), (NINE, "site", "no2", 6)],
        ),
        (
            hourly("time,no2,Gütekl", "T8,5,G", "T9,0,Y"),
            "'Gütekl', which may mark invalid rows",
            {"flag": {"Gütekl": "G"}},
            [(EIGHT, "site", "no2", 5)],
        ),
        (
            hourly("time,parameter,value,unit", "T8,O3,100,1", "T8,PM10,41,2"),
            "cannot turn o3 from '1'",
            {"rename": {"1": "ppb", "2": "ug/m3"}},
            [(EIGHT, "site", "o3", 199.534), (EIGHT, "site", "pm10", 41)],
        ),
        (
            "time,Validated,Provisional\n"
            + "".join(f"2023-03-13 0{hour}:00,{hour},\n" for hour in range(4, 9))
            + "2023-03-13 09:00,,9\n",
            "may have readings in the column 'Validated'",
            {"value_column": "Validated"},
            [(f"2023-03-13T0{hour}:00+01:00", "site", "Validated", hour) for hour in range(4, 9)],
        ),
        (
            "Time Zone: 0\n\n" + hourly("time,site,no2", "2023-03-13 07:00,elm,5"),
            "names a time zone above its header",
            {"file_timezone": "UTC"},
            [(EIGHT, "elm", "no2", 5)],
        ),
        (
            "Date (YYMMDD),Hour (HHMM),no2\n230313,0800,5\n",
            "--time-format",
            {"time_format": "%y%m%d %H%M"},
            [(EIGHT, "site", "no2", 5)],
        ),
        (
            "2023-03-13 08:00:00 7 5\n2023-03-13 09:00:00 7 6\n",
            "name its columns with --columns",
            {"columns": ["date", "time", "moteid", "no2"]},
            [(EIGHT, "7", "no2", 5), (NINE, "7", "no2", 6)],
        ),
    ],
)
def test_what_is_not_plain_is_asked_and_the_answer_reads_it(
    load, rows, text, question, answer, meant
):
    with pytest.raises(InputError, match=question) as refusal:
        load(text)
    assert "--duplicates" not in str(refusal.value)
    assert rows(load(text, **answer)) == meant


@pytest.mark.parametrize(
    ("text", "name", "meant"),
    [
        (
            hourly("time,410001,410002", "T8,-3,4"),
            "temperature.csv",
            [("410001", "temperature", -3), ("410002", "temperature", 4)],
        ),
        (
            hourly("time,type,1001A,1002A", "T8,NO2,5,6", "T8,O3,7,8"),
            "data.csv",
            [("1001A", "no2", 5), ("1001A", "o3", 7), ("1002A", "no2", 6), ("1002A", "o3", 8)],
        ),
        (
            hourly("time,site,temp_in,latency (ms)", "T8,elm,21,40"),
            "data.csv",
            [("elm", "latency", 40), ("elm", "temp_in", 21)],
        ),
        # A part per million of ozone is 47.998 / 24.055 mg/m³.
        (
            hourly("time,ozone,units,aqi,obs_count,site_latitude", "T8,0.1,ppm,9,24,40.1"),
            "data.csv",
            [("site", "o3", 199.534)],
        ),
        (hourly("time,no2,DAILY_AQI_VALUE", "T8,5,43"), "data.csv", [("site", "no2", 5)]),
        (hourly("time,no2,XCoord,Cloud Type,RECORD", "T8,5,1,2,3"), "a.csv", [("site", "no2", 5)]),
        (
            hourly("time,site,lane,no2", "T8,a,A,5", "T8,b,B,6"),
            "data.csv",
            [("a", "no2", 5), ("b", "no2", 6)],
        ),
        (
            "Region:;CO\nState:;DF\nCode:;A1\nDate;Hora UTC;no2;o3;co\n2023/03/13;0700 UTC;5;;\n"
            "2023/03/13;0700 UTC;5;6;1\n",
            "data.csv",
            [("site", "co", 1), ("site", "no2", 5), ("site", "o3", 6)],
        ),
        (
            "Since;Latitude;Longitude\n1992-12-07;55.6;13.2\n\nDatum;Tid;X1\n2023-03-13;08:00;5\n",
            "data.csv",
            [("site", "X1", 5)],
        ),
        ("DateUTC,no2\n2023-03-13 07:00,5\n", "data.csv", [("site", "no2", 5)]),
        (",no2\n2023年3月13日 8:00,5\n", "data.csv", [("site", "no2", 5)]),
        (
            f"date,{','.join(f'{n:02}_{n + 1:02}' for n in range(24))},Summe\n"
            f"2023-03-13,{',' * 8}5{',' * 15},5\n",
            "traffic.csv",
            [("site", "traffic", 5)],
        ),
        (hourly("time,site,aqi", "T8,elm,9"), "data.csv", [("elm", "aqi", 9)]),
        ("Year,Month,Day,Hour (UTC),no2\n2023,3,13,7,5\n", "data.csv", [("site", "no2", 5)]),
        (hourly("Time (CET),no2", "T8,5"), "data.csv", [("site", "no2", 5)]),
        (hourly("Local,Clock (UTC),no2", "T8,07:00,5"), "data.csv", [("site", "no2", 5)]),
        (
            hourly("time,rain,rain_max,rain_max_unit", "T8,2,3,in"),
            "data.csv",
            [("site", "precipitation", 2), ("site", "rain_max", 3)],
        ),
        (hourly('time,"Temp, °F (S/N: 1)"', "T8,41"), "data.csv", [("site", "temperature", 5)]),
        (hourly("time,Wind Dir (10s deg)", "T8,27"), "data.csv", [("site", "wind_direction", 270)]),
        (
            hourly(
                "Datum,Art der Station,Stationscode,Schadstoff,Messwert,Mass",
                "T8,x,B7,Feinstaub (PM10),2,mg/m3",
            ),
            "data.csv",
            [("B7", "pm10", 2000)],
        ),
        (
            hourly("time,no2,unit,co,unit,temp,temp_unit", "T8,20,ug/m3,0.3,mg/m3,41,F"),
            "data.csv",
            [("site", "co", 0.3), ("site", "no2", 20), ("site", "temperature", 5)],
        ),
        (
            hourly("time,Main St N,Latin Quarter", "T8,1,2"),
            "no2.csv",
            [("Latin Quarter", "no2", 2), ("Main St N", "no2", 1)],
        ),
        (hourly("time,site,count", "T8,elm,7"), "data.csv", [("elm", "count", 7)]),
        (hourly("time,no2,count,std_error", "T8,5,60,0.3"), "data.csv", [("site", "no2", 5)]),
        (hourly("Hour ending,no2", "T9,5"), "data.csv", [("site", "no2", 5)]),
        (
            hourly("time,AirQualityStation,Process,no2", "T8,a,x,5", "T8,a,y,5"),
            "data.csv",
            [("a", "no2", 5)],
        ),
        (hourly("time,tz,no2", "2023-03-13 07:00,UTC,5"), "data.csv", [("site", "no2", 5)]),
        (hourly("time,tz,no2", "2023-03-13 02:00,EST,5"), "data.csv", [("site", "no2", 5)]),
        (
            "date,mdate,time,sensor_id,counts\n2023-03-13,13,8,1,100\n",
            "data.csv",
            [("1", "counts", 100)],
        ),
    ],
)
def test_a_plain_table_is_read_with_no_option(load, rows, text, name, meant):
    assert rows(load(text, name)) == [(EIGHT, *row) for row in meant]


@pytest.mark.parametrize(
    "options",
    [{"ignore": ["Row"]}, {"rename": {"n02": "no2"}}, {"flag": {"QA": 1}}, {"time_column": "When"}],
)
def test_an_option_that_names_no_column_is_refused(load, options):
    with pytest.raises(InputError, match=r"'(Row|n02|QA|When)'"):
        load(hourly("time,no2", "T8,5"), **options)


def test_a_unit_in_one_columns_cells_is_not_that_of_another_column(load):
    recording = load(hourly("time,temp,voc,speed", "T8,5 °C,400,50 mph", "T9,,410,51 mph"))
    units = recording.layout.channels.set_index("quantity")["unit"].to_dict()
    assert units == {"temperature": "°C", "voc": "", "speed": "mph"}
    assert not any("assumed" in note for note in recording.notes)


def test_hours_from_0100_to_2400_count_as_those_from_1_to_24(load, rows):
    text = "date,hour,no2\n" + "".join(f"2023-03-13,{n:02}00,{n}\n" for n in range(1, 25))
    assert (EIGHT, "site", "no2", 9) in rows(load(text))


def test_a_renamed_column_keeps_the_unit_that_it_stated(load, rows):
    text = hourly("time,temp_f,temp_c", "T8,41,6")
    assert (EIGHT, "site", "temperature", 5) in rows(load(text, rename={"temp_f": "temperature"}))


def test_a_declaration_names_a_files_columns_and_never_loses_its_units(load, rows):
    layout = {
        "header": ["when", "v"],
        "columns": ["when", "site", "v", "unit"],
        "time_column": "when",
        "rename": {"v": "temperature"},
    }
    publisher = {"type": "declared", "layouts": [layout]}
    recording = load(hourly("T8,elm,41,F", "T9,elm,50,F"), publisher=publisher)
    assert rows(recording) == [(EIGHT, "elm", "temperature", 5), (NINE, "elm", "temperature", 10)]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("NO2 for the period ending 31 March\n" + hourly("time,site,no2", "T8,elm,5"), {}),
        ("Date,Start-End,no2\n2023-03-13,08:00-09:00,5\n2023-03-13,09:00-10:00,6\n", {}),
        (hourly("Start,End,no2", "T8,T9,5"), {"time_marks": "end"}),
        (hourly("time,no2", "2023-03-13 09:00,5"), {"file_timezone": "UTC+2"}),
    ],
)
def test_a_start_is_never_moved_as_if_it_were_an_end(load, rows, text, options):
    assert rows(load(text, **options))[0][0] == EIGHT


def test_a_bare_date_is_the_citys_day_whatever_the_files_zone(load, rows):
    ((time, *_),) = rows(load("date,no2,tz\n2023-07-13,5,UTC\n", file_timezone="UTC"))
    assert time == "2023-07-13T00:00+02:00"


def test_in_a_folder_an_option_is_for_the_files_that_it_fits(save):
    save("Box,latitude,longitude\n1,40.4,-3.7\n", "stations.csv")
    save(hourly("time,Box,value", "T8,1,10"), "pm10.csv")
    folder = save(hourly("time,Box,value", "T8,1,10"), "o3.csv").parent
    recording = read(folder, ReadOptions("UTC", station_column="Box", units={"o3": "ppb"}))
    assert recording.table()["value"].tolist() == pytest.approx([10, 19.95], abs=0.01)
    assert recording.layout.stations["latitude"].tolist() == [40.4]


def test_a_name_with_gmt_and_bst_is_a_local_clock(load, rows):
    text = "Time (GMT/BST),no2\n2023-01-13 08:00,5\n2023-07-13 08:00,5\n"
    times = [time for time, *_ in rows(load(text, timezone="Europe/London"))]
    assert times == ["2023-01-13T08:00+00:00", "2023-07-13T08:00+01:00"]


def test_local_standard_time_has_no_summer_time(load, rows):
    ((time, *_),) = rows(load("Time (LST),no2\n2023-07-13 08:00,5\n"))
    assert time == "2023-07-13T09:00+02:00"


def test_columns_are_not_named_in_vain_for_a_file_that_has_a_header(load):
    with pytest.raises(InputError, match="has a header"):
        load(hourly("time,no2", "T8,5"), columns=["time", "o3"])


@pytest.mark.parametrize("clock", ["", " 23:59", " 23:59:59", " 24:00"])
def test_a_day_ends_with_its_last_moment_even_as_the_clocks_change(load, rows, clock):
    text = "date,no2\n" + "".join(f"2023-03-{day}{clock},{day}\n" for day in range(24, 29))
    days = [(time[8:16], value) for time, *_, value in rows(load(text, time_marks="end"))]
    assert days == [(f"{day}T00:00", day) for day in range(24, 29)]


@pytest.mark.parametrize(
    ("day", "ends"),
    [
        ("2023-03-26", [1, 2, 4, 5]),
        ("2023-03-26", [1, 3, 4, 5]),
        ("2023-10-29", [2, 3, 3, 4]),
        ("2023-10-29", [2, 2, 3, 4]),
    ],
)
def test_an_hour_may_end_on_the_clock_before_a_change_or_after_it(load, day, ends):
    text = "time,no2\n" + "".join(f"{day} {hour:02}:00,{n}\n" for n, hour in enumerate(ends))
    (frame,) = load(text, time_marks="end").frames
    assert frame.values.ravel().tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("flags", [("no2_flag", "o3_flag"), ("Status", "Status")])
def test_a_flag_beside_each_quantity_drops_only_its_own_reading(load, rows, flags):
    text = hourly("time,no2,{},o3,{}".format(*flags), "T8,1,V,2,N", "T9,3,N,4,V")
    recording = load(text, flag=dict.fromkeys(flags, "V"))
    assert rows(recording) == [(EIGHT, "site", "no2", 1), (NINE, "site", "o3", 4)]


@pytest.mark.parametrize(
    ("header", "row", "options", "meant"),
    [
        ("time,co2,voc", "T8,1,2", {"value_column": "co2,voc"}, [("site", "co2"), ("site", "voc")]),
        ("time,A1,A2", "T8,1,2", {"rename": {"A1": "Park"}}, [("A2", "no2"), ("Park", "no2")]),
        ("time,site,o3", "T8,A,2", {"flag": {"site": "A"}}, [("A", "o3")]),
        ("time,Flag Lane,Mill", "T8,1,2", {}, [("Flag Lane", "no2"), ("Mill", "no2")]),
        ("time,Box,o3", "T8,1,2", {"rename": {"Box": "station"}}, [("1", "o3")]),
        ("time,Unit,o3", "T8,U1,2", {"station_column": "Unit"}, [("U1", "o3")]),
        ("time,a,b", "T8,1,2", {"value_column": "b", "units": {"o3": "ug/m3"}}, [("site", "o3")]),
        (
            "T8,A,o3,1",
            "T9,A,o3,",
            {"columns": ["time", "site", "quantity", "value"]},
            [("A", "o3")],
        ),
    ],
)
def test_what_the_user_says_counts_before_the_files_name(load, rows, header, row, options, meant):
    assert [found[1:3] for found in rows(load(hourly(header, row), "no2.csv", **options))] == meant


def test_columns_of_unknown_names_are_speeds_for_a_command_that_needs_speeds(save):
    path = save(hourly("time,ND0073,ND0075", "T8,50,60"))
    options = ReadOptions("Europe/Madrid")
    channels = recording_of(path, options, expected_quantity="speed").layout.channels
    assert channels["station"].tolist() == ["ND0073", "ND0075"]
    with pytest.raises(InputError, match="too little history"):
        thinsense.train_congestion(path, options=options)


@pytest.mark.parametrize("gap_s", [64, 70, 147, 1950])
def test_readings_at_an_odd_and_uneven_pace_leave_few_gaps_and_few_are_dropped(gap_s):
    gaps_s = np.random.default_rng(0).integers(gap_s - 3, gap_s + 4, 500)
    times = pd.to_datetime(1_700_000_000 + gaps_s.cumsum(), unit="s", utc=True)
    recording = read(pd.DataFrame({"time": times, "pm25": gaps_s}))
    assert np.isnan(recording.frames[0].values).mean() < 0.1
    assert recording.dropped.total() < 50


def test_a_small_negative_concentration_is_a_measured_reading_that_spoils_no_estimate():
    times = pd.date_range("2023-03-01", periods=24 * 10, freq="h", tz="UTC")
    values = np.random.default_rng(0).gamma(2, 3, (len(times), 2)).round(1)
    values[[5, 200], 0] = -1.5
    values[200, 1] = np.nan
    table = pd.DataFrame(values, times, ["elm", "oak"]).rename_axis("time")
    table = table.melt(ignore_index=False, var_name="station", value_name="pm25")
    filled = thinsense.fill(thinsense.train(table, "peers").model, table)
    elm, oak = filled[filled["time"] == times[200]].itertuples()
    assert (elm.value, elm.source) == (-1.5, "measured")
    assert oak.source == "estimated" and 0 <= oak.value < 6


def test_a_lone_minus_one_is_still_a_code_and_missing_takes_numbers(load):
    text = hourly("time,station,no2", "T8,elm,-1", "T9,elm,5", "T8,oak,777", "T9,oak,-0.4")
    assert load(text, missing=(777,)).dropped == {"impossible value": 1, "marked missing": 1}


def test_a_table_that_describes_the_readings_does_not_stop_an_archive(tmp_path, rows):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("about.csv", "height,accuracy\n2,0.1\n10,0.3\n")
        archive.writestr("readings.csv", hourly("time,no2", "T8,5"))
    recording = read(tmp_path / "data.zip", ReadOptions("Europe/Madrid"))
    assert rows(recording) == [(EIGHT, "site", "no2", 5)]
    assert any("passed over data.zip/about.csv" in note for note in recording.notes)


def test_a_list_gives_names_and_types_despite_odd_spaces_and_blank_ids(load, save):
    listed = save(
        "station,name,type,latitude,longitude\n"
        "Elm\u00a0Green,By the school,Background,52.1,-1.2\n,,,52.3,-1.4\n",
        "stations.csv",
    )
    layout = load(hourly("time,station,no2", "T8,Elm Green,5", "T8,oak,6"), stations=listed).layout
    assert layout.stations.loc[0, ["latitude", "type"]].tolist() == [52.1, "background"]
    stored = type(layout).from_dict(layout.to_dict())
    assert stored.labels.tolist() == ["Elm Green [By the school]", "oak"]
