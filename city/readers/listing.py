"""Which files the readers open."""

from pathlib import Path

from thinsense.city.readers.files import _reading, _tables, _walk


def files_read(data: str | Path) -> list[Path]:
    """Return the files that reading `data` opens: itself, or each table under it if it is a folder."""
    path = Path(data).expanduser()
    if not path.is_dir():
        return [path]
    with _reading(str(path)):
        names = [file.relative_to(path).as_posix() for file in _walk(path)]
    return [path / name for name in _tables(names, [])]
