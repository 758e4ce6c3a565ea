"""Resumes a run: from its checkpoint, or failing that from its folder, and then its journal."""

import sqlite3
from contextlib import closing, suppress
from dataclasses import replace

from thinsense.base.array_files import named, under
from thinsense.base.errors import InputError
from thinsense.city.layout import Layout
from thinsense.core.engine import Engine
from thinsense.core.ingest.arrival import Arrival
from thinsense.core.ingest.ledger import Ledger
from thinsense.core.ingest.real_sensors import ClosedSpan, RealSensors
from thinsense.core.models import ModelFolders, Models
from thinsense.core.resume.checkpoints import keep_model, restore_checkpoint, write_checkpoint
from thinsense.core.resume.folder_recovery import restore_from_folder, seal_stored_values
from thinsense.core.resume.old_checkpoints import current_arrays, unstored_readings_of_format_1
from thinsense.core.settings import Setup
from thinsense.core.snapshots import Prefix
from thinsense.core.storage.journal import Checkpoint, Journal
from thinsense.core.storage.store import Store
from thinsense.models.storage import ESTIMATION, describe_model


def resume(models: Models, setup: Setup, journal: Journal) -> Engine:
    """Return an engine that has all that the journal's run had received. The caller closes it."""
    if setup.is_real_city:
        _finish_former_model(models, journal)
    return _Recovery(models, setup, journal).run()


def begin_real_city(engine: Engine, journal: Journal, now_s: float) -> None:
    """Start or go on with a real city's run.

    This writes, and may fail, so it comes before the broker hands over what it has kept.
    """
    source = engine.source
    source.begin(int(now_s))
    engine.write_folder()
    write_checkpoint(engine, journal)
    keep_model(engine.status(), journal)


class _Recovery:
    """Builds an engine, and brings it and its ledger to where the last core stopped."""

    def __init__(self, models: Models, setup: Setup, journal: Journal) -> None:
        self._models = models
        self._setup = setup
        self._journal = journal
        self._layout = models.dmf.layout
        self._store = Store(journal.run_folder, self._layout, setup.retention_s)
        self._real = RealSensors(self._layout, models.dmf.plausible, setup.retention_s)
        self._engine = Engine(models, setup, self._store, self._real)
        self._ledger = _open_ledger(self._layout, journal)

    def run(self) -> Engine:
        try:
            self._restore()
            self._replay()
            self._journal.skip_to(self._ledger.segment)
        except BaseException:
            self._engine.close()
            self._ledger.close()
            raise
        return self._engine

    def _restore(self) -> None:
        """Bring the engine and the ledger to the start of one segment, the ledger's `segment`."""
        checkpoint = self._journal.load()
        if checkpoint and self._fits(checkpoint):
            self._restore_from(checkpoint)
            return
        self._real.use_ledger(self._ledger)
        if self._setup.is_real_city:
            first_uncounted = checkpoint.segment if checkpoint else 0
            restore_from_folder(self._engine, self._journal, self._ledger, first_uncounted)
            if checkpoint:  # the redeliveries name no channel, so they suit any layout
                redeliveries = under(Prefix.REDELIVERIES, checkpoint.arrays)
                self._engine.restore(named(Prefix.REDELIVERIES, redeliveries))
        elif self._journal.is_whole:
            self._ledger.rewind(0)
        else:
            raise InputError(
                f"the checkpoint in {self._journal.folder} is missing or damaged, so this "
                "simulated run cannot go on; what it stored stays, and its scenario.yaml gives the "
                "whole run in another --out"
            )

    def _fits(self, checkpoint: Checkpoint) -> bool:
        """Say whether the checkpoint is of these channels, and the ledger that it needs is here."""
        needs_ledger = self._setup.is_real_city and checkpoint.format > 1
        if needs_ledger and self._ledger.segment < checkpoint.segment:
            return False
        return checkpoint.layout == self._layout.fingerprint

    def _restore_from(self, checkpoint: Checkpoint) -> None:
        arrays = current_arrays(checkpoint, self._models, self._setup)
        restore_checkpoint(self._engine, self._journal, arrays, checkpoint.segment)
        self._ledger.rewind(checkpoint.segment)
        self._real.use_ledger(self._ledger)
        if checkpoint.format == 1 and (self._setup.live or self._real.uplinks().any()):
            self._fill_ledger_from_format_1(checkpoint)

    def _fill_ledger_from_format_1(self, checkpoint: Checkpoint) -> None:
        source = self._engine.source
        if source.start_s is None or source.closed_s is None:
            return
        span = ClosedSpan(source.start_s, source.closed_s)
        seal_stored_values(self._journal.run_folder, self._layout, self._ledger, span.closed_s)
        readings = unstored_readings_of_format_1(checkpoint, self._layout)
        for identity, reading in enumerate(readings, 1):
            arrival = Arrival(int(reading.time_s), int(reading.time_s))
            self._real.add_reading(reading, identity, False, arrival, span)

    def _replay(self) -> None:
        """Take in the journal's later messages, closing steps between them as the last core did."""
        for record in self._journal.records(self._ledger.segment, self._journal.segment):
            self._close_until(record.closed_s)
            self._engine.receive(record.messages, record.arrival)
        self._close_until(self._store.found_until_s)  # so that a reading for a stored slot is late

    def _close_until(self, time_s: int) -> None:
        engine = self._engine
        source = engine.source
        while (source.closed_s or 0) < time_s and engine.advance(time_s, overdue=True):
            if engine.flush_is_due:
                engine.flush()


def _finish_former_model(models: Models, journal: Journal) -> None:
    """If the run's last model had other channels, store all that came for it."""
    folder = journal.folder / "model"
    setup_path = journal.folder / "setup.json"
    if not setup_path.exists():
        return
    try:
        layout = Layout.from_dict(describe_model(folder, ESTIMATION)["layout"])
        if layout.fingerprint == models.dmf.layout.fingerprint:
            return
        former = Models.load(ModelFolders(folder))
        setup = Setup.model_validate_json(setup_path.read_bytes())
    except (InputError, ValueError, KeyError):
        return  # a kill cut the copy short, just after a checkpoint
    with suppress(InputError):  # the new forecaster may need the new channels
        former = Models.load(replace(models.folders, dmf=folder))
    with closing(_Recovery(former, setup, journal).run()) as engine:
        engine.write_folder()
        write_checkpoint(engine, journal)


def _open_ledger(layout: Layout, journal: Journal) -> Ledger:
    path = journal.folder / "ledger.sqlite"
    try:
        with journal.writing(sqlite3.OperationalError):
            return Ledger(layout, path)
    except sqlite3.DatabaseError:
        raise InputError(
            f"{path} is damaged; remove it, and the run goes on from its folder and journal"
        ) from None
