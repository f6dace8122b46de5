package agent

import (
	"log/slog"
	"time"
)

// throttledLog logs a recurring failure at most once a minute. A success resets it.
type throttledLog struct {
	log     *slog.Logger
	message string
	last    time.Time
}

func (t *throttledLog) update(err error) {
	if err == nil {
		t.last = time.Time{}
	} else if time.Since(t.last) > time.Minute {
		t.last = time.Now()
		t.log.Warn(t.message, "error", err)
	}
}
