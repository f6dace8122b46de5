package state

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// AddWindow plans maintenance.
type AddWindow struct {
	Window protocol.MaintenanceWindow `json:"window"`
}

// RemoveWindow cancels maintenance, or ends it early.
type RemoveWindow struct {
	ID int `json:"id"`
}

func (c *AddWindow) apply(s *State) *protocol.Error {
	window, now := c.Window, s.Clock.Wall()
	over := func(w protocol.MaintenanceWindow) bool { return !w.Until.After(now) }
	coming := slices.DeleteFunc(slices.Clone(s.Windows), over)
	switch {
	case !window.Until.After(window.From) || over(window):
		return protocol.Invalid.Errorf("a maintenance window must end after it begins, and in the future")
	case len(coming) >= maxWindows:
		return protocol.TooMany.Errorf("there are %d maintenance windows already, which is the limit", maxWindows)
	}
	for _, name := range window.Hosts {
		if s.Host(name) == nil {
			return noSuchHost(name)
		}
	}
	s.LastWindow++
	window.ID, window.From, window.Until = s.LastWindow, protocol.ClampTime(window.From), protocol.ClampTime(window.Until)
	window.Hosts = slices.Compact(slices.Sorted(slices.Values(window.Hosts)))
	coming = append(coming, window)
	s.Windows, s.result.Global = coming, true
	s.audit(protocol.EventMaintenancePlanned, "", 0, "planned maintenance %d from %s until %s",
		window.ID, window.From.Format(time.RFC3339), window.Until.Format(time.RFC3339))
	return nil
}

func (c *RemoveWindow) apply(s *State) *protocol.Error {
	at := slices.IndexFunc(s.Windows, func(w protocol.MaintenanceWindow) bool { return w.ID == c.ID })
	if at < 0 {
		return protocol.NotFound.Errorf(`there is no maintenance window %d; "hepor maintenance" lists them`, c.ID)
	}
	s.Windows, s.result.Global = slices.Delete(s.Windows, at, at+1), true
	s.audit(protocol.EventMaintenanceRemoved, "", 0, "removed maintenance %d", c.ID)
	return nil
}

// NextWindow returns the host's maintenance that is under way at a wall time or else comes next, or nil.
func (s *State) NextWindow(host *Host, wall time.Time) (next *protocol.MaintenanceWindow) {
	for i := range s.Windows {
		w := &s.Windows[i]
		if _, named := slices.BinarySearch(w.Hosts, host.Name); (named || len(w.Hosts) == 0) && w.Until.After(wall) &&
			(next == nil || w.From.Before(next.From)) {
			next = w
		}
	}
	return next
}
