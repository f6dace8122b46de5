package bus

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// thinLog passes the server's warnings to slog, a few a minute of each kind, since a refused peer tries for ever.
type thinLog struct {
	log   *slog.Logger
	fatal chan string
	kinds sync.Map
}

// kindLength is how much of a format's end tells its kind. The server puts a client's address at the start of some.
const kindLength = 16

func (l *thinLog) Warnf(format string, args ...any) {
	ending := format[max(len(format)-kindLength, 0):]
	kind, _ := l.kinds.LoadOrStore(ending, &rate.Sometimes{First: 3, Interval: time.Minute})
	if seldom, ok := kind.(*rate.Sometimes); ok {
		seldom.Do(func() { l.log.Warn("bus: " + fmt.Sprintf(format, args...)) })
	}
}

func (l *thinLog) Errorf(format string, args ...any) { l.Warnf(format, args...) }

func (l *thinLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, args...):
	default:
	}
}

func (*thinLog) Noticef(string, ...any) {}
func (*thinLog) Debugf(string, ...any)  {}
func (*thinLog) Tracef(string, ...any)  {}
