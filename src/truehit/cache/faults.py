"""A broken part must not flood the log while requests go on without it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("truehit")


class Faults:
    def __init__(self) -> None:
        self.active: dict[str, str] = {}

    def report(self, part: str, error: BaseException, consequence: str) -> None:
        # Only the first line: database errors go on to quote the row.
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        if part not in self.active:
            log.warning("%s failed, so %s. %s", part, consequence, cause)
        self.active[part] = cause

    @contextmanager
    def reported(self, part: str, consequence: str) -> Iterator[None]:
        """Report a failure of the block instead of raising it."""
        try:
            yield
        except Exception as error:
            self.report(part, error, consequence)
        else:
            self.clear(part)

    def clear(self, part: str) -> None:
        if self.active.pop(part, None):
            log.info("%s works again", part)
