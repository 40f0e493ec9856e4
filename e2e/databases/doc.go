// Package databases tests tables as destinations, sources and lookups, on real PostgreSQL and MariaDB.
package databases
