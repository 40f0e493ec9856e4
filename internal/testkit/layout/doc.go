// Package layout tests that the packages and their imports are as the map in
// docs/design/architecture.md says.
package layout
