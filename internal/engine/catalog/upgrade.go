package catalog

import (
	"bytes"
	"slices"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// Catalog version 2 has no indexes. Its first owner adds them. Until then, one who only looks works
// out in memory those that it needs.

// indexBuilder works out one index from what it points to.
type indexBuilder struct {
	prefix string
	build  func(view table.Reader, add func(keys ...[]byte) error) error
}

var indexBuilders = []indexBuilder{
	{table.CatalogBatchIndex, buildBatchIndex},
	{table.CatalogNameIndex, buildNameIndex},
	{table.CatalogGapIndex, buildGapIndex},
}

func buildBatchIndex(view table.Reader, add func(...[]byte) error) error {
	return table.LoadAll(view, []byte(table.CatalogBatch), format, func(b *Batch) error {
		return add(b.indexKeys()...)
	})
}

func buildNameIndex(view table.Reader, add func(...[]byte) error) error {
	err := table.LoadAll(view, []byte(table.CatalogBatch), format, func(b *Batch) error {
		return add(outputNameKeys(b.Number, b.Outputs)...)
	})
	if err != nil {
		return err
	}
	return view.Scan([]byte(table.CatalogFile), func(key, value []byte) error {
		var f File
		if err := format.Unmarshal(value, &f); err != nil {
			return err
		}
		return add(inputNameKeys(placeOf(key), f.Name)...)
	})
}

func buildGapIndex(view table.Reader, add func(...[]byte) error) error {
	return table.LoadAll(view, []byte(table.CatalogSeries), format, func(s *Series) error {
		return add(s.indexKeys()...)
	})
}

// missingIndex returns, in order, the entries that the index of some key would have.
func (l *Catalog) missingIndex(key []byte) ([][]byte, error) {
	isIts := func(b indexBuilder) bool { return bytes.HasPrefix(key, []byte(b.prefix)) }
	builder := indexBuilders[slices.IndexFunc(indexBuilders, isIts)]
	if keys, built := l.builtIndexes[builder.prefix]; built {
		return keys, nil
	}
	var keys [][]byte
	err := builder.build(l.table, func(more ...[]byte) error {
		keys = append(keys, more...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(keys, bytes.Compare)
	keys = slices.CompactFunc(keys, bytes.Equal)
	l.builtIndexes[builder.prefix] = keys
	return keys, nil
}

// Upgrade adds the indexes, if the catalog lacks them. commit must Save the catalog too, so that from
// the first commit on an older Weir refuses it. An upgrade that is cut short is simply done again.
func (l *Catalog) Upgrade(commitBytes int, commit func(*txlog.Txn) error) error {
	if l.Settings.Indexed {
		return nil
	}
	txn := &txlog.Txn{}
	commitIfFull := func() error {
		const bytesPerWrite = 150
		if len(txn.Writes)*bytesPerWrite < commitBytes {
			return nil
		}
		full := txn
		txn = &txlog.Txn{}
		return commit(full)
	}
	for _, builder := range indexBuilders {
		err := builder.build(l.table, func(keys ...[]byte) error {
			reindex(txn, nil, keys)
			return commitIfFull()
		})
		if err != nil {
			return err
		}
	}
	for _, f := range l.Known.goneAmongInPlace() {
		l.Known.storeAsGone(txn, f)
		if err := commitIfFull(); err != nil {
			return err
		}
	}
	l.Settings.Indexed = true
	l.builtIndexes = nil
	return commit(txn)
}
