package doctor

import (
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func healthy() *Cluster {
	host := protocol.Host{
		Name: "a", Power: protocol.PowerOn, Agent: "live", Version: "1", Limits: "cgroup-v2", CurveOrigin: "learnt",
		Config: protocol.HostConfig{Sleep: true, Control: protocol.PowerControl{Driver: protocol.Redfish}},
		Test:   protocol.HostTest{Passed: true},
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	return &Cluster{
		Me: protocol.User{Role: protocol.RoleAdmin, Account: "ada"}, Version: "1", Now: now, Hosts: []protocol.Host{host},
		Status: protocol.Status{Version: "1"}, Settings: protocol.Settings{Mode: protocol.Act, TimeZone: "UTC"},
		Tariff: protocol.Tariff{
			Currency: "EUR", Price: &protocol.Rates{Now: 0.3}, Carbon: &protocol.Rates{Now: 300, Points: 9, Until: now},
		},
	}
}

func checks(findings Findings) (names string) {
	for _, finding := range findings {
		names += " " + finding.Check
	}
	return names
}

func TestEachMistakeIsFoundAndNoOther(t *testing.T) {
	type host = protocol.Host
	for want, spoil := range map[string]func(*Cluster, *host){
		"":                             func(_ *Cluster, h *host) { h.Power, h.Agent = protocol.PowerOff, "silent" },
		" clock":                       func(c *Cluster, _ *host) { c.Skew = -time.Minute },
		" client-version":              func(c *Cluster, _ *host) { c.Version = "0" },
		" no-account":                  func(c *Cluster, _ *host) { c.Me.Account = "" },
		" frozen":                      func(c *Cluster, _ *host) { c.Status.Freeze = &protocol.Freeze{} },
		" advise-mode":                 func(c *Cluster, _ *host) { c.Settings.Mode = protocol.Advise },
		" spares":                      func(c *Cluster, _ *host) { c.Settings.Spares = 1 },
		" time-zone":                   func(_ *Cluster, h *host) { h.Config.KeepAwake = protocol.Hours{{}} },
		" empty-group":                 func(c *Cluster, _ *host) { c.Settings.Budgets = []protocol.Budget{{Group: "x"}} },
		" no-price no-carbon":          func(c *Cluster, _ *host) { c.Tariff = protocol.Tariff{} },
		" stale-carbon":                func(c *Cluster, _ *host) { c.Now = c.Now.AddDate(0, 0, 3) },
		" carbon-unit price-unit":      func(c *Cluster, _ *host) { c.Tariff.Carbon.Now, c.Tariff.Price.Now = 0.3, 31 },
		" faulty":                      func(_ *Cluster, h *host) { h.Fault, h.Drain = "no boot", "no boot" },
		" silent":                      func(_ *Cluster, h *host) { h.Agent = "silent" },
		" bmc":                         func(_ *Cluster, h *host) { h.BMCFailure = "refused" },
		" unready":                     func(_ *Cluster, h *host) { h.Conditions.Unready = []string{"/home"} },
		" no-hosts not-joined":         func(_ *Cluster, h *host) { h.Agent = "not joined" },
		" nothing-to-switch no-switch": func(_ *Cluster, h *host) { h.Config.Control.Driver = protocol.NoDriver },
		" untested":                    func(_ *Cluster, h *host) { h.Test.Passed = false },
		" no-limits":                   func(_ *Cluster, h *host) { h.Limits = "none: not delegated" },
		" disk":                        func(_ *Cluster, h *host) { h.Stats = &protocol.Stats{DiskFree: protocol.MiB} },
		" drained held":                func(_ *Cluster, h *host) { h.Drain, h.Hold = "repair", &protocol.HostHold{} },
		" sleepless":                   func(_ *Cluster, h *host) { h.Config.Sleep = false },
		" guessed-curve agent-version": func(_ *Cluster, h *host) { h.CurveOrigin, h.Version = "guessed", "0" },
	} {
		var findings Findings
		cluster := healthy()
		spoil(cluster, &cluster.Hosts[0])
		findings.Examine(cluster)
		if checks(findings) != want {
			t.Errorf("found%s, want%s", checks(findings), want)
		}
	}
}

func TestMembers(t *testing.T) {
	well, down, astray := protocol.Member{Voter: true}, protocol.Member{Voter: true, Failure: "refused"},
		protocol.Member{Voter: true, Hash: "other"}
	old, upgraded := protocol.Member{Voter: true, Version: "1", Format: 1, LatestFormat: 1},
		protocol.Member{Voter: true, Version: "2", Format: 1, LatestFormat: 2}
	for want, members := range map[string][]protocol.Member{
		" mixed-versions": {upgraded, old, upgraded}, " controller-down upgrade-waits": {upgraded, upgraded, down},
		"": {well, well, well}, " one-controller": {well}, " even-controllers": {well, well},
		" controller-down replicas-differ": {well, down, astray},
	} {
		var findings Findings
		findings.ExamineMembers(members)
		if checks(findings) != want {
			t.Errorf("found%s, want%s", checks(findings), want)
		}
	}
}
