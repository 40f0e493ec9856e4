package profiles

import (
	"slices"

	"example.com/weir/internal/record"
)

// Tiers prices a quantity.
type Tiers struct {
	At       Position
	Quantity Ref
	Start    *Ref   // what has been used before the quantity
	As       string // the field for the amount
	Volume   bool   // the tier that the whole quantity falls in prices all of it
	Prices   []Tier
	// Lookup, in place of Prices, finds the tiers in a file. Its Fields are up_to, price and flat.
	Lookup *Lookup
}

// Tier is one step of a price. Each part is an expression, or has no name.
type Tier struct {
	At                Position
	UpTo, Price, Flat Ref
}

func (n node) tiers() *Tiers {
	t := &Tiers{At: n.at, As: "amount"}
	known := keys{
		"quantity": func(n node) { t.Quantity = n.expression() },
		"start":    func(n node) { t.Start = new(n.expression()) },
		"as":       func(n node) { t.As = n.text() },
		"mode":     func(n node) { t.Volume = n.oneOf("graduated", "volume") == "volume" },
		"prices":   func(n node) { t.Prices = each(n, node.tier) },
	}
	l := n.reference(known, "quantity")
	switch hasFile := l.File.Name != ""; {
	case hasFile == (t.Prices != nil):
		n.failf("needs either prices, such as [{up_to: 100, price: 0}, {price: 0.5}], or a file of them")
	case hasFile:
		l.Fields = n.tierColumns(l.Fields)
		t.Lookup = l
	case l.Match != nil || l.Prefix != nil || l.Range != nil || l.Fields != nil:
		n.failf("match, prefix, range and fields are for tiers that come from a file")
	}
	return t
}

func (n node) tier() Tier {
	t := Tier{At: n.at}
	n.read(keys{
		"up_to": func(n node) {
			if text := n.rawText(); text != "" && text != "null" && text != "~" {
				t.UpTo = n.expression()
			}
		},
		"price": func(n node) { t.Price = n.expression() },
		"flat":  func(n node) { t.Flat = n.expression() },
	})
	if t.Price.Name == "" && t.Flat.Name == "" {
		n.failf("a tier needs a price for each unit, a flat fee, or both")
	}
	return t
}

// tierColumns returns the columns of a file of tiers, with any that the key fields has given another name.
func (n node) tierColumns(given []Field) []Field {
	columns := []Field{{Name: "up_to", From: "up_to"}, {Name: "price", From: "price"}, {Name: "flat", From: "flat"}}
	columns[2].Optional = true
	for _, f := range given {
		i := slices.IndexFunc(columns, func(c Field) bool { return c.Name == f.Name })
		if i < 0 {
			n.failf("fields: %q is not one of up_to, price, flat", f.Name)
			continue
		}
		columns[i] = f
	}
	for i := range columns {
		columns[i].Type = record.Decimal
	}
	return columns
}
