"""An MLflow database of our own, kept usable when MLflow is upgraded or its folder is moved."""

import fcntl
import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from robot_flywheel import progress

CONTENT = "flywheel.content"
"""The tag that says what a run or a model version was written from. Without it, it is rewritten."""

_PLACES = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def revision_of(database: Path) -> str | None:
    """Of its schema. None if it is absent, half made or damaged. MLflow is not imported."""
    with (
        suppress(sqlite3.DatabaseError),
        closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True, timeout=60)) as db,
    ):
        return db.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]
    return None


def upgrade(database: Path) -> None:
    """Give the file the schema of the MLflow that is installed, and keep the old file beside it.

    Migrations are not transactional, so all is done to a copy, which then replaces the file.
    """
    if not database.exists() or revision_of(database) == _installed_revision():
        return
    with (
        database.with_suffix(".lock").open("w") as lock,
        tempfile.TemporaryDirectory(dir=database.parent) as folder,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        if revision_of(database) == _installed_revision():  # another process was first
            return
        backup = database.with_name(f"{database.name}.{datetime.now(UTC):%Y%m%d-%H%M%S}.bak")
        new = Path(folder, "migrated.db")
        try:
            _copy(database, backup)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):  # a full disk, and not damage
                raise
            database.replace(backup)
            progress.say("MLflow", f"Its database is damaged. It is kept as {backup}, and rebuilt.")
            return
        _copy(backup, new)
        try:
            _migrate(new)
        except Exception:  # noqa: BLE001 - a migration is a script, and may raise anything
            _migrate(new := Path(folder, "rebuilt.db"))
            _copy_rows(backup, new)
        _copy(new, database)
    progress.say("MLflow", f"Its database now fits this version. The old one is {backup}.")


def relocate(uri: str, artifacts: Path, ending: str, experiment: str | None = None) -> None:
    """MLflow keeps absolute paths. Point at `artifacts` those of any other folder with `ending`.

    In a database that others use too, name the `experiment` that may be changed.
    """
    from sqlalchemy import NullPool, create_engine, inspect, text

    here = artifacts.as_uri()
    with create_engine(uri, poolclass=NullPool).begin() as db:
        if not inspect(db).has_table("experiments"):
            return
        found = db.execute(text("SELECT name, artifact_location FROM experiments")).all()
        places = {place for name, place in found if place and experiment in (None, name)}
        for old in places - {here}:
            if not (old.startswith("file:") and old.endswith(ending)):
                continue
            values = {"old": old, "new": here, "size": len(old), "tag": CONTENT}
            # Files that went to the old folder after the move are written again from the store.
            for tags, owners, column, key in (
                ("tags", "runs", "artifact_uri", "run_uuid"),
                ("model_version_tags", "model_versions", "source", "name"),
            ):
                moved = f"SELECT {key} FROM {owners} WHERE substr({column}, 1, :size) = :old"
                forget = f"DELETE FROM {tags} WHERE {tags}.key = :tag AND {key} IN ({moved})"
                db.execute(text(forget), values)
            for table, columns in _PLACES.items():
                for column in columns:
                    change = f"UPDATE {table} SET {column} = replace({column}, :old, :new)"
                    db.execute(text(f"{change} WHERE substr({column}, 1, :size) = :old"), values)


@cache
def _installed_revision() -> str | None:
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    return ScriptDirectory(db_migrations.__path__[0]).get_current_head()


def _migrate(database: Path) -> None:
    """`mlflow db upgrade`, which also fills an empty file."""
    import mlflow.db

    mlflow.db.upgrade.main([f"sqlite:///{database}"], standalone_mode=False)


def _copy(source: Path, target: Path) -> None:
    """In one transaction, which is safe while either file is open elsewhere."""
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


def _copy_rows(source: Path, target: Path) -> None:
    """The columns that both have, for a schema that no migration starts from, as a newer one."""
    shared = """
        SELECT tables.name, group_concat('"' || ours.name || '"')
        FROM main.sqlite_master AS tables
        JOIN pragma_table_info(tables.name, 'main') AS ours
        JOIN pragma_table_info(tables.name, 'old') AS theirs ON ours.name = theirs.name
        WHERE tables.type = 'table' AND tables.name != 'alembic_version'
        GROUP BY tables.name
    """
    with closing(sqlite3.connect(target)) as db, db:
        db.execute("ATTACH ? AS old", [str(source)])
        for table, columns in db.execute(shared).fetchall():
            rows = f'SELECT {columns} FROM old."{table}"'
            db.execute(f'INSERT OR IGNORE INTO main."{table}" ({columns}) {rows}')
