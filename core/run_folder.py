"""A finished run, read back from its folder."""

import json
import math
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from thinsense.city.errors import InputError
from thinsense.core.store import FORMAT


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    @cached_property
    def summary(self) -> dict[str, Any]:
        try:
            summary: dict[str, Any] = json.loads((self.folder / "summary.json").read_bytes())
            version = summary["format"]
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{self.folder} has no readable summary.json; give the folder of a finished run") from None
        if version != FORMAT:
            raise InputError(f"the run {self.folder} has format {version}, not {FORMAT}; upgrade thinsense")
        return summary

    def figures(self) -> dict[str, float]:
        """The summary's main figures, flat. What was not measured is NaN."""
        summary = self.summary

        def number(value: float | None) -> float:
            return math.nan if value is None else value

        (link, energy_j), (all_link, all_energy_j) = (
            (number(costs["bytes"]["link"]), sum(map(number, costs["energy_j"].values())))
            for costs in (summary, summary["all_on"])
        )
        ratios = [score["mae"] / score["calendar_mae"] for score in summary["error"].values() if score["calendar_mae"]]
        return {
            "link_bytes": link,
            "bytes_share": link / (all_link or math.nan),
            "energy_j": energy_j,
            "energy_share": energy_j / (all_energy_j or math.nan),
            "delivered_share": number(summary["uplinks"]["delivered"]) / (summary["uplinks"]["sent"] or math.nan),
            "relative_error": sum(ratios) / len(ratios) if ratios else math.nan,
            **{
                f"{key}_{name}": score[key]
                for name, score in summary["error"].items()
                for key in ("mae", "calendar_mae")
            },
            **{
                f"{key}_{h}": score[key]
                for h, score in summary["congestion"].items()
                for key in ("macro_f1", "persistence_macro_f1")
            },
        }

    def readings(self, last_parts: int = 0) -> pd.DataFrame:
        """All of them, or those of the last few parts."""
        return self._parts("readings", last_parts)

    def forecasts(self, last_parts: int = 0) -> pd.DataFrame:
        return self._parts("forecasts", last_parts)

    def nodes(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "nodes.parquet")

    def distrusted(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "distrusted.parquet")

    def _parts(self, name: str, last: int) -> pd.DataFrame:
        parts = sorted((self.folder / name).glob("part-*.parquet"))[-last:]
        return pd.read_parquet(parts) if parts else pd.DataFrame()
