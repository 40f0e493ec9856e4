package rows

import "context"

// A table that is emptied and filled again may have its old keys for new rows, which then look like changes.
// If most rows do, the new ones wait with them. Else they would count twice once the user raises the epoch.

// suspectsRefill is asked at each commit, so that a crash leaves the rows waiting.
func (v *sieve) suspectsRefill() bool {
	return v.collect.Changed != "new" && v.collect.Changed != "ignore" && 2*v.changes > v.known
}

// settleRefill drops a suspicion that this pass has raised, if the rows that it has not read outweigh the changes.
func (p *pass) settleRefill(ctx context.Context) error {
	if !p.sieve.suspectsRefill() || p.sieve.wasRefilled {
		return nil
	}
	rows, err := p.relation.Size(ctx)
	if err != nil || 2*int64(p.sieve.changes) > rows-p.sieve.added {
		return err
	}
	p.sieve.known = int(rows)
	return p.sieve.commit(ctx, &page{})
}

// isOfRefill reports whether a unit has come since the table seemed to be filled again.
func (s *Source) isOfRefill(u *unit) bool {
	return s.state.Refilled && u.Serial > s.state.RefilledAfter
}
