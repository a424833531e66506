"""Vector search for the SQLite store. The table is the truth; memory holds a copy of the spaces in use."""

import sqlite3

import numpy as np
from cachetools import LRUCache

_SPACES_IN_MEMORY = 1_000


class _Space:
    def __init__(self, dimensions: int) -> None:
        self.count = 0
        self.seqs = np.empty(0, np.int64)
        self.vectors = np.empty((0, dimensions), np.float32)

    def catch_up(self, connection: sqlite3.Connection, space: bytes) -> None:
        last = int(self.seqs[self.count - 1]) if self.count else 0
        rows = connection.execute(
            "SELECT seq, vector FROM vectors WHERE space = ? AND seq > ? ORDER BY seq", (space, last)
        ).fetchall()
        if not rows:
            return
        end = self.count + len(rows)
        if end > len(self.seqs):
            self.seqs = np.resize(self.seqs, end * 5 // 4)
            self.vectors = np.resize(self.vectors, (end * 5 // 4, self.vectors.shape[1]))
        seqs, vectors = zip(*rows, strict=True)
        self.seqs[self.count : end] = seqs
        self.vectors[self.count : end] = np.frombuffer(b"".join(vectors), "<f2").reshape(len(rows), -1)
        self.count = end


class VectorSearch:
    def __init__(self) -> None:
        self._spaces: LRUCache[bytes, _Space] = LRUCache(_SPACES_IN_MEMORY)

    def nearest(
        self, connection: sqlite3.Connection, space: bytes, vector: np.ndarray, count: int
    ) -> list[tuple[bytes, float]]:
        held = self._spaces.setdefault(space, _Space(len(vector)))
        held.catch_up(connection, space)
        cosines = held.vectors[: held.count] @ vector
        found: list[tuple[bytes, float]] = []
        while len(found) < count and held.count and cosines[best := cosines.argmax()] > 0:
            row = connection.execute("SELECT entry_key FROM vectors WHERE seq = ?", (int(held.seqs[best]),)).fetchone()
            if row:
                found.append((row[0], float(cosines[best])))
            else:
                held.vectors[best] = 0
            cosines[best] = 0
        return found
