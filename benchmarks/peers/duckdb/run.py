"""Runs a script of SQL in DuckDB, and prints what it selects. The arguments are the database and the script."""

import sys

# The package's Python layer adds about 0.15 s to every start, which DuckDB's own command would not pay.
import _duckdb as duckdb

with duckdb.connect(sys.argv[1]) as connection:
    connection.execute("SET enable_progress_bar = false")  # it is on under python -c
    for statement in connection.extract_statements(sys.argv[2]):
        connection.execute(statement)
        if statement.type == duckdb.StatementType.SELECT:
            for row in connection.fetchall():
                print(*row)
