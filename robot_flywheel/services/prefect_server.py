"""`prefect server start`, with SQLite transactions that wait for each other.

Prefect begins most transactions as DEFERRED, reads, and then writes. If another connection has
written in between, SQLite fails that write at once, whatever its busy timeout, and the API answers
503. Prefect's Python client tries again, but its UI drops the form. An IMMEDIATE transaction takes
the write lock first, and does wait for it. Plain reads have no transaction, so they never wait.
"""

import sys
from contextlib import AbstractAsyncContextManager
from typing import Any

from prefect.cli import app
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import provide_database_interface, set_database_config


class QueuedWrites(AioSqliteConfiguration):
    def begin_transaction(  # type: ignore[override]
        self, session: Any, with_for_update: bool = False
    ) -> AbstractAsyncContextManager[Any]:
        return super().begin_transaction(session, with_for_update=True)


if __name__ == "__main__":
    chosen = provide_database_interface().database_config
    if isinstance(chosen, AioSqliteConfiguration):  # the user's variables may name PostgreSQL
        set_database_config(QueuedWrites(chosen.connection_url))
    sys.argv = ["prefect", "server", "start", *sys.argv[1:]]
    app()
