"""What holds for every way of estimating."""

import itertools
import json

import numpy as np
import pytest

from thinsense.base.errors import InputError
from thinsense.city.synthetic import SyntheticCity
from thinsense.city.times import DAY_S, parse_time
from thinsense.models.estimation.imputer import Imputer
from thinsense.models.estimation.model import Model

CITY = SyntheticCity(50, seed=2)
BUILT_IN = ["joint", "itr", "utr", "peers", "calendar"]
START_S = parse_time("2026-03-28", "Europe/Madrid")  # the clocks change on the second day
END_S = START_S + 3 * DAY_S
SILENT = np.random.default_rng(0).random(50)[CITY.layout.station_of] < 0.4


@pytest.fixture(scope="module", params=BUILT_IN)
def model(request):
    return Model.fit(CITY, START_S - 28 * DAY_S, START_S, request.param)


def estimate(model, cuts, silent=SILENT):
    """Value, low, high, calendar and reading for each group, from windows cut at these times."""
    imputer, windows = Imputer(model), []
    for after_s, until_s in itertools.pairwise(cuts):
        frames = CITY.window(after_s, until_s)
        for frame, group in zip(frames, CITY.layout.groups, strict=True):
            frame.values[:, silent[group.channels]] = np.nan
        windows.append(
            [
                np.stack([e.value, e.low, e.high, e.calendar, e.reading])
                for e in imputer.advance(frames)
            ]
        )
    return [np.concatenate(parts, 1) for parts in zip(*windows, strict=True)]


def test_step_by_step_equals_all_at_once_so_no_estimate_reads_the_future(model):
    steps = estimate(model, range(START_S, END_S + 1, 300))
    for stepwise, whole in zip(steps, estimate(model, [START_S, END_S]), strict=True):
        np.testing.assert_allclose(stepwise, whole, rtol=1e-3, atol=2e-2)


@pytest.mark.parametrize("silent", [SILENT, SILENT | True], ids=["some silent", "blackout"])
def test_estimates_are_possible_and_lie_within_their_band(model, silent):
    found = estimate(model, [START_S, END_S], silent)
    for (value, low, high, _, reading), group in zip(found, CITY.layout.groups, strict=True):
        least, most = (
            CITY.layout.per_channel(bound)[group.channels].astype("f4") for bound in ("low", "high")
        )
        ordered = (least <= low) & (low <= value) & (value <= high) & (high <= most)
        distrusted = ~np.isnan(reading)
        assert (ordered == (silent[group.channels] | distrusted)).all()
        assert distrusted.mean() < 0.01


def test_an_estimator_beats_the_calendar_on_later_days(model):
    truth, ratios = CITY.window(START_S, END_S), []
    for (value, _, _, calendar, _), frame, group in zip(
        estimate(model, [START_S, END_S]), truth, CITY.layout.groups, strict=True
    ):
        for name in ("no2", "wind_speed", "temperature", "traffic"):
            mine = (SILENT & (CITY.layout.channels["quantity"] == name).to_numpy())[group.channels]
            if mine.any():
                ratios.append(
                    np.abs(value - frame.values)[:, mine].mean()
                    / np.abs(calendar - frame.values)[:, mine].mean()
                )
    assert len(ratios) >= 3
    if model.method == "calendar":  # NO2 is moved where it would pass NOx
        assert np.mean(ratios) == pytest.approx(1, abs=0.02)
    else:
        assert np.mean(ratios) < 0.98


def test_a_saved_model_is_json_and_safetensors_and_gives_the_same(model, tmp_path):
    model.save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.json", "weights.safetensors"]
    for loaded, trained in zip(
        *(estimate(m, [START_S, END_S]) for m in (Model.load(tmp_path), model)), strict=True
    ):
        np.testing.assert_allclose(loaded, trained, rtol=1e-4, atol=1e-3)


def test_a_damaged_or_newer_model_is_named(tmp_path):
    Model.fit(CITY, START_S - 7 * DAY_S, START_S, "calendar").save(tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        Model.load(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match="upgrade"):
        Model.load(tmp_path)


def test_too_little_history_is_named():
    with pytest.raises(InputError, match=r"too little history.*2\.0 days"):
        Model.fit(CITY, START_S - 2 * DAY_S, START_S, "peers")
