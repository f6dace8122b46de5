// Package integration tests the built binaries, as real processes on loopback. It has no code but its tests.
package integration
