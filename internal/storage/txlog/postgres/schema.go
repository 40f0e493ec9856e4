package postgres

import (
	"context"
	_ "embed" // for the schema
	"fmt"

	"github.com/jackc/pgx/v5"
)

// schemaVersion covers the tables, the procedure, and the encoding of entries.
const schemaVersion = 1

//go:embed schema.sql
var schema string

// ensureSchema makes the tables unless they are there, so a user who may not create any can use those of another.
func ensureSchema(ctx context.Context, conn *pgx.Conn) error {
	found, err := checkSchema(ctx, conn)
	if found || err != nil {
		return err
	}
	_, err = conn.PgConn().Exec(ctx, schema).ReadAll()
	if code := codeOf(err); code == duplicateTable || code == duplicateType || code == duplicateRow {
		if found, checkErr := checkSchema(ctx, conn); found { // another node was first
			return checkErr
		}
	}
	return err
}

// checkSchema reports whether the tables are there, and refuses those of a later release.
func checkSchema(ctx context.Context, conn *pgx.Conn) (found bool, _ error) {
	var version int
	err := conn.QueryRow(ctx, "SELECT coalesce(max(version), 0) FROM weir_schema", inOneMessage).Scan(&version)
	switch {
	case codeOf(err) == noTable:
		return false, nil
	case err == nil && version > schemaVersion:
		return true, permanent{fmt.Errorf("its tables are of version %d, from a later release of Weir, "+
			"and this one knows version %d; upgrade this node", version, schemaVersion)}
	}
	return err == nil, err
}
