"""Which files the readers open."""

from pathlib import Path

from thinsense.city.readers.files import _reading, _tables, _walk
from thinsense.city.readers.options import ReadOptions


def files_read(*sources: object, options: ReadOptions | None = None) -> list[Path]:
    """Return the files that reading these sources with these options opens.

    A file gives itself and a folder each table under it. A source that is no path gives none.
    """
    listed = (options.stations, options.graph) if options else ()
    paths = [Path(source).expanduser() for source in (*sources, *listed) if isinstance(source, str | Path)]
    return [file for path in paths for file in (_tables_in(path) if path.is_dir() else [path])]


def _tables_in(folder: Path) -> list[Path]:
    with _reading(str(folder)):
        names = [file.relative_to(folder).as_posix() for file in _walk(folder)]
    return [folder / name for name in _tables(names, [])]
