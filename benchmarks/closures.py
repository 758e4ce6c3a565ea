"""NO2 at Madrid's stations that are closed for years, part-time, or visited for two weeks.

python benchmarks/closures.py DATA_FOLDER [--only closed part-time retrained campaigns] [--tuning]

docs/estimation.md has the protocols and the figures.
"""

import numpy as np
import pandas as pd
from protocols import USED, arguments, completed, well_covered, without, years

import thinsense
from thinsense.city.quantities import POLLUTANTS
from thinsense.models.estimation.hiding import retired
from thinsense.models.estimation.model import Model
from thinsense.models.estimation.rivals import least_squares

FORTNIGHT = 14 * 24  # in hourly slots


def thirds(city):
    """Yield the channels of every third air station, in the order of their numbers."""
    stations = city.layout.channels["station"].astype(str)
    air = sorted({name for name in stations if name.startswith("air-")}, key=lambda s: int(s[4:]))
    for first in range(3):
        yield stations.isin(air[first::3]).to_numpy()


def is_no2(city):
    """Say which channels are of NO2."""
    return (city.layout.channels["quantity"] == "no2").to_numpy()


def readings(city, span):
    """Return the readings of a span, by slot and channel."""
    return city.window(*span)[0].values


def times_of(city, span):
    """Return the local time of each hour of a span."""
    times = pd.to_datetime(np.arange(*span, 3600), unit="s", utc=True)
    return times.tz_convert(city.layout.timezone)


def by_station_and_year(city, span, hidden, estimates, rival):
    """Score NO2: a row for each year of each station that has hidden readings in it."""
    truth, year_of = readings(city, span), times_of(city, span).year
    hidden = hidden & ~np.isnan(truth) & is_no2(city)
    rows = []
    for year in year_of.unique():
        for channel in np.flatnonzero(hidden[year_of == year].any(0)):
            scored = hidden[:, channel] & (year_of == year), channel
            whole_year = ~np.isnan(truth[:, channel]) & (year_of == year), channel
            true, total = truth[scored], truth[whole_year].sum()
            in_band = (estimates.low[scored] <= true) & (true <= estimates.high[scored])
            rows.append(
                {
                    "MAE": np.abs(estimates.value[scored] - true).mean(),
                    "rival's MAE": np.abs(rival[scored] - true).mean(),
                    "annual mean, %": 100 * abs(estimates.mean[whole_year].sum() / total - 1),
                    "of medians, %": 100 * abs(estimates.value[whole_year].sum() / total - 1),
                    "rival's, %": 100 * abs((rival[scored] - true).sum()) / total,
                    "in band, %": 100 * in_band.mean(),
                }
            )
    return pd.DataFrame(rows)


def show(name, scores):
    """Print the means of the rows."""
    scores = pd.concat(scores)
    figures = "; ".join(f"{column} {mean:.2f}" for column, mean in scores.mean().items())
    print(f"{name} ({len(scores)} station-years): {figures}", flush=True)


def regressed(city, train, test, closed):
    """Return least squares' estimates, from the stations that are not closed."""
    heard = np.where(closed, np.nan, readings(city, test))
    return least_squares(readings(city, train), heard, city.layout.quantity_of)


def closed_spans(tuning):
    """Return the spans to train on and to score. Tuning looks back to 2019."""
    return (
        (years(2022, 2023), years(2019, 2020)) if tuning else (years(2019, 2020), years(2020, 2024))
    )


def closed_for_years(madrid, tuning):
    """Close each third of the stations, and estimate them live. The rival is least squares."""
    train, test = closed_spans(tuning)
    for name, quantities in (("air alone", POLLUTANTS), ("with weather and traffic", USED)):
        city = well_covered(madrid, quantities, train)
        model, scores = Model.fit(city, *train), []
        for closed in thirds(city):
            estimates = completed(model, city, test, retired(city.layout, ~closed))
            rival = regressed(city, train, test, closed)
            scores.append(by_station_and_year(city, test, closed, estimates, rival))
        show(f"Closed, {name}", scores)


def part_time(madrid, tuning):
    """Hear each third on days 1 to 7 of each month, and fill the rest from both sides."""
    train, test = closed_spans(tuning)
    city = well_covered(madrid, POLLUTANTS, train)
    model, scores = Model.fit(city, *train), []
    for away in thirds(city):
        hidden = np.outer(times_of(city, test).day > 7, away)
        heard = without(city, test, hidden)
        estimates = completed(model, heard, test, causal=False)
        rival = _refitted_monthly(city, train, test, away, readings(heard, test))
        scores.append(by_station_and_year(city, test, hidden, estimates, rival))
    show("A week a month", scores)


def _refitted_monthly(city, train, test, away, heard):
    """Return least squares, plus its mean miss in each month's visit."""
    fitted = regressed(city, train, test, away)
    months = times_of(city, test).strftime("%Y-%m")
    return fitted + pd.DataFrame(heard - fitted).groupby(months).transform("mean").fillna(0).values


def retrained(madrid, tuning):
    """Train on 2019, and again with the kept stations' later years. The first is the rival."""
    split = 2021 if tuning else 2022
    first, longer, test = (
        years(2019, 2020),
        years(2019, split),
        years(split, 2022 if tuning else 2024),
    )
    city = well_covered(madrid, POLLUTANTS, first)
    model, scores = Model.fit(city, *first), []
    for closed in thirds(city):
        hide = retired(city.layout, ~closed)
        history = without(city, longer, np.outer(times_of(city, longer).year > 2019, closed))
        estimates = completed(Model.fit(history, *longer), city, test, hide)
        rival = completed(model, city, test, hide).value
        scores.append(by_station_and_year(city, test, closed, estimates, rival))
    show("Retrained", scores)


def campaigns(madrid, tuning):
    """Fill a year from one fortnight at each station. The rival is a ratio to the others' mean."""
    span = years(2021, 2022) if tuning else years(2022, 2023)
    city = well_covered(madrid, POLLUTANTS, span)
    truth, scores = readings(city, span), []
    fortnight_of = np.arange(len(truth))[:, None] // FORTNIGHT
    for offset in (0, 13):
        for visited in thirds(city):
            hidden = visited & (fortnight_of != (city.layout.station_of + offset) % 26)
            heard = without(city, span, hidden)
            estimates = completed(Model.fit(heard, *span), heard, span, causal=False)
            others = pd.DataFrame(truth[:, is_no2(city) & ~visited]).mean(axis=1).interpolate()
            seen = pd.DataFrame(readings(heard, span))
            ratio = seen.sum() / seen.notna().mul(others, axis=0).sum()
            has_campaign = (seen.count() > FORTNIGHT / 2).to_numpy()
            rival = np.outer(others, ratio)
            scores.append(by_station_and_year(city, span, hidden & has_campaign, estimates, rival))
    show("Two-week campaigns", scores)


STUDIES = {
    "closed": closed_for_years,
    "part-time": part_time,
    "retrained": retrained,
    "campaigns": campaigns,
}

if __name__ == "__main__":
    chosen = arguments(__doc__, STUDIES)
    recording = thinsense.read(chosen.data / "madrid")
    for study in chosen.only:
        STUDIES[study](recording, chosen.tuning)
