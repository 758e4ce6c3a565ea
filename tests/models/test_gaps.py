"""The joint model's memory in time, and what `fill` makes of later readings."""

import numpy as np
import pytest
from known_city import DAY, WEEK, filled, fitted, long, no2

import thinsense
from thinsense.models.estimation import trials

TRUTH = no2(16)
HISTORY, LATER = TRUTH.iloc[: 10 * WEEK], TRUTH.iloc[10 * WEEK :]
HOUR = np.arange(len(LATER))
BLACKOUTS = np.outer((HOUR % 17 >= 10) & (HOUR % 17 < 14), [True] * 6)
OWN_GAPS = (HOUR[:, None] + 3 * np.arange(6)) % 19 // 3 == 3


@pytest.fixture(scope="module")
def model():
    return fitted(HISTORY)


def mae(estimates, hidden):
    return np.nanmean(np.abs(estimates - LATER).to_numpy()[hidden])


@pytest.mark.parametrize("hidden", [BLACKOUTS, OWN_GAPS], ids=["blackouts", "gaps"])
def test_short_gaps_beat_the_last_value_live_and_interpolation_in_a_file(model, hidden):
    heard = LATER.mask(hidden)
    live, both_sides = filled(model, heard, causal=True), filled(model, heard)
    assert mae(live["value"], hidden) < 0.95 * mae(heard.ffill(), hidden)
    assert mae(both_sides["value"], hidden) < mae(heard.interpolate(), hidden)
    assert mae(both_sides["value"], hidden) < 0.9 * mae(live["value"], hidden)
    for table in (live, both_sides):
        in_band = (table["low"] <= LATER) & (table["high"] >= LATER)
        assert 0.8 < in_band.to_numpy()[hidden].mean() < 0.97


def test_a_blackout_starts_from_the_last_readings_and_fades_to_the_usual_as_its_band_widens(model):
    usual = HISTORY["a"].groupby(HISTORY.index.hour).median()
    heard = LATER.iloc[: 3 * WEEK].copy()
    start = int((heard["a"] / usual[heard.index.hour].to_numpy()).iloc[DAY:WEEK].argmax()) + DAY + 1
    heard.iloc[start : start + WEEK] = np.nan
    table = filled(model, heard, causal=True).iloc[start : start + WEEK]
    excess = table["value", "a"] / usual[table.index.hour].to_numpy()
    width = (table["high", "a"] - table["low", "a"]) / table["value", "a"]
    assert excess.iloc[0] > 1.5
    assert excess.iloc[-DAY:].mean() == pytest.approx(1, abs=0.15)
    assert width.iloc[-DAY:].mean() > 2 * width.iloc[0]


def test_only_a_causal_fill_is_deaf_to_later_readings(model):
    heard = LATER.iloc[:100].copy()
    heard.iloc[90:93] = np.nan
    raised = heard.copy()
    raised.iloc[93:] *= 1.5

    def in_gap(data, causal):
        return filled(model, data, causal=causal)["value"].iloc[90:93].to_numpy()

    np.testing.assert_array_equal(in_gap(raised, True), in_gap(heard, True))
    assert (in_gap(raised, False)[-1] > 1.15 * in_gap(heard, False)[-1]).all()


def test_where_a_file_is_cut_into_windows_changes_no_estimate(model, monkeypatch):
    heard = LATER.mask(BLACKOUTS | OWN_GAPS).iloc[:WEEK]
    whole = filled(model, heard)
    monkeypatch.setattr(trials, "_WINDOW_VALUES", 6 * 11)
    for column in ("value", "low", "high"):
        np.testing.assert_allclose(filled(model, heard)[column], whole[column], rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "why"),
    [({"estimator": "peers"}, "peers cannot use them"), ({"live_only": True}, "`train` again")],
)
def test_fill_says_when_a_model_cannot_use_later_readings(options, why, caplog):
    model, table = fitted(HISTORY.iloc[:WEEK], **options), long(LATER.iloc[:DAY])
    thinsense.fill(model, table, causal=True)
    assert "later readings" not in caplog.text
    thinsense.fill(model, table)
    assert "later readings are not used" in caplog.text and why in caplog.text
