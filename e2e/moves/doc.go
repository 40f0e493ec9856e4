// Package moves tests the rescaling and the transfer of queues with whole programs, under load and through kills.
package moves
