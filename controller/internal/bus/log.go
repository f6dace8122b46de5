package bus

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// throttledLog passes the server's warnings to slog, a few a minute of each kind, since a refused peer tries for ever.
type throttledLog struct {
	log   *slog.Logger
	fatal chan string
	kinds sync.Map
}

// kindLength is how much of a format's end tells its kind. The server puts a client's address at the start of some.
const kindLength = 16

func (l *throttledLog) Warnf(format string, args ...any) {
	ending := format[max(len(format)-kindLength, 0):]
	kind, _ := l.kinds.LoadOrStore(ending, &rate.Sometimes{First: 3, Interval: time.Minute})
	if throttle, ok := kind.(*rate.Sometimes); ok {
		throttle.Do(func() { l.log.Warn("bus: " + fmt.Sprintf(format, args...)) })
	}
}

func (l *throttledLog) Errorf(format string, args ...any) { l.Warnf(format, args...) }

func (l *throttledLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, args...):
	default:
	}
}

func (*throttledLog) Noticef(string, ...any) {}
func (*throttledLog) Debugf(string, ...any)  {}
func (*throttledLog) Tracef(string, ...any)  {}
