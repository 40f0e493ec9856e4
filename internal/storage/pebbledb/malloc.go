//go:build cgo && linux

package pebbledb

// With cgo, Pebble's cache comes from malloc. By default glibc gives threads heaps of their
// own, and what one has freed is no use to the others: that took four times the cache's size.

/*
#include <malloc.h>

// This is a constructor because threads start before any Go code runs.
__attribute__((constructor)) static void share_one_heap(void) {
#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1);
#endif
}
*/
import "C"
