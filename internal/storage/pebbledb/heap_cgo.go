//go:build cgo

package pebbledb

// OffHeap says whether Pebble's cache is outside Go's heap, and so outside its memory limit.
const OffHeap = true
