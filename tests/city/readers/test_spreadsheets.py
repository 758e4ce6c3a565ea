import json

import pytest

from thinsense.base.errors import InputError
from thinsense.city.readers import read_stations, sheet

EXPECTED = [
    ("2023-03-13T08:00+01:00", "120340", "no2", 1.5),
    ("2023-03-13T09:00+01:00", "120340", "no2", 2.5),
]
FORMS = {
    "grouped year": "Año;Mes;Día;Hora;Estación;NO2\n2.023;3;13;8;120340;1,5\n"
    "2.023;3;13;9;120340;2,5",
    "grouped id": "Jahr;Monat;Tag;Stunde;Station;NO2\n2023;3;13;8;120.340;1,5\n"
    "2023;3;13;9;120.340;2,5",
    "scientific id": "time;site;NO2\n13.03.2023 08:00;1,20340E+05;1,5\n13.03.2023 09:00;120340;2,5",
    "French hours": "Date;Heure;Capteur;NO2\n13/03/2023;08h00;120 340;1,5\n"
    "13/03/2023;09h00;120 340;2,5",
    "German month": "Datum;Station;NO2\n13. März 2023 08:00;120340;1,5\n"
    "13. März 2023 09:00;120340;2,5",
    "intervals": "date,hour,site,NO2\n2023-03-13,08:00-09:00,120340,1.5\n"
    "2023-03-13,09:00-10:00,120340,2.5",
    "spaced intervals": "time,site,NO2\n2023-03-13 08:00 - 09:00,120340,1.5\n"
    "2023-03-13 09:00 - 10:00,120340,2.5",
    "a column for each time": "date,site,parameter,07:00,08:00,09:00,Total\n"
    "2023-03-13,120340,NO2,,1.5,2.5,4",
    "an average beside the stations": "time,120340,120341,Average\n2023-03-13 08:00,1.5,,1.5\n"
    "2023-03-13 09:00,2.5,,2.5",
    "InfluxDB": "_time,_value,_field,_measurement,device\n"
    "2023-03-13T07:00:00Z,1.5,no2,air,120340\n2023-03-13T08:00:00Z,2.5,no2,air,120340",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_each_form_gives_the_same_readings(load, rows, text):
    assert rows(load(text, "no2.csv" if "Average" in text else "data.csv")) == EXPECTED


def test_an_offset_is_not_taken_for_the_end_of_an_interval(load, rows):
    found = rows(load("time,no2\n2023-03-01 04:00-05:00,1\n2023-03-01 05:00-05:00,2"))
    assert [row[0] for row in found] == ["2023-03-01T10:00+01:00", "2023-03-01T11:00+01:00"]


def test_detector_numbers_in_scientific_form_are_restored_unless_digits_were_lost(load):
    text = "time,{},{}\n2017-03-13 08:00,60,61\n2017-03-13 08:05,62,63"
    assert list(load(text.format("4.00001E+05", "4.0003E+05")).layout.station_ids) == [
        "400001",
        "400030",
    ]
    with pytest.raises(InputError, match=r"4\.00E\+05.*rounded"):
        load(text.format("4.00E+05", "4.01E+05"))


def test_a_speed_with_no_stated_unit_has_none(load):
    assert list(load("time,speed\n2023-03-13 08:00,90").layout.channels["unit"]) == [""]


def test_a_known_name_on_another_scale_stops_the_read(load):
    with pytest.raises(InputError, match=r"noise values such as 0\.35.*another name"):
        load("time,noise\n2023-03-13 08:00,0.31\n2023-03-13 09:00,0.35\n2023-03-13 10:00,0.45")


def test_one_station_in_another_unit_is_named(load):
    lines = [
        f"2023-03-13 0{hour}:00,s{n},{hour + 280 * (n == 7)}"
        for hour in range(5)
        for n in range(20)
    ]
    assert "temperature at s7 loses 5 of 5 readings" in " ".join(
        load("\n".join(["time,site,temp", *lines])).notes
    )


@pytest.mark.parametrize(
    "text",
    [
        "station,lat,lon\nA,40°25'12\"N,3°42'0\"W",
        "station,lat,lon\nA,40.42 N,3.70 W",
        "station,X,Y\nA,-3.7,40.42",
        "Station;Breite;Länge\nA;40,42;-3,7",
    ],
)
def test_coordinates_are_read_as_people_write_them(save, text):
    assert read_stations(save(text)).values.tolist() == [
        ["A", pytest.approx(40.42), pytest.approx(-3.7)]
    ]


def test_coordinates_that_cannot_be_read_are_not_lost_silently(save):
    with pytest.raises(InputError, match="decimal degrees"):
        read_stations(save("station,lat,lon,district\nA,40d25m,3d42m,Centro"))


def test_geojson_properties_are_spelled_as_freely_as_columns(save):
    point = {"type": "MultiPoint", "coordinates": [[-3.7, 40.42, 650]]}
    features = [
        {"id": 1, "properties": {"Sensor ID": "A", "Borough": "Centro"}, "geometry": point},
        {"id": 2, "properties": {"Sensor ID": "B", "Borough": "Retiro"}, "geometry": None},
    ]
    table = read_stations(save(json.dumps({"features": features}), "points.geojson"))
    assert table[["station", "district"]].values.tolist() == [["A", "Centro"], ["B", "Retiro"]]
    assert table["longitude"][0] == -3.7


def test_a_geojson_point_keeps_its_name_and_type(save):
    properties = {"id": 7, "name": "Ash Road", "type": "Traffic"}
    feature = {"properties": properties, "geometry": {"type": "Point", "coordinates": [-3.7, 40.4]}}
    table = read_stations(save(json.dumps({"features": [feature]}), "points.geojson"))
    assert table[["station", "name", "type"]].values.tolist() == [["7", "Ash Road", "traffic"]]


def test_too_many_rows_are_refused_before_they_are_parsed(load, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_ROWS", 100)
    with pytest.raises(InputError, match="more than 100 rows"):
        load('time,no2\n"never closed' + "2023-03-13 08:00,1\n" * 200)
