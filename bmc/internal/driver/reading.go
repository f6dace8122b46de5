package driver

import (
	"strings"
	"unicode"

	"github.com/heporcloud/hepor/protocol"
)

// Reading is what a BMC says of one system.
type Reading struct {
	Power protocol.Power `json:"power"`
	// Watts is the draw of the whole system, or nil if unknown.
	Watts        *protocol.Watts `json:"watts"`
	Temperatures []Temperature   `json:"temperatures,omitempty"`
	Fans         []Fan           `json:"fans,omitempty"`
	// Cap is the power cap in force, or nil if there is none.
	Cap    *protocol.Watts `json:"cap_watts"`
	CanCap bool            `json:"can_cap"`
}

// Temperature is the reading of one sensor.
type Temperature struct {
	Name    string           `json:"name"`
	Celsius protocol.Celsius `json:"celsius"`
	// Critical is 0 if the BMC names no threshold.
	Critical protocol.Celsius `json:"critical_celsius,omitempty"`
}

// Fan is the speed of one fan.
type Fan struct {
	Name  string  `json:"name"`
	Speed float64 `json:"speed"`
	// Max is 0 if the BMC names no maximum.
	Max  float64 `json:"max,omitempty"`
	Unit FanUnit `json:"unit"`
}

// FanUnit is what a fan's speed and maximum are counted in.
type FanUnit string

// The units of fan speed.
const (
	RPM     FanUnit = "rpm"
	Percent FanUnit = "percent"
)

// System is what a probe finds out about one system.
type System struct {
	ID     string `json:"id"`
	Name   string `json:"name,omitempty"`
	Vendor string `json:"vendor,omitempty"`
	Model  string `json:"model,omitempty"`
	Reading
	// ResetTypes is empty for a system that takes no reset, such as a GPU board.
	ResetTypes []string `json:"reset_types"`
	Graceful   bool     `json:"graceful_shutdown"`
}

// Plausible returns watts, or nil if no machine draws that. Zero is among those: BMCs without a meter report it.
func Plausible(watts float64) *protocol.Watts {
	w := protocol.Watts(watts)
	if w == 0 || w.Validate() != nil {
		return nil
	}
	return &w
}

// Printable makes a device's text safe for terminals and logs: one short line without control characters.
func Printable(text string) string {
	const longest = 300
	words := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), " "))
	return strings.TrimSpace(string(words[:min(len(words), longest)]))
}
