"""Station ids without the number format that a spreadsheet gave them."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from thinsense.city.readers.sheet import Factorized, Sheet, combinations

_SCIENTIFIC = re.compile(r"[1-9](?:[.,](?P<decimals>\d+))?[eE]\+(?P<exponent>\d\d?)")


def factorize_ids(sheet: Sheet, *columns: int) -> Factorized:
    """Return each row's position among the distinct plain ids, and those ids.

    Several columns make one id, joined with a hyphen. It is blank if all of them are.
    """
    position, combined = combinations(*(_plain_column(sheet, n) for n in columns))
    joined = ["-".join(filter(None, parts)) for parts in combined]
    merged, ids = pd.factorize(np.array(joined, object))
    return merged[position], list(ids)


def _plain_column(sheet: Sheet, column: int) -> Factorized:
    position, texts = sheet.factorize(column)
    if pa.types.is_floating(sheet.columns[column].type):
        texts = [_all_digits(text) if text else "" for text in texts]
    return position, plain_ids(sheet, texts)


def read_ids(sheet: Sheet, *columns: int) -> np.ndarray:
    """Return each row's plain id."""
    position, ids = factorize_ids(sheet, *columns)
    return np.asarray(np.array(ids, object)[position])


def plain_ids(sheet: Sheet, texts: Sequence[str]) -> list[str]:
    """Turn `400001.0`, `400,001` and `4.00001E+05` into `400001`, and refuse a rounded id.

    Any run of spaces, a no-break one too, becomes one space.
    """
    scientific = {text: found for text in texts if (found := _SCIENTIFIC.fullmatch(text))}
    decimals = max((len(found["decimals"] or "") for found in scientific.values()), default=0)
    for text, found in scientific.items():
        if int(found["exponent"]) > decimals:
            raise sheet.error(
                f"has the id {text!r}, which a spreadsheet has rounded; "
                "format the ids as text and export it again"
            )
    group_marks = ".' " if sheet.separator == ";" else ",' "
    whole_number = re.compile(rf"([1-9]\d{{0,2}}(?:[{group_marks}]\d{{3}})+|\d+)(?:[.,]00?)?")
    ids = []
    for text in texts:
        spelled_out = _all_digits(text) if text in scientific else text
        whole = whole_number.fullmatch(unicodedata.normalize("NFKC", spelled_out))
        ids.append(re.sub(r"\D", "", whole[1]) if whole else " ".join(spelled_out.split()))
    return ids


def _all_digits(number: str) -> str:
    return f"{float(number.replace(',', '.')):.16g}"
