//go:build cgo

package kv

// OffHeap says whether Pebble's cache is outside Go's heap, and so outside its memory limit.
const OffHeap = true
