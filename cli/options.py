"""Options that several commands share, and how a dataclass of options becomes part of a command."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from thinsense.base.errors import InputError

_LARGEST_PORT = 65535
_LARGEST_SEED = (1 << 32) - 1


def option(metavar: str, text: str, **more: Any) -> Any:
    """Declare an option by what stands for its value, and its help."""
    return Option(metavar=metavar, help=text, **more)


def output_option(metavar: str, text: str) -> Any:
    """Declare `--output`, or `-o` for short."""
    return Option("--output", "-o", metavar=metavar, help=text)


Data = Annotated[Path, Argument(help="A file or a folder of readings.", show_default=False)]
ModelFolder = Annotated[Path, Argument(help="A trained model's folder.", show_default=False)]
ModelOutput = Annotated[Path, output_option("MODEL", "The folder for the model.")]
TableOutput = Annotated[Path, output_option("FILE", "A .csv, .csv.gz or .parquet file.")]
PageOutput = Annotated[Path, output_option("FILE", "The HTML page.")]
Port = Annotated[int, Option(min=0, max=_LARGEST_PORT, help="The core's HTTP port.")]
Host = Annotated[str, option("ADDRESS", "The core's address. Off loopback, changes need a token.")]
Seed = Annotated[int, option("N", "One seed gives one result.", min=0, max=_LARGEST_SEED)]
PartSettings = Annotated[list[str] | None, option("KEY=VALUE", "A setting of the chosen --model.")]
Force = Annotated[
    bool,
    Option("--force", help="Replace what is not an earlier output of this kind. Never an input."),
]


def split_list(text: str) -> list[str]:
    """Read a list that is written as `a,b`."""
    return [item.strip() for item in text.split(",")]


def gathered(lists: Iterable[tuple[str, list[Any]]]) -> dict[str, list[Any]]:
    """Return the values under each name. An option that repeats a name adds to them."""
    values: dict[str, list[Any]] = {}
    for name, more in lists:
        values.setdefault(name, []).extend(more)
    return values


def parse_pairs(items: list[str] | None, name: str) -> dict[str, str]:
    """Read the option `name`, which is written as `a=1,b=2`, once or several times."""
    text = ",".join(items or [])
    parts = [part.partition("=") for part in text.split(",")] if items else []
    if not all(key.strip() and value.strip() for key, _, value in parts):
        raise InputError(f"{name} takes NAME=VALUE, not {text!r}")
    return {key.strip(): value.strip() for key, _, value in parts}


def parse_numbers(items: list[str] | None, name: str, signed: bool = False) -> dict[str, float]:
    """Read pairs whose values are numbers. Unless they are `signed`, none may be negative."""
    text = ",".join(items or [])
    rule = "" if signed else ", with no number under zero"
    refusal = InputError(f"{name} takes NAME=NUMBER{rule}, not {text!r}")
    try:
        numbers = {key: float(value) for key, value in parse_pairs(items, name).items()}
    except ValueError:
        raise refusal from None
    if not (signed or all(number >= 0 for number in numbers.values())):
        raise refusal
    return numbers


def part_choice(name: str, settings: list[str] | None) -> dict[str, str]:
    """Return a part's name and its `--setting` options, as a scenario would hold them."""
    return parse_pairs(settings, "--setting") | {"type": name}


def _allow_parts(references: list[str] | None) -> None:
    if references:
        from thinsense.base.parts import allow_parts

        allow_parts(*references)


def part_option(hidden: bool = False) -> Any:
    """Declare `--part`, which takes effect as it is parsed."""
    text = "Let scenarios and models name this part, which is not installed. Its code will run."
    return option("MODULE:CLASS", text, callback=_allow_parts, hidden=hidden)


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the command the dataclass.

    The command also accepts `--part`, which users write after it as readily as before it,
    and a part's own failure ends it with one line.
    """
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    part = Annotated[list[str] | None, part_option(hidden=True)]
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters.append(inspect.Parameter("part", keyword, default=None, annotation=part))

    @functools.wraps(command)
    def call(**given: Any) -> None:
        from thinsense.base.parts import reporting_part_failures

        del given["part"]
        for name, group in groups.items():
            values = {key: given.pop(key) for key in inspect.signature(group).parameters}
            given[name] = group(**values)
        with reporting_part_failures():
            command(**given)

    keywords = [parameter.replace(kind=keyword) for parameter in parameters]
    call.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
    return call
