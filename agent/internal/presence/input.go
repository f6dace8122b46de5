package presence

import (
	"encoding/binary"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/sysfs"
)

// The layout of the kernel's input_event on 64-bit machines.
const (
	eventSize  = 24
	typeOffset = 16
)

// input notices that keys were pressed or a mouse moved. It looks at the type of each event, never at which key it was.
type input struct {
	devices map[string]int
	// last is when there was input, or zero.
	last time.Duration
}

// active reports whether somebody has worked at the host within q.IdleAfter. Where that cannot be told, whoever is
// logged in at its screen counts as there.
func (in *input) active(dev string, q Request, atConsole bool) bool {
	if q.IdleAfter <= 0 {
		in.close()
		return false
	}
	if in.devices == nil {
		in.devices = map[string]int{}
	}
	unwatched := len(in.devices) == 0
	for _, path := range sysfs.Find(dev, "input/event*") {
		if _, open := in.devices[path]; !open {
			if fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
				in.devices[path] = fd
			}
		}
	}
	if touched := in.drain(); touched || unwatched && atConsole {
		in.last = q.Now
	}
	return in.last != 0 && q.Now-in.last < q.IdleAfter
}

func (in *input) drain() (touched bool) {
	var events [64 * eventSize]byte
	for path, fd := range in.devices {
		n, err := unix.Read(fd, events[:])
		for ; n > 0; n, err = unix.Read(fd, events[:]) {
			for at := 0; at+eventSize <= n; at += eventSize {
				kind := binary.NativeEndian.Uint16(events[at+typeOffset:])
				touched = touched || kind == unix.EV_KEY || kind == unix.EV_REL
			}
		}
		if errors.Is(err, unix.ENODEV) {
			_ = unix.Close(fd)
			delete(in.devices, path)
		}
	}
	return touched
}

func (in *input) close() {
	for _, fd := range in.devices {
		_ = unix.Close(fd)
	}
	*in = input{}
}
