"""Write a table into an existing GeoPackage so that a failure leaves the table that was there."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from qgis.core import (
    QgsDataSourceUri,
    QgsProviderConnectionException,
    QgsProviderRegistry,
    QgsSqliteUtils,
)

from ..errors import LandSiftError
from .host import tr
from .sinks import write_error


@dataclass(frozen=True)
class Table:
    file: Path
    name: str
    geometry_column: str

    @classmethod
    def of(cls, destination: str) -> Table:
        uri = QgsDataSourceUri(destination.partition(":")[2].removeprefix("//"))
        return cls(Path(uri.database()), uri.table(), uri.geometryColumn())

    @property
    def destination(self) -> str:
        """The table's URI as a Processing destination."""
        uri = QgsDataSourceUri()
        uri.setDatabase(str(self.file))
        uri.setDataSource("", self.name, self.geometry_column)
        return f"ogr:{uri.uri()}"

    @property
    def source(self) -> str:
        """The table's URI as the source of a layer."""
        return f"{self.file}|layername={self.name}"


@contextmanager
def draft_table(table: Table) -> Iterator[Table]:
    """Yield a table to fill, which takes the place of `table` on success."""
    draft = replace(table, name=f"{table.name}_landsift_draft")
    provider = QgsProviderRegistry.instance().providerMetadata("ogr")
    database = provider.createConnection(str(table.file), {})
    try:
        yield draft
        try:
            for old in database.tables():
                if old.tableName().lower() == table.name.lower():
                    database.dropVectorTable("", old.tableName())
        except QgsProviderConnectionException as error:
            raise write_error(table.file) from error
    except BaseException:
        with suppress(QgsProviderConnectionException):
            database.executeSql("PRAGMA wal_checkpoint(TRUNCATE)")  # Makes room on a full disk.
        with suppress(QgsProviderConnectionException):
            database.dropVectorTable("", draft.name)
        raise
    try:
        # renameVectorTable would print an error for a file without styles.
        names = map(QgsSqliteUtils.quotedIdentifier, (draft.name, table.name))
        database.executeSql("ALTER TABLE {} RENAME TO {}".format(*names))
    except QgsProviderConnectionException as error:
        message = tr('The result is in the table "{}", which cannot be named "{}"; rename it.')
        raise LandSiftError(message.format(draft.name, table.name)) from error
