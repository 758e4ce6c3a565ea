"""Estimates keep NO2 and NO within NOx, and PM2.5 within PM10."""

import numpy as np
import pandas as pd
import pytest
from known_city import WEEK, no2

import thinsense
from thinsense.models.estimation.model import Model

SHARES = {"no2": 0.9, "no": 0.09, "nox": 1, "pm25": 0.48, "pm10": 0.5}


def tight_city():
    """Return readings whose parts leave almost no room in their whole."""
    rng, whole = np.random.default_rng(0), no2(2).stack()
    table = pd.DataFrame({name: whole * share for name, share in SHARES.items()})
    table[["nox", "pm10"]] += rng.exponential(1, (len(table), 2))
    table = table.rename_axis(index=["time", "station"], columns="quantity")
    return table.stack().rename("value").reset_index()


@pytest.mark.parametrize("estimator", ["joint", "peers", "calendar"])
def test_no_estimate_breaks_an_identity_and_no_reading_is_changed(estimator):
    table = tight_city()
    recording = thinsense.read(table)
    model = Model.fit(recording, recording.start_s, recording.start_s + WEEK * 3600, estimator)
    heard = table.sample(frac=0.5, random_state=0)
    filled = thinsense.fill(model, heard, mean=True).astype({"station": str, "quantity": str})
    wide = filled.pivot(index=["time", "station"], columns="quantity")
    for value in (wide["mean"], wide["value"]):
        assert (value["no2"] + value["no"] <= value["nox"] * (1 + 1e-6)).all()
        assert (value["no2"] <= value["nox"]).all() and (value["pm25"] <= value["pm10"]).all()
    estimated = filled[filled["source"] != "measured"]
    assert estimated["value"].between(estimated["low"], estimated["high"]).all()
    assert (estimated["low"] < estimated["high"]).all()
    assert not (wide["high", "pm25"] > value["pm10"].where(wide["low", "pm10"].isna())).any()
    sent = filled.merge(heard, on=["time", "station", "quantity"], suffixes=("", "_sent"))
    np.testing.assert_allclose(sent["reading"].fillna(sent["value"]), sent["value_sent"], 1e-6)
