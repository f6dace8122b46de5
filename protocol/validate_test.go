package protocol

import (
	"math"
	"strings"
	"testing"
)

func checkRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

func TestSettingsOutOfRangeNameTheKey(t *testing.T) {
	if err := new(DefaultSettings()).Validate(); err != nil {
		t.Fatal(err)
	}
	for key, edit := range map[string]func(*Settings){
		"mode":          func(s *Settings) { s.Mode = "auto" },
		"speed_weight":  func(s *Settings) { s.SpeedWeight = math.NaN() },
		"spares":        func(s *Settings) { s.Spares = -1 },
		"boots_at_once": func(s *Settings) { s.BootsAtOnce = 0 },
		"heartbeat":     func(s *Settings) { s.Heartbeat = 1 },
		"silent_after":  func(s *Settings) { s.SilentAfter = s.Heartbeat },
		"budgets":       func(s *Settings) { s.Budgets = []Budget{{Watts: 1}, {Watts: 2}} },
	} {
		settings := DefaultSettings()
		edit(&settings)
		checkRefusal(t, settings.Validate(), key)
	}
}

func TestHostConfigsThatCannotWork(t *testing.T) {
	for words, config := range map[string]HostConfig{
		"not a driver":         {Control: PowerControl{Driver: "snmp"}},
		"needs an address":     {Control: PowerControl{Driver: IPMI}},
		"give them separately": {Control: PowerControl{Driver: Redfish, URL: "https://a:b@c"}},
		"suspended":            {Control: PowerControl{Driver: IPMI, URL: "ipmi://c", Suspend: true}},
		"MAC":                  {Control: PowerControl{Driver: WakeOnLAN, MAC: "00:11"}},
		"idle first":           {Model: PowerModel{Watts: Curve{200, 60}}},
		"must start with /":    {Readiness: Readiness{Mounts: []string{"home"}}},
	} {
		checkRefusal(t, config.Validate(), words)
	}
}

func TestUsers(t *testing.T) {
	for _, name := range []string{"ann", "first.last@example.org", "zoë", "7of9", "host$"} {
		if err := (User{Name: UserName(name), Account: name, Role: RoleUser}).Validate(); err != nil {
			t.Error(err)
		}
	}
	for _, account := range []string{"0", "-u", "a b", "../x", "a\n"} {
		checkRefusal(t, User{Name: "ann", Account: account, Role: RoleUser}.Validate(), "cannot name a Unix account")
	}
	checkRefusal(t, User{Name: "ann", Role: "boss"}.Validate(), "not a role")
	if !RoleAdmin.Includes(RoleUser) || RoleViewer.Includes(RoleUser) || Role("boss").Includes(RoleNone) {
		t.Error("the roles are out of order")
	}
}
