package state

import (
	"encoding/json"

	"github.com/heporcloud/hepor/predictors"
	"github.com/heporcloud/hepor/protocol"
)

// Freeze stops Hepor from switching hosts, and from giving up on silent ones, by itself.
type Freeze struct {
	Cause string `json:"cause"`
	// By is empty for a freeze that the engine began, and will end, because many hosts fell silent together.
	By    protocol.UserName `json:"by,omitempty"`
	Since Moment            `json:"since"`
}

// SetFreeze begins a freeze.
type SetFreeze struct {
	Cause string `json:"cause"`
}

// Thaw ends a freeze. Only a user can end a user's.
type Thaw struct{}

// SetSettings replaces the settings.
type SetSettings struct {
	Settings protocol.Settings `json:"settings"`
}

func (c *SetFreeze) apply(s *State) *protocol.Error {
	if s.Freeze != nil && s.result.by == "" {
		return nil
	}
	s.Freeze, s.result.Global = &Freeze{Cause: c.Cause, By: s.result.by, Since: s.Clock}, true
	s.emitAlert(protocol.EventPowerFrozen, "", "power is frozen: %s", c.Cause)
	s.audit(protocol.EventPowerFrozen, "", 0, "froze power")
	return nil
}

func (*Thaw) apply(s *State) *protocol.Error {
	if s.Freeze == nil || s.Freeze.By != "" && s.result.by == "" {
		return nil
	}
	s.Freeze, s.result.Global = nil, true
	s.emitPower(protocol.EventPowerThawed, "", "power is no longer frozen")
	s.audit(protocol.EventPowerThawed, "", 0, "ended the freeze")
	return nil
}

func (c *SetSettings) apply(s *State) *protocol.Error {
	if err := c.Settings.Validate(); err != nil {
		return invalid(err)
	}
	text, err := json.Marshal(c.Settings)
	if err != nil {
		return invalid(err)
	}
	if c.Settings.Classes != s.Settings.Classes {
		s.observe(predictors.Observation{SchemeChanged: true})
	}
	s.changeRightSizing(c.Settings.RightSizing)
	s.Settings, s.result.Global = c.Settings, true
	s.audit(protocol.EventSettingsChanged, "", 0, "changed the settings to %s", text)
	return nil
}
