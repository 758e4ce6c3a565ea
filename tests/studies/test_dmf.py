"""The DMF study: its protocols keep the test part unseen, and its figures are as worked out."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from thinsense.base.errors import InputError
from thinsense.city.readers import read
from thinsense.cli.reproduce_commands import app
from thinsense.models.estimation.regressors import ITR_HIDDEN, UTR_HIDDEN, RegressorSettings
from thinsense.studies.dmf import reproduce_dmf
from thinsense.studies.dmf.bandwidth import bytes_a_day
from thinsense.studies.dmf.best_model import best_model
from thinsense.studies.dmf.dependence import correlations, eigen_angles, ranked_pollutants
from thinsense.studies.dmf.hours import HourlyReadings
from thinsense.studies.dmf.models import TIME, calendar, itr, parameters, utr
from thinsense.studies.dmf.protocols import TEST, TRAIN, VALIDATION, protocols

SMALL = RegressorSettings((8, 8), most_updates=100)


def town(days=40, start="2023-03-01"):
    """Temperature is a line in ozone, which no calendar can know. NO2 and noise are random."""
    random = np.random.default_rng(1)
    time = pd.date_range(start, periods=days * 24, freq="h", tz="UTC")
    ozone = random.uniform(20, 100, len(time))
    channels = [
        (time, "air-1", "o3", ozone),
        (time, "air-1", "no2", random.uniform(5, 60, len(time))),
        (time, "mast", "temperature", ozone / 4),
        (time[::24], "mic", "noise", random.uniform(55, 65, days)),
    ]
    columns = "time", "station", "quantity", "value"
    return pd.concat(
        [pd.DataFrame(dict(zip(columns, channel, strict=True))) for channel in channels],
        ignore_index=True,
    )


def splits(table):
    return protocols(HourlyReadings.of(read(table)))


def test_the_command_reports_on_a_short_file_and_says_what_it_lacks(tmp_path):
    town().to_csv(tmp_path / "town.csv", index=False)
    out = tmp_path / "out"
    result = CliRunner().invoke(
        app, ["dmf", "--data", str(tmp_path / "town.csv"), "--quick", "--out", str(out)]
    )
    assert result.exit_code == 0, result.exception
    errors = pd.read_csv(out / "errors.csv").query("quantity == 'temperature'")
    errors = errors.pivot(index="protocol", columns="model", values="nmae")
    assert len(errors) == 2
    # A uniform value is on average a quarter of its range from its middle.
    assert errors["calendar"].between(22, 29).all()
    assert (errors["ITR"] < 2).all() and (errors["our best"] < 10).all()
    page = (out / "report.html").read_text()
    assert "the forward test is its last fifth" in page
    assert (
        "Too few readings to score, forward in time: humidity, radiation, wind speed, traffic."
        in page
    )
    assert all(f"Figure {n}. " in page for n in range(4, 10))
    for table in out.glob("*.csv"):
        with pytest.raises(InputError, match="also the input"):
            reproduce_dmf(table, out)
    with pytest.raises(InputError, match="no file"):  # the folder itself may be used again
        reproduce_dmf(tmp_path / "absent.csv", out)


def test_the_study_says_what_the_reader_dropped(tmp_path, caplog):
    table = town(days=3)
    table.loc[:1, "value"] = 9000  # no air holds this much ozone
    with pytest.raises(InputError, match="overlap for only"):
        reproduce_dmf(table, tmp_path / "out")
    assert "dropped from the data: 2 impossible value" in caplog.text


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "errors.csv").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        reproduce_dmf(town(), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (town().query("station != 'air-1'"), "no pollutants"),
        (town().query("station == 'air-1'"), "nothing that the paper estimates"),
        (town(days=10), "only 10 days"),
    ],
)
def test_data_that_cannot_serve_is_refused_before_anything_is_written(tmp_path, table, cause):
    with pytest.raises(InputError, match=cause):
        reproduce_dmf(table, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_both_protocols_test_on_the_last_whole_year():
    forward, random = splits(town(days=365 + 365 + 30, start="2021-01-01"))
    year = forward.hours.means.index.year
    assert ((forward.by_hour == TEST) == (year == 2022)).all()
    assert set(year[np.isin(forward.by_hour, (TRAIN, VALIDATION))]) == {2021}
    assert set(year[random.period]) == {2022}
    assert (random.by_hour == TEST).sum() == 8760 / 5
    assert (random.parts("noise") == TEST).sum() == 365 / 5 * 24
    assert (random.parts("noise").reshape(-1, 24).std(1) == 0).all()


@pytest.mark.parametrize("which", [0, 1], ids=["forward", "random"])
def test_no_model_or_choice_reads_the_test_part(which):
    table = town(days=30)
    honest = splits(table)[which]
    for name in honest.targets:
        tested = table["time"].isin(honest.hours.means.index[honest.parts(name) == TEST])
        table.loc[tested & (table["quantity"] == name), "value"] += 20
    spoiled = splits(table)[which]
    assert not spoiled.hours.means.equals(honest.hours.means)
    assert ranked_pollutants(honest) == ranked_pollutants(spoiled) == ["o3", "no2"]
    for model in (calendar, best_model):
        pd.testing.assert_frame_equal(model(honest, honest.targets), model(spoiled, honest.targets))
    for model in (itr, utr):
        pd.testing.assert_frame_equal(
            *(model(p, ["o3", TIME], p.targets, SMALL) for p in (honest, spoiled))
        )


def test_our_best_model_reads_no_later_pollutant():
    table = town(days=30)
    honest = splits(table)[0]
    table.loc[(table["time"] >= "2023-03-29") & (table["station"] == "air-1"), "value"] *= 2
    before, after = best_model(honest, honest.targets), best_model(splits(table)[0], honest.targets)
    pd.testing.assert_frame_equal(before[:"2023-03-28"], after[:"2023-03-28"])
    assert not before["2023-03-29":].equals(after["2023-03-29":])


def test_a_pollutant_that_starts_in_the_test_part_changes_no_estimate():
    table = town(days=30)
    late = table.query("quantity == 'no2' and time >= '2023-03-28T00:00Z'").assign(quantity="so2")
    plain, joined = splits(table)[0], splits(pd.concat([table, late]))[0]
    pd.testing.assert_frame_equal(
        *(itr(p, p.hours.pollutants, p.targets, SMALL) for p in (plain, joined))
    )
    pd.testing.assert_frame_equal(*(best_model(p, p.targets) for p in (plain, joined)))


def test_bandwidth_is_that_of_the_mqtt_packets():
    recording = read(town(days=30))
    # Fixed header, topic with its length, packet id; then sequence and time, age and mask.
    # Each value adds 2 bytes.
    empty = 2 + 2 + len("thinsense/city/in/packed/air-1") + 2 + 6 + 1 + 1
    for quantities, expected in (
        ((), 0),
        (("o3",), 24 * (empty + 2)),
        (("o3", "no2"), 24 * (empty + 4)),
    ):
        assert bytes_a_day(recording, quantities, recording.start_s, recording.end_s) == expected


def test_a_copy_of_the_pollutant_is_far_from_the_right_angle_of_chance():
    table = town(days=60).query("quantity != 'no2'")
    copies = [
        table.query("quantity == 'o3'").assign(quantity=name) for name in ("no2", "nox", "pm10")
    ]
    hours = HourlyReadings.of(read(pd.concat([table, *copies])))
    angles = eigen_angles(hours, np.ones(len(hours.means), bool)).set_index("modality")["degrees"]
    assert angles["temperature"] < 5
    assert angles["random control"] == pytest.approx(90, abs=5)


def test_the_networks_have_the_papers_sizes():
    assert 6 * parameters([17, *ITR_HIDDEN, 1]) == pytest.approx(1_000_000, rel=0.03)
    assert parameters([17, *UTR_HIDDEN, 6]) == pytest.approx(15_000, rel=0.03)


def test_madrids_weather_correlates_with_its_pollutants_as_in_the_paper(real_data):
    hours = HourlyReadings.of(read(real_data / "madrid"))
    for method in ("pearson", "spearman"):
        table = correlations(hours, protocols(hours)[1].period, method).query(
            "quantity not in ('traffic', 'noise')"
        )
        assert len(table) == 66
        assert (table["ours"] - table["paper"]).abs().max() < 0.07
