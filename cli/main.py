"""The `thinsense` command."""

import signal
import sys

from typer import Typer

from thinsense.city.errors import InputError
from thinsense.cli import run_commands
from thinsense.cli.tables import errors

app = Typer(
    help="Simulate a city's sensor network over real MQTT, and learn which sensors it can do without.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(run_commands.app)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="thinsense")
    except InputError as error:
        errors.print(f"error: {error}")
        sys.exit(1)
