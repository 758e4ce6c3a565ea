"""Converts readings to their quantity's unit, and drops those outside its possible range."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from thinsense.base.arrays import Bools, Floats
from thinsense.base.errors import InputError
from thinsense.base.notes import some
from thinsense.city.quantities import quantity
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.names import quantity_of
from thinsense.city.readers.numbers import loose_numbers
from thinsense.city.readers.sheet_readings import SheetReadings
from thinsense.city.readers.units import conversion, kept_unit, known_unit
from thinsense.city.suspects.error_codes import ERROR_CODES

_MISSING_CODES = np.array([*ERROR_CODES, *-ERROR_CODES, -200, -99, -9, -1, 99, 99.9], np.float32)
"""What is commonly written for no reading. The small ones stand out only against a stated range."""
_ZERO_DRIFT_ONE_IN = 50
"""A sensor's zero may wander by one part in this of its range, as a pyranometer's does at night."""
_WRONG_UNIT_ONE_IN = 10
_WRONG_UNIT_VALUES = 3
"""The unit is wrong if over one reading in ten is out of range, with this many different values."""
_NOTED_LOSS_ONE_IN = 20
"""A channel that loses over one reading in this many to the range is named."""


def without_missing_codes(sheet: SheetReadings, context: ReadContext) -> SheetReadings:
    """Return a sheet's readings without those that the options mark as missing."""
    codes = loose_numbers(context.options.missing)
    if not codes:
        return sheet
    is_code = np.isin(sheet.value, np.array(codes, np.float32))
    context.drop("marked missing", is_code)
    return sheet.where(~is_code)


def _small_negatives(sheet: SheetReadings, as_written: Floats) -> Bools:
    """Say which values are an analyser's noise around zero.

    If a channel's only such values are -1 and -9, they are more likely codes for no reading.
    """
    margins = np.array([quantity(one.quantity).below_zero for one in sheet.channels], np.float32)
    rows = np.flatnonzero(sheet.value < 0)
    rows = rows[sheet.value[rows] >= -margins[sheet.channel[rows]]]
    noisy_channels = sheet.channel[rows[~np.isin(as_written[rows], _MISSING_CODES)]]
    is_noise = np.zeros(len(sheet.value), bool)
    is_noise[rows] = np.isin(sheet.channel[rows], noisy_channels)
    return is_noise


