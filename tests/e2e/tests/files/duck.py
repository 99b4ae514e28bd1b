"""Runs SQL in DuckDB and prints the last statement's rows as a JSON list of `1|text|NULL`."""

import json
import sys

import duckdb


def main(sql: str) -> None:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'")
    rows = connection.sql(sql).project("COLUMNS(*)::VARCHAR").fetchall()
    print(json.dumps(["|".join("NULL" if cell is None else cell for cell in row) for row in rows]))


if __name__ == "__main__":
    main(sys.argv[1])
