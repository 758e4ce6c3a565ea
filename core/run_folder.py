"""A finished run, read back from its folder."""

import json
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
