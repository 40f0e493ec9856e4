package profiles

import "time"

// A late record can reach the balance of its window for this long.
const defaultBalanceRemember = 400 * 24 * time.Hour

// Balance is a running total for each key and window.
type Balance struct {
	At        Position
	By        []Ref
	Amount    Ref
	TimeField Ref // no name means none
	Window    *Window
	Remember  time.Duration // by record time, how long after its end a window's balance is kept
}

func (n node) balance() *Balance {
	b := &Balance{At: n.at, Remember: defaultBalanceRemember}
	n.read(keys{
		"by":         func(n node) { b.By = n.refs() },
		"amount":     func(n node) { b.Amount = n.expression() },
		"time_field": func(n node) { b.TimeField = n.ref() },
		"window":     func(n node) { b.Window = n.window() },
		"remember":   func(n node) { b.Remember = n.duration(0) },
	}, "amount")
	return b
}
