"""What the store needs from a database. Its SQL is common to SQLite and PostgreSQL, with `?` for parameters."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from truehit.cache.records import Embedding
from truehit.errors import TruehitError

if TYPE_CHECKING:
    import numpy as np

T = TypeVar("T")
Rows = list[tuple[Any, ...]]
Vectors = tuple["np.ndarray", "np.ndarray"]
"""Values of `seq`, and a float16 row for each."""


class StoreError(TruehitError):
    """The store is damaged or in a newer format. Trying again will not help, and it is left untouched."""


class StoreUnavailable(TruehitError):
    """The store is locked, full or out of reach. A later try may succeed."""


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchall(self) -> Rows: ...


class Transaction(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Cursor: ...

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> Any: ...


class Database(Protocol):
    async def open(self) -> None:
        """Connect, and bring the tables up to date. After a failure it may be called again."""

    async def close(self) -> None: ...

    async def lookup(self, sql: str, *parameters: Any) -> Rows:
        """A read of a few indexed rows, on a request's path."""

    async def scan(self, sql: str, *parameters: Any) -> Rows:
        """A read that may take long, and must delay no lookup."""

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` off the event loop, and commit durably. Transactions of all workers run one at a time."""

    def add_vectors(self, transaction: Transaction, embeddings: list[Embedding]) -> None:
        """Index stored entries that have no vector. A vector goes when its entry does."""

    async def read_vectors(self, space: bytes, after: int, count: int, *, bulk: bool) -> Vectors | None:
        """The next vectors of a space, in order of `seq`. A `bulk` read may take long, as a scan does."""

    async def cosines(self, space: bytes, seqs: list[int], vector: "np.ndarray") -> list[tuple[int, bytes, float]]:
        """The `seq`, entry key and cosine of each of these vectors that is still stored."""
