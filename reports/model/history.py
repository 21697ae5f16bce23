"""What earlier runs saw, in SQLite. It holds observations only: decisions live in regressions."""

import fcntl
import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from shapefuzz.engine.graph import casefile
from shapefuzz.engine.graph.case import Case
from shapefuzz.regressions import finding as findings
from shapefuzz.regressions.finding import Finding
from shapefuzz.regressions.store import StorageError, ensure_writable
from shapefuzz.reports.model import record
from shapefuzz.reports.model.run import Entry, Night, Run

FILE_NAME = "history.sqlite"
SCHEMA_VERSION = 1
APPLICATION_ID = int.from_bytes(b"shfz")
MOST_NIGHTS = 60
_SCHEMA = (
    """CREATE TABLE runs (id INTEGER PRIMARY KEY, command TEXT NOT NULL, started TEXT NOT NULL,
    completed INTEGER NOT NULL DEFAULT 0, options TEXT NOT NULL, record TEXT NOT NULL,
    checkpoint TEXT)""",
    """CREATE TABLE findings (id TEXT PRIMARY KEY, document TEXT NOT NULL,
    reproducer TEXT NOT NULL)""",
    """CREATE TABLE sightings (run INTEGER NOT NULL REFERENCES runs, finding TEXT NOT NULL
    REFERENCES findings, outcome TEXT NOT NULL, status TEXT NOT NULL, hits INTEGER NOT NULL,
    PRIMARY KEY (run, finding))""",
    "CREATE INDEX sightings_of_a_finding ON sightings (finding, run)",
    "CREATE TABLE seeds (token TEXT PRIMARY KEY, oracle TEXT NOT NULL, document TEXT NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
_SEEN = """(SELECT {}(started) FROM sightings s JOIN runs ON runs.id = s.run
    WHERE s.finding = findings.id AND s.outcome = 'failed' AND s.run <= :run)"""
_FINDING = f"document, reproducer, {_SEEN.format('min')}, {_SEEN.format('max')}"


class Checkpoint(NamedTuple):
    """A point from which a run can go on."""

    run: Run
    hits: dict[str, int]
    positions: dict[str, Any]  # of the lanes. With none, all that was counted had been triaged


def _finding(document: str) -> Finding:
    finding = findings.from_json(json.loads(document)).finding
    assert finding is not None
    return finding


def _entry(document: str, reproducer: str, first: str, last: str, **state: Any) -> Entry:
    first_seen, last_seen = (datetime.fromisoformat(day) if day else None for day in (first, last))
    finding = _finding(document)
    return Entry(finding, reproducer, first_seen=first_seen, last_seen=last_seen, **state)


class History:
    """Every write is one transaction, so a kill or a full disk leaves what was there before."""

    def __init__(self, path: Path, *, create: bool = True) -> None:
        self.path, self._open = path, ExitStack()
        if create:
            ensure_writable(path.parent)
        elif not path.is_file():
            raise StorageError(f"{path}: there is no history there")
        with self._blamed():
            connection = sqlite3.connect(path, timeout=120, isolation_level=None)
            self._db = self._open.enter_context(closing(connection))
        with self._transaction():
            self._check_schema()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._open.close()

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, ValueError) as error:
            raise StorageError(f"{self.path}: the history cannot be used: {error}") from None
        except (KeyError, TypeError) as error:
            raise StorageError(f"{self.path}: a record in it is damaged: {error!r}") from None

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._blamed(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def _rows(self, query: str, **values: Any) -> list[Any]:
        with self._blamed():
            return self._db.execute(query, values).fetchall()

    def _check_schema(self) -> None:
        [[application]], [[version]] = map(
            self._rows, ("PRAGMA application_id", "PRAGMA user_version")
        )
        if not self._rows("SELECT 1 FROM sqlite_master"):
            for statement in _SCHEMA:
                self._rows(statement)
        elif application != APPLICATION_ID:
            raise ValueError("it is another program's database")
        elif version != SCHEMA_VERSION:
            raise ValueError(f"a newer shapefuzz wrote it (schema {version}, not {SCHEMA_VERSION})")

    def begin(self, run: Run, options: dict[str, Any]) -> int:
        """The number of a new run, which this process now holds."""
        with self._transaction():
            [[number]] = self._rows(
                """INSERT INTO runs (command, started, options, record)
                VALUES (:command, :started, :options, :record) RETURNING id""",
                command=run.command,
                started=run.started.isoformat(),
                options=json.dumps(options),
                record=json.dumps(record.to_json(run)),
            )
            self.claim(number)
        return int(number)

    def claim(self, number: int) -> bool:
        """Marks a run as in progress until this process ends, unless another has done so."""
        with self._blamed():
            locks = self._open.enter_context(open(f"{self.path}.lock", "ab"))  # noqa: SIM115
            try:
                fcntl.lockf(locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, number)
            except BlockingIOError:
                return False
        return True

    def observe(self, number: int, entries: Sequence[Entry]) -> None:
        with self._transaction():
            for entry in entries:
                facts = entry.finding.facts
                self._rows(
                    "REPLACE INTO findings VALUES (:id, :document, :reproducer)",
                    id=facts.id,
                    document=json.dumps(entry.finding.to_json()),
                    reproducer=entry.reproducer,
                )
                if facts.seed and entry.original:
                    row = facts.seed, facts.spec, json.dumps(casefile.to_json(entry.original))
                    self._db.execute("REPLACE INTO seeds VALUES (?, ?, ?)", row)
            self._sight(number, entries)

    def _sight(self, number: int, entries: Sequence[Entry]) -> None:
        rows = [(number, e.finding.facts.id, e.outcome, e.status, e.hits) for e in entries]
        self._db.executemany("REPLACE INTO sightings VALUES (?, ?, ?, ?, ?)", rows)

    def save(self, number: int, run: Run, positions: dict[str, Any] | None = None) -> None:
        """Records the counts of a run, whose entries have all been observed.

        With the `positions` of its lanes, that is a checkpoint.
        """
        data, hits = record.to_json(run), {e.finding.facts.id: e.hits for e in run.entries}
        with self._transaction():
            self._sight(number, run.entries)
            self._rows(
                """UPDATE runs SET record = :record, checkpoint = coalesce(:point, checkpoint)
                WHERE id = :run""",
                record=json.dumps(data),
                point=json.dumps([data, hits, positions]) if positions else None,
                run=number,
            )

    def complete(self, number: int) -> None:
        """Says that the run's findings have been reported, so that they are no longer news."""
        self._rows("UPDATE runs SET completed = 1, checkpoint = NULL WHERE id = :run", run=number)

    def unfinished(self, command: str) -> list[tuple[int, dict[str, Any]]]:
        """The numbers and options of runs that did not complete, latest first."""
        query = "SELECT id, options FROM runs WHERE command = :c AND NOT completed ORDER BY id DESC"
        with self._blamed():
            return [(n, json.loads(options)) for n, options in self._rows(query, c=command)]

    def checkpoint(self, number: int) -> Checkpoint | None:
        [[text]] = self._rows("SELECT checkpoint FROM runs WHERE id = :run", run=number)
        with self._blamed():
            if not text:
                return None
            data, hits, *positions = json.loads(text)
            return Checkpoint(record.from_json(data), hits, positions[0] if positions else {})

    def past(self) -> list[Entry]:
        """Every finding, with the outcome that a completed run last reported for it, or ""."""
        outcome = """(SELECT outcome FROM sightings s JOIN runs ON runs.id = s.run
            WHERE s.finding = findings.id AND completed AND outcome != 'unjudged'
            ORDER BY run DESC LIMIT 1)"""
        rows = self._rows(f"SELECT {outcome}, {_FINDING} FROM findings ORDER BY id", run=2**62)
        with self._blamed():
            return [_entry(*row, status="", outcome=last or "") for last, *row in rows]

    def entries(self, number: int) -> list[Entry]:
        query = f"""SELECT status, outcome, hits, {_FINDING} FROM sightings
            JOIN findings ON findings.id = finding WHERE run = :run ORDER BY sightings.rowid"""
        rows = self._rows(query, run=number)
        with self._blamed():
            return [_entry(*row, status=s, outcome=o, hits=hits) for s, o, hits, *row in rows]

    def nights(self, number: int) -> list[Night]:
        """The runs of the same command up to this one, oldest first."""
        query = """SELECT id, started, json_extract(record, '$.tally.cases'),
            json_extract(record, '$.seconds'), json_extract(record, '$.completed') FROM runs
            WHERE id <= :run AND command = (SELECT command FROM runs WHERE id = :run)
            ORDER BY id DESC LIMIT :most"""
        counting = "SELECT status, count(*) FROM sightings WHERE run = :run GROUP BY status"
        return [
            Night(
                datetime.fromisoformat(started),
                cases,
                seconds,
                bool(completed),
                Counter(dict(self._rows(counting, run=run))),
            )
            for run, started, cases, seconds, completed in reversed(
                self._rows(query, run=number, most=MOST_NIGHTS)
            )
        ]

    def completed_nights(self, most: int) -> list[Run]:
        """The counts of the last nightly runs that completed, latest first."""
        query = """SELECT record FROM runs WHERE command = 'nightly' AND completed
            ORDER BY id DESC LIMIT :most"""
        with self._blamed():
            return [record.from_json(json.loads(text)) for [text] in self._rows(query, most=most)]

    def latest(self) -> Run | None:
        for number, text in self._rows("SELECT id, record FROM runs ORDER BY id DESC LIMIT 1"):
            with self._blamed():
                run = record.from_json(json.loads(text))
            run.entries, run.nights = self.entries(number), self.nights(number)
            return run
        return None

    def finding(self, finding_id: str) -> Finding | None:
        rows = self._rows("SELECT document FROM findings WHERE id = :id", id=finding_id)
        with self._blamed():
            return _finding(rows[0][0]) if rows else None

    def generated(self, token: str) -> tuple[str, Case] | None:
        """The oracle on which a seed failed, and its case, whichever generator version made it."""
        rows = self._rows("SELECT oracle, document FROM seeds WHERE token = :token", token=token)
        with self._blamed():
            return (rows[0][0], casefile.from_json(json.loads(rows[0][1]))) if rows else None
