"""The folder that a study writes: its page, and a CSV for each table."""

from pathlib import Path

from thinsense.city.errors import InputError
from thinsense.dashboards.page import check_page

PAGE = "report.html"


def checked_folder(out: str | Path, own_table: str) -> Path:
    """It must be new, empty or an earlier result of the one study that writes `own_table`."""
    folder = Path(out).expanduser()
    check_page(folder / PAGE)
    ours = (folder / PAGE).exists() and (folder / f"{own_table}.csv").exists()
    if folder.exists() and not ours and any(folder.iterdir()):
        raise InputError(f"{folder} holds other files than this study's; give a new or empty folder with --out")
    return folder


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {folder} ({error.strerror}); choose another --out") from None
