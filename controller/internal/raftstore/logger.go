package raftstore

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"
)

// sink passes Raft's warnings to slog. A peer that is down causes several a second, so each kind is thinned out.
type sink struct {
	log   *slog.Logger
	kinds sync.Map
}

func newLogger(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(&sink{log: log})
	return logger
}

// closedHere reports an error that comes of this controller's own closing of a connection.
func closedHere(arg any) bool {
	err, ok := arg.(error)
	return ok && errors.Is(err, net.ErrClosed)
}

func (s *sink) Accept(_ string, level hclog.Level, message string, args ...any) {
	if level < hclog.Warn || slices.ContainsFunc(args, closedHere) {
		return
	}
	kind, _ := s.kinds.LoadOrStore(message, &rate.Sometimes{Interval: time.Minute})
	if throttle, ok := kind.(*rate.Sometimes); ok {
		throttle.Do(func() { s.log.Warn("raft: "+message, args...) })
	}
}
