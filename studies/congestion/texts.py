"""Reports as the paper's models see them: cleaned, sampled, embedded and aligned with speeds."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from thinsense.base.arrays import Floats, Ints
from thinsense.base.errors import InputError
from thinsense.base.progress import ProgressCallback
from thinsense.city.times import format_time
from thinsense.models.congestion.text import Encoder, clean
from thinsense.studies.congestion import published
from thinsense.studies.congestion.speeds import Speeds

MIN_CHARACTERS = 3
"""Our reading of the paper, which removes "extremely short" texts."""
_TEXTS_PER_PROGRESS_REPORT = 512


def sampled(reports: pd.DataFrame, speeds: Speeds, most: int = published.REPORTS) -> pd.DataFrame:
    """Return up to `most` reports from the time of the speeds, cleaned and oldest first.

    The sample is the same on every run.
    """
    within = reports[reports["time_s"].between(*speeds.times_s[[0, -1]])]
    if within.empty:
        raise InputError(
            f"the reports ({_period(reports['time_s'], speeds.timezone)}) share no time with "
            f"the speeds ({_period(speeds.times_s, speeds.timezone)}); "
            "give reports from the same period, or none"
        )
    clean_text = {text: clean(text) for text in within["text"].unique()}
    cleaned = within.assign(text=within["text"].map(clean_text))
    long_enough = cleaned[cleaned["text"].str.len() >= MIN_CHARACTERS]
    if long_enough.empty:
        raise InputError(
            f"no report has {MIN_CHARACTERS} characters left after cleaning; give reports in words"
        )
    sample = long_enough.sample(min(most, len(long_enough)), random_state=0)
    return sample.sort_values(["time_s", "text"], ignore_index=True)


def _period(times_s: Ints, timezone: str) -> str:
    ends_s = times_s.min(), times_s.max()
    return " to ".join(format_time(int(end_s), timezone) for end_s in ends_s)


def align(times_s: Ints, reports_s: Ints, before_s: int, after_s: int) -> tuple[Ints, Ints]:
    """Return, for each time, the first report in its window and the first beyond it.

    The paper's two-pointer scan finds the same.
    """
    first = reports_s.searchsorted(times_s - before_s, "left")
    stop = reports_s.searchsorted(times_s + after_s, "right")
    return first, stop


@dataclass(frozen=True, eq=False)
class Texts:
    """The study's reports in order of time, with one embedding for each distinct text."""

    time_s: Ints
    text: Ints
    """Each report's row of `distinct` and of `embeddings`."""
    distinct: list[str]
    embeddings: Floats

    @classmethod
    def of(
        cls, reports: pd.DataFrame, encoder: Encoder | None, on_progress: ProgressCallback
    ) -> "Texts":
        """Embed a table of reports. With no encoder, it must be empty."""
        text, distinct = pd.factorize(reports["text"])
        embeddings = np.zeros((len(distinct), encoder.size if encoder else 1), np.float32)
        if encoder:
            for first in range(0, len(distinct), _TEXTS_PER_PROGRESS_REPORT):
                on_progress("Embedding the reports", first / len(distinct))
                chunk = slice(first, first + _TEXTS_PER_PROGRESS_REPORT)
                embeddings[chunk] = encoder.embed(distinct[chunk].tolist())
        return cls(reports["time_s"].to_numpy(), text, distinct.tolist(), embeddings)

    def shuffled(self, times_s: Ints, seed: int) -> "Texts":
        """Return the same reports at random times.

        Swapping only their texts would keep how many of them come in a rush hour.
        """
        rng = np.random.default_rng(seed)
        moved_s = np.sort(rng.integers(times_s[0], times_s[-1], len(self.text), endpoint=True))
        return replace(self, time_s=moved_s, text=rng.permutation(self.text))
