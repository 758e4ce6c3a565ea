"""What the core publishes for others to use: estimates, marked as such, and forecasts."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from thinsense.broker.messages import Message
from thinsense.broker.topics import Topics
from thinsense.city.layout import Layout
from thinsense.city.times import format_time
from thinsense.core.congestion.model import CongestionModel, Forecasts
from thinsense.core.dmf.model import Estimates


def estimate_messages(
    layout: Layout, topics: Topics, group: int, time_s: int, estimates: Estimates, provisional: bool
) -> Iterator[Message]:
    """One for each station that has an estimate in this slot."""
    column = np.flatnonzero(~np.isnan(estimates.low[-1]))
    channels = layout.channels.iloc[column + layout.groups[group].channels.start]
    bands = np.column_stack([estimates.value[-1], estimates.low[-1], estimates.high[-1]])[column].astype(float).round(3)
    stations: dict[str, dict[str, Any]] = {}
    for channel, (value, low, high) in zip(channels.itertuples(), bands.tolist(), strict=True):
        stations.setdefault(channel.station, {})[channel.quantity] = {
            "value": value,
            "low": low,
            "high": high,
            "unit": channel.unit,
        }
    head = {"time": format_time(time_s, layout.timezone), "source": "estimated", "provisional": provisional}
    for station, readings in stations.items():
        text = json.dumps({"station": station, **head, "readings": readings}, ensure_ascii=False)
        yield Message(topics.estimate(station), text.encode(), 0 if provisional else 1)


def forecast_message(topics: Topics, model: CongestionModel, forecasts: Forecasts) -> Message:
    table = model.table(forecasts.times_s[-1:], forecasts.probabilities[-1:])
    table["time"] = format_time(int(forecasts.times_s[-1]), model.layout.timezone)
    return Message(topics.forecast, table.to_json(orient="records", double_precision=4).encode())
