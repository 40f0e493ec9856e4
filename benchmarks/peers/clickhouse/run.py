"""Runs a script of SQL in ClickHouse. The argument is the script."""

import sys

import chdb

chdb.query(sys.argv[1])
