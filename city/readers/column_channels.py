"""What each column of readings stands for: a quantity, or a station."""

import re
from collections import Counter
from pathlib import PurePath

from thinsense.base.notes import some
from thinsense.city.quantities import QUANTITIES
from thinsense.city.readers.context import ReadContext
from thinsense.city.readers.given_columns import GivenColumns
from thinsense.city.readers.ids import plain_ids
from thinsense.city.readers.names import ROLES, quantity_and_unit, quantity_of, split_unit, words
from thinsense.city.readers.sheet import Sheet
from thinsense.city.readers.sheet_readings import SheetChannel
from thinsense.city.readers.table_columns import TableColumns


def column_channels(
    sheet: Sheet, columns: TableColumns, given: GivenColumns, context: ReadContext
) -> list[SheetChannel]:
    """Return what each column's name says of its readings. The rows say the rest."""
    names = [sheet.header[n] for n in columns.values]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        cure = "give the file one header row, with a different name for each column"
        if len(set(names)) > 1:
            cure += f", or leave these out with --ignore '{repeated[0]}'"
        raise sheet.error(f"has two columns named {repeated[0]!r}; {cure}")
    named = [quantity_and_unit("temperature" if name == "T" else name) for name in names]
    is_one_value = len(names) == 1 and sheet.keys[columns.values[0]] in ROLES["value"]

    def stations_of(quantity: str) -> list[SheetChannel]:
        ids = plain_ids(sheet, [split_unit(name)[0] for name in names])
        return [
            SheetChannel(id_, quantity, unit) for id_, (_, unit) in zip(ids, named, strict=True)
        ]

    if columns.quantity is not None:
        if len(names) == 1:
            return [SheetChannel("", "", named[0][1] or split_unit(names[0])[1])]
        if not columns.station and (given.quantity or _are_numbered(names)):
            return stations_of("")
        cure = f"say which, as in --value-column '{names[0]}'"
        if not columns.station:
            quantity_name = sheet.header[columns.quantity]
            cure += f", or if they are stations, give --quantity-column '{quantity_name}'"
        raise sheet.error(f"may have its readings in any of {some(names)}; {cure}")
    if is_one_value:
        return [SheetChannel("", _stated_quantity(sheet, context) or "value", named[0][1])]
    has_quantity = any(name in QUANTITIES for name, _ in named)
    if given.values and not (has_quantity or given.renamed):
        quantity = _quantity_in_options(sheet, context)
        if quantity and len(names) == 1:
            return [SheetChannel("", quantity, named[0][1])]
        if quantity and not columns.station:
            return stations_of(quantity)
    is_plain = bool(columns.station or given.values or has_quantity)
    if not is_plain and (quantity := _stated_quantity(sheet, context)):
        return stations_of(quantity)
    has_units = len({unit for _, unit in named}) > 1
    if not (is_plain or given.renamed or has_units or (len(names) == 1 and not names[0].isdigit())):
        raise sheet.error(
            f"does not show whether its columns {some(names, 3)} are stations or quantities; name "
            "the stations' quantity, as in --unit no2=ug/m3, or list quantities with --value-column"
        )
    renamed = {sheet.header[n] for n in given.renamed}
    return _quantities(sheet, names, named, renamed)


def _quantities(
    sheet: Sheet, names: list[str], named: list[tuple[str, str]], renamed: set[str]
) -> list[SheetChannel]:
    """Of several columns for one quantity, that which is renamed to it or spells it out gets it."""
    channels = []
    for name, (quantity, unit) in zip(names, named, strict=True):
        rivals = [other for other, (own, _) in zip(names, named, strict=True) if own == quantity]
        for is_owner in (renamed.__contains__, quantity.__eq__):
            rivals = list(filter(is_owner, rivals)) or rivals
        if len(rivals) > 1:
            raise sheet.error(
                f"has several columns for {quantity}: {some(rivals)}; "
                f"say which is meant, as in --rename '{rivals[0]}={quantity}'"
            )
        channels.append(SheetChannel("", quantity if rivals == [name] else name, unit))
    return channels


def _are_numbered(names: list[str]) -> bool:
    """Say whether names differ only in their digits, as `1001A` and `1002A` do."""
    return len({re.sub(r"\d+", "", name) for name in names}) == 1


def _stated_quantity(sheet: Sheet, context: ReadContext) -> str | None:
    """Return the one quantity that `--unit` names, or the file's name, or else the command."""
    expected = context.expected_quantity
    if expected in set(map(quantity_of, sheet.header)):
        expected = None
    in_name = quantity_in_file_name(sheet)
    given = _quantity_in_options(sheet, context)
    # In a folder with a file for each quantity, --unit is about one of the files only.
    if in_name and (context.has_several_files or not given):
        return in_name
    return given or expected


def _quantity_in_options(sheet: Sheet, context: ReadContext) -> str | None:
    """Return the quantity of `--unit`, if it names just one, and no column has that name."""
    given = set(map(quantity_of, context.options.units))
    is_one = len(given) == 1 and given.isdisjoint(map(quantity_of, sheet.header))
    return given.pop() if is_one else None


def quantity_in_file_name(sheet: Sheet) -> str | None:
    """Return the one quantity in a name such as `pm10_2023.csv`, or None."""
    file_name = re.sub(r"(?i)pm2[._]5", "pm25", PurePath(sheet.name).name)
    if (whole := quantity_of(file_name.partition(".")[0])) in QUANTITIES:
        return whole
    singulars = (word.removesuffix("s") for word in words(file_name) if word != "no")
    named = set(map(quantity_of, singulars)) & set(QUANTITIES)
    if "speed" in named:
        named.discard("traffic")  # as in traffic_speeds.csv
    return named.pop() if len(named) == 1 else None
