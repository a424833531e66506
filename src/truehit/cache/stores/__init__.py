"""Where entries, vectors, verdicts and the ledger are kept."""

from truehit.cache.settings import CacheSettings
from truehit.cache.stores.database import Database, StoreError, StoreUnavailable
from truehit.cache.stores.sqlite import SqliteDatabase
from truehit.cache.stores.store import Store
from truehit.errors import InputError, import_extra

__all__ = ["Store", "StoreError", "StoreUnavailable", "existing_store", "store_for"]

SQLITE_FILE = "truehit.db"


def store_for(settings: CacheSettings) -> Store:
    """The store that the settings name, not yet opened."""
    database: Database
    if settings.store:
        database = import_extra("truehit.cache.stores.postgres", "postgres").PostgresDatabase(settings.store)
    else:
        database = SqliteDatabase(settings.data_dir / SQLITE_FILE)
    return Store(database)


def existing_store(settings: CacheSettings) -> Store:
    """For commands that act on a cache: a mistyped folder must not pass for an empty one."""
    if not settings.store and not (settings.data_dir / SQLITE_FILE).exists():
        raise InputError(f"there is no cache in {settings.data_dir}. Give the --data-dir that `truehit serve` uses")
    return store_for(settings)
