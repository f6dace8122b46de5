package state

import "github.com/heporcloud/hepor/protocol"

// MarkAlertsPosted advances State.AlertsPosted, so that the next leader posts the alerts that this one has not.
type MarkAlertsPosted struct {
	Serial uint64 `json:"serial"`
}

func (c *MarkAlertsPosted) apply(s *State) *protocol.Error {
	s.AlertsPosted = max(s.AlertsPosted, c.Serial)
	return nil
}