class ValueChecker:
    """Settles one unit for each quantity of a read, and checks each sheet's values in it."""

    def __init__(self, sheets: Sequence[SheetReadings], context: ReadContext) -> None:
        self._context = context
        self._given_units = {
            quantity_of(name): known_unit(unit, quantity_of(name)) or unit
            for name, unit in context.options.units.items()
        }
        self.units = self._kept_units(sheets)
        """The unit in which each quantity is held."""
        self._note_assumed_units(sheets)

    def _note_assumed_units(self, sheets: Sequence[SheetReadings]) -> None:
        unstated = dict.fromkeys(
            name
            for sheet in sheets
            if not sheet.has_known_units
            for _, name, unit in compress(sheet.channels, sheet.has_readings)
            if not (unit or name in self._given_units)
        )
        if assumed := [f"{name} in {self.units[name]}" for name in unstated if self.units[name]]:
            self._context.note(
                f"no unit is stated, so these are assumed: {', '.join(assumed)}; "
                "--unit gives another"
            )

    def _kept_units(self, sheets: Sequence[SheetReadings]) -> dict[str, str]:
        stated: dict[str, str] = {}
        for sheet in sheets:
            for _, name, unit in sheet.channels:
                stated[name] = self._given_units.get(name) or stated.get(name) or unit
        if absent := sorted(set(self._given_units) - set(stated)):
            names = ", ".join(name for name in stated if name)
            raise InputError(
                f"--unit names {absent[0]}, which the data does not have; it has {names}"
            )
        return {name: kept_unit(name, unit) for name, unit in stated.items()}

    def possible(self, sheet: SheetReadings) -> SheetReadings:
        """Return a sheet's possible readings in `units`. Raise InputError if a unit seems wrong."""
        sheet = without_missing_codes(sheet, self._context)
        if not len(sheet.value):
            return sheet
        as_written = sheet.value
        sheet = self._converted(sheet)

        names = np.array([channel.quantity for channel in sheet.channels])
        quantities = [quantity(channel.quantity) for channel in sheet.channels]
        low = np.array([one.low for one in quantities], np.float32)[sheet.channel]
        high = np.array([one.high for one in quantities], np.float32)[sheet.channel]
        is_kept = (sheet.value >= low) & (sheet.value <= high) & np.isfinite(sheet.value)
        is_kept |= _small_negatives(sheet, as_written)
        is_zero_speed = (names == "speed")[sheet.channel] & (sheet.value == 0)
        self._context.drop("zero speed, which means no reading", is_zero_speed)
        self._context.drop("impossible value", ~is_kept & ~is_zero_speed)

        if not sheet.has_known_units:
            for name in sorted(set(names.tolist())):
                rows = (names == name)[sheet.channel] & ~is_zero_speed
                self._check_unit(sheet, name, rows)
                self._note_losses(sheet, name, rows, rows & ~is_kept)
                self._note_likely_codes(name, as_written[rows & is_kept])
        return sheet if is_kept.all() else sheet.where(is_kept)

    def _converted(self, sheet: SheetReadings) -> SheetReadings:
        # The unit of a channel with no reading is never a reason to stop.
        sources = [
            (name, self._given_units.get(name, unit) if is_read else "")
            for (_, name, unit), is_read in zip(sheet.channels, sheet.has_readings, strict=True)
        ]
        conversions = {
            (name, unit): conversion(name, unit or self.units[name], self.units[name])
            for name, unit in dict.fromkeys(sources)
        }
        changed = sorted(source for source, rule in conversions.items() if rule != (1, 0))
        if not changed:
            return sheet
        for name, unit in changed:
            self._context.note(f"{name} is converted from {unit} to {self.units[name]}")
        factor, addend = np.array([conversions[source] for source in sources]).T
        value = sheet.value * factor[sheet.channel] + addend[sheet.channel]
        return replace(sheet, value=value.astype(np.float32))

    def _check_unit(self, sheet: SheetReadings, name: str, rows: Bools) -> None:
        """Refuse many different values out of range: in another unit, the rest are wrong too."""
        known, value = quantity(name), sheet.value[rows]
        drift = (known.high - known.low) / _ZERO_DRIFT_ONE_IN
        beyond = value[(value > known.high) | (value < known.low - drift)]
        beyond = beyond[np.isfinite(beyond) & ~np.isin(beyond, _MISSING_CODES)]
        are_many = _WRONG_UNIT_ONE_IN * len(beyond) > len(value)
        if are_many and len(np.unique(beyond)) >= _WRONG_UNIT_VALUES:
            example = np.sort(beyond)[len(beyond) // 2]
            raise InputError(
                f"{sheet.name} has {name} values such as {example:g}, beyond {self._range(name)}; "
                f"give their unit with --unit {name}=UNIT, such as '0.1 {self.units[name]}', "
                "or another name to keep them as written"
            )

    def _note_losses(self, sheet: SheetReadings, name: str, rows: Bools, lost: Bools) -> None:
        """Name the stations that lose many readings to the range.

        One station in the wrong unit has too few readings for the whole file to be refused.
        """
        if not lost.any():
            return
        losses = np.bincount(sheet.channel[lost], minlength=len(sheet.channels))
        counts = np.bincount(sheet.channel[rows], minlength=len(sheet.channels))
        worst = np.flatnonzero(_NOTED_LOSS_ONE_IN * losses > counts)
        if len(worst):
            stations = some([sheet.channels[n].station for n in worst.tolist()], 3)
            example = sheet.value[lost & (sheet.channel == worst[0])][0]
            self._context.note(
                f"{name} at {stations} loses {losses[worst].sum():,} of {counts[worst].sum():,} "
                f"readings, such as {example:g}, beyond {self._range(name)}; "
                "if they are in another unit, state it, or give them another name"
            )

    def _note_likely_codes(self, name: str, as_written: Floats) -> None:
        """Point out a usual code for no reading that is possible, but far from the other values."""
        is_code = np.isin(as_written, _MISSING_CODES)
        if not is_code.any() or is_code.all():
            return
        low, high = np.percentile(as_written[~is_code], [0.5, 99.5])
        for code in np.unique(as_written[is_code]).tolist():
            is_far = max(code - high, low - code) > (high - low) / 2
            if is_far or (code < -1 and low >= 0):
                count = np.count_nonzero(as_written == code)
                self._context.note(
                    f"{name} is {code:g} {count:,} time(s); "
                    f"if that means no reading, give --missing {code:g}"
                )

    def _range(self, name: str) -> str:
        known = quantity(name)
        return f"the possible {known.low:g} to {known.high:g} {self.units[name]}".rstrip()
