// Package port picks ports that a restarted server can expect to get back.
package port

import (
	"errors"
	"math/rand/v2"
	"syscall"
)

// Ports lie below those that Linux gives to outgoing connections, any of which could take one while its server is down.
const (
	lowest = 20000
	count  = 12000
	tries  = 100
)

// Claim calls listen with the port that was used before, unless that is 0, and then with others until one is free.
func Claim(before uint16, listen func(uint16) error) (number uint16, err error) {
	number = before
	for try := range tries {
		if try > 0 || number == 0 {
			number = lowest + rand.N[uint16](count)
		}
		if err = listen(number); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return number, err
}
