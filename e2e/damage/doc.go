// Package damage deletes, empties, cuts and corrupts each file of a cleanly stopped
// data folder in turn. The work that is left must then give the right result, or a
// refusal that doctor and backup share and that loses nothing more.
package damage
