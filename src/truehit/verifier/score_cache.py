"""Finished scores on disk. Each is committed as it arrives, so a killed run resumes where it stopped."""

import os
import sqlite3
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from truehit.errors import InputError
from truehit.verifier.prompts import Question

FORMAT_VERSION = 1


def score_key(identity: Any, question: Question) -> bytes:
    parts = [part.digest for part in question.prompt.parts]
    return sha256(msgspec.json.encode([identity, parts, question.repeat], order="sorted")).digest()


class ScoreCache:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).expanduser()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path, timeout=30, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(error) from error
        try:
            self._prepare()
        except sqlite3.Error as error:
            self.close()
            raise self._unusable(error) from error

    def get(self, key: bytes) -> list[float] | None:
        row = self._db.execute("SELECT rewards FROM verifier_scores WHERE key = ?", [key]).fetchone()
        return row and msgspec.json.decode(row[0], type=list[float])

    def put(self, key: bytes, rewards: list[float]) -> None:
        try:
            self._db.execute("REPLACE INTO verifier_scores VALUES (?, ?)", [key, msgspec.json.encode(rewards)])
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def close(self) -> None:
        self._db.close()

    def _prepare(self) -> None:
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("BEGIN IMMEDIATE")
        tables = [name for (name,) in self._db.execute("SELECT name FROM sqlite_master")]
        if not tables:
            self._db.execute("CREATE TABLE verifier_scores (key BLOB PRIMARY KEY, rewards BLOB) WITHOUT ROWID")
            self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        elif tables != ["verifier_scores"] or self._db.execute("PRAGMA user_version").fetchone()[0] != FORMAT_VERSION:
            raise sqlite3.DatabaseError("it is another database, or from another version of truehit")
        self._db.execute("COMMIT")
        self._db.execute("PRAGMA journal_mode = WAL")

    def _unusable(self, error: Exception) -> InputError:
        return InputError(f"Cannot use {self._path} as a score cache: {error}. Name a new file.")
