package profiles

import "slices"

// readOutboxes reads one outbox or a list. One that several files name counts once.
func (n node) readOutboxes(all *Queues) {
	if n.isEmpty() {
		n.failf("needs the address of a database, such as postgres://USER@HOST/DATABASE")
	}
	for _, item := range n.items() {
		r := item.outbox()
		if !r.IsDatabase() {
			item.failf("needs a database whose address starts with postgres:// or mysql://")
			continue
		}
		isSame := func(other *Remote) bool {
			return other.Database.Address == r.Database.Address && other.Path == r.Path && other.Root == r.Root
		}
		if !slices.ContainsFunc(all.Outboxes, isSame) {
			all.Outboxes = append(all.Outboxes, r)
		}
	}
}

// outbox reads an address, or `database` and the settings beside it.
func (n node) outbox() *Remote {
	known := keys{}
	if n.isText() {
		_, r := n.empty(n.path).placeAt(n, known)
		return r
	}
	_, r := n.place(known, "database")
	for _, scheme := range []string{"s3", "sftp", "kafka"} {
		delete(known, scheme)
	}
	known["database"] = func(n node) { n.text() }
	n.read(known, "database")
	return r
}
