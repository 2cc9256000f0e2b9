"""Groups and sorts more than memory should hold, in a temporary SQLite database."""

import marshal
import sqlite3
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from utterly_runtime.errors import SetupError


class Spool:
    """Plain values under keys. It stays in memory while it is small, and leaves no file behind."""

    def __init__(self) -> None:
        self.keys = 0
        self.values = 0
        self._latest: tuple[str | None, int | None] = (None, None)

    @cached_property
    def _database(self) -> sqlite3.Connection:
        """Opened at the first value, as most files never need it."""
        database = sqlite3.connect("")
        database.executescript(
            "CREATE TABLE keys (key BLOB UNIQUE);"
            "CREATE TABLE items (key INTEGER, arrival INTEGER, value BLOB,"
            " PRIMARY KEY (key, arrival));"
        )
        return database

    def add(self, key: str, value: Any = None) -> None:
        try:
            number = self._latest[1] if key == self._latest[0] else self._number(key)
            if number is None:
                self._database.execute("INSERT INTO keys VALUES (?)", (_stored(key),))
                number = self.keys = self.keys + 1
            row = (number, self.values, marshal.dumps(value))
            self._database.execute("INSERT INTO items VALUES (?, ?, ?)", row)
        except sqlite3.OperationalError as error:
            raise SetupError(f"cannot write a temporary file ({error}): set TMPDIR") from None
        self._latest = (key, number)
        self.values += 1

    def get(self, key: str) -> list[Any]:
        return list(self._under(self._number(key)))

    def groups(self, *, sort: bool = False) -> Iterator[tuple[str, Iterator[Any]]]:
        """Keys in the order of their first arrival, or sorted; values always as they arrived."""
        query = f"SELECT rowid, key FROM keys ORDER BY {'key' if sort else 'rowid'}"
        for number, key in self._database.execute(query) if self.keys else ():
            yield key.decode(errors="surrogatepass"), self._under(number)

    def close(self) -> None:
        if self.keys:
            self._database.close()

    def _number(self, key: str) -> int | None:
        query = "SELECT rowid FROM keys WHERE key = ?"
        return next((number for (number,) in self._database.execute(query, (_stored(key),))), None)

    def _under(self, number: int | None) -> Iterator[Any]:
        query = "SELECT value FROM items WHERE key = ? ORDER BY arrival"
        for (value,) in self._database.execute(query, (number,)):
            yield marshal.loads(value)


def _stored(key: str) -> bytes:
    return key.encode(errors="surrogatepass")  # a file's name need not be UTF-8
