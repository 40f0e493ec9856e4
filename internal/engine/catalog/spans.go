package catalog

import (
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/table"
)

// Collected returns the last span that was collected of a partition, as committed.
func (l *Catalog) Collected(name string) (s source.Span, found bool, err error) {
	found, err = table.Load(l.table, []byte(table.CatalogOffsets+name), format, &s)
	return s, found, err
}

// SaveCollected has the partition's next batch start where the span ends.
func (l *Catalog) SaveCollected(w table.Writer, name string, s source.Span) {
	w.Put([]byte(table.CatalogOffsets+name), format.Marshal(s))
}
