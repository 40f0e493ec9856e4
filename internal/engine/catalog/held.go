package catalog

import (
	"maps"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/tally"
)

// Accounts names the accounts in a batch's tally.Account, and in a Held.
type Accounts struct {
	// RowNames is the plan's Accounts. It is left out for a plan that is a line of aggregates.
	RowNames   []string `json:"row_names,omitempty"`
	TotalNames []string `json:"total_names,omitempty"`
	// TotalBranches has the branch of each total, unless there are no branches.
	TotalBranches []string `json:"total_branches,omitempty"`
}

// NameAccounts gives a batch those of a plan.
func (b *Batch) NameAccounts(p *plan.Plan) {
	b.Accounts, b.Totals = accountsOf(p), make([]tally.Total, len(p.Totals))
}

func accountsOf(p *plan.Plan) (a Accounts) {
	for i, name := range p.Accounts {
		if name != plan.AggregateName(i+1) {
			a.RowNames = p.Accounts
		}
	}
	for _, total := range p.Totals {
		a.TotalNames = append(a.TotalNames, total.Field)
		if p.Branches() != nil {
			a.TotalBranches = append(a.TotalBranches, total.Branch)
		}
	}
	return a
}

// RowName returns the name of an account of rows.
func (a Accounts) RowName(i int) string {
	if a.RowNames == nil {
		return plan.AggregateName(i + 1)
	}
	return a.RowNames[i]
}

// Total returns the name of the account of a control total.
func (a Accounts) Total(i int) plan.Total {
	if a.TotalBranches == nil {
		return plan.Total{Field: a.TotalNames[i]}
	}
	return plan.Total{Field: a.TotalNames[i], Branch: a.TotalBranches[i]}
}

// Held is what is open between two batches.
type Held struct {
	Sessions []int64        `json:"sessions,omitempty"` // by account of rows
	Amounts  []tally.Amount `json:"amounts,omitempty"`  // by control total
}

// Count returns the open sessions of all aggregates.
func (h Held) Count() (n int64) {
	for _, sessions := range h.Sessions {
		n += sessions
	}
	return n
}

// after returns what is open after a batch, which has the same accounts.
func (h Held) after(b *Batch) Held {
	next := Held{make([]int64, len(b.Rows)), make([]tally.Amount, len(b.Totals))}
	copy(next.Sessions, h.Sessions)
	copy(next.Amounts, h.Amounts)
	for i, rows := range b.Rows {
		next.Sessions[i] += rows.Opened
	}
	for i, total := range b.Totals {
		next.Amounts[i].Decimal = next.Amounts[i].Add(total.Opened.Decimal)
	}
	return next
}

// Holdings is like Held, by name. It leaves out what is 0.
type Holdings struct {
	Sessions map[string]int64                   `json:"sessions,omitempty"`
	Amounts  map[string]map[string]tally.Amount `json:"amounts,omitempty"` // by branch, and then by field
}

// holdings returns all that is open, in the workflow's branches and in those that have left it.
func (l *Catalog) holdings(p *plan.Plan) Holdings {
	head := &l.Head
	all := Holdings{Sessions: map[string]int64{}, Amounts: map[string]map[string]tally.Amount{}}
	maps.Copy(all.Sessions, head.Parked.Sessions)
	for branch, amounts := range head.Parked.Amounts {
		all.Amounts[branch] = maps.Clone(amounts)
	}
	for i, open := range head.Held.Sessions {
		if open != 0 {
			all.Sessions[head.HeldBy.RowName(i)] = open
		}
	}
	names := head.HeldBy
	if names.TotalNames == nil { // catalog version 3 goes by their order, which open sessions keep from changing
		for _, ref := range p.Audit.Totals {
			names.TotalNames = append(names.TotalNames, ref.Name)
		}
	}
	for i, amount := range head.Held.Amounts {
		if amount.IsZero() || i >= len(names.TotalNames) {
			continue
		}
		total := names.Total(i)
		if all.Amounts[total.Branch] == nil {
			all.Amounts[total.Branch] = map[string]tally.Amount{}
		}
		all.Amounts[total.Branch][total.Field] = amount
	}
	return all
}

// OpenIn returns the open sessions in each of a plan's Accounts.
func (l *Catalog) OpenIn(p *plan.Plan) []int64 {
	held, _ := l.heldIn(p)
	return held.Sessions
}

// heldIn returns what is open, in the accounts of a plan that may have been edited, and what it has no account for.
func (l *Catalog) heldIn(p *plan.Plan) (held Held, parked Holdings) {
	all, heirs := l.holdings(p), l.heirs(p)
	moved := Holdings{Sessions: map[string]int64{}, Amounts: map[string]map[string]tally.Amount{}}
	for now, was := range heirs {
		if open, isOpen := all.Sessions[was]; isOpen {
			moved.Sessions[now], moved.Amounts[plan.BranchOf(now)] = open, all.Amounts[plan.BranchOf(was)]
		}
	}
	for now, was := range heirs {
		if _, isOpen := moved.Sessions[now]; isOpen {
			delete(all.Sessions, was)
			delete(all.Amounts, plan.BranchOf(was))
		}
	}
	maps.Copy(all.Sessions, moved.Sessions)
	maps.Copy(all.Amounts, moved.Amounts)
	for _, name := range p.Accounts {
		held.Sessions = append(held.Sessions, all.Sessions[name])
		delete(all.Sessions, name)
	}
	for _, total := range p.Totals {
		held.Amounts = append(held.Amounts, all.Amounts[total.Branch][total.Field])
		delete(all.Amounts[total.Branch], total.Field)
	}
	maps.DeleteFunc(all.Amounts, func(_ string, amounts map[string]tally.Amount) bool { return len(amounts) == 0 })
	if len(all.Sessions) == 0 {
		return held, Holdings{}
	}
	return held, all
}
