package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// hostCheck finds one mistake. Its message follows the names of the hosts that have it.
type hostCheck struct {
	level               Level
	check, message, fix string
	// found also returns what the host itself says of the mistake, if anything.
	found func(*protocol.Host, *Cluster) (bool, string)
}

func joined(h *protocol.Host) bool { return h.Agent != protocol.AgentNotJoined }

var hostChecks = []hostCheck{
	{Problem, "faulty", "marked faulty", `mend the cause, then "hepor host resume HOST"`,
		func(h *protocol.Host, _ *Cluster) (bool, string) { return h.Fault != "", h.Fault }},
	{Problem, "silent", "the agent is not heard", `see "journalctl -u hepor-agent" there, and that it can reach the bus`,
		func(h *protocol.Host, _ *Cluster) (bool, string) {
			return h.Agent == protocol.AgentSilent && (h.Power == protocol.PowerOn || h.Power == protocol.PowerUnknown), ""
		}},
	{Problem, "bmc", "the BMC cannot be read", `try "hepor bmc probe URL" on a controller, then "hepor host set-bmc"`,
		func(h *protocol.Host, _ *Cluster) (bool, string) { return h.BMCFailure != "", h.BMCFailure }},
	{Problem, "unready", "a readiness check fails", `mend it there, or change it with "hepor host set"`,
		func(h *protocol.Host, _ *Cluster) (bool, string) {
			failing := len(h.Conditions.Unready) > 0 && !h.Conditions.Checking
			return failing && h.Power == protocol.PowerOn, strings.Join(h.Conditions.Unready, ", ")
		}},
	{Warning, "not-joined", "added, but no agent has joined", `run "hepor-agent join" there, under exactly this name`,
		func(h *protocol.Host, _ *Cluster) (bool, string) { return !joined(h), "" }},
	{Warning, "no-switch", "may sleep, but cannot be woken", `"hepor host set-bmc HOST", or "hepor host add HOST --wol"`,
		func(h *protocol.Host, _ *Cluster) (bool, string) {
			return h.Config.Sleep && h.Config.Control.Driver == protocol.NoDriver, ""
		}},
	{Warning, "untested", "may sleep, but no wake test has passed", "hepor host test HOST",
		func(h *protocol.Host, _ *Cluster) (bool, string) {
			testable := joined(h) && !h.Emulated && h.Config.Control.Driver != protocol.NoDriver
			return testable && h.Config.Sleep && !h.Test.Passed && h.Test.Stage == "", h.Test.Failure
		}},
	{Warning, "no-limits", "tasks run without limits", "run the agent from its systemd unit, which delegates a cgroup",
		func(h *protocol.Host, _ *Cluster) (bool, string) {
			cause, none := strings.CutPrefix(h.Limits, "none: ")
			return none && !h.Emulated, cause
		}},
	{Warning, "disk", "less than 1 GiB of disk is free", "free some, for tasks' output is spooled there",
		func(h *protocol.Host, _ *Cluster) (bool, string) {
			return h.Stats != nil && h.Stats.DiskFree > 0 && h.Stats.DiskFree < protocol.GiB, ""
		}},
	{Note, "drained", "drained, and given no work", "hepor host resume HOST",
		func(h *protocol.Host, _ *Cluster) (bool, string) { return h.Drain != "" && h.Fault == "", h.Drain }},
	{Note, "held", "held without an end", "hepor host resume HOST",
		func(h *protocol.Host, _ *Cluster) (bool, string) {
			if h.Hold == nil {
				return false, ""
			}
			return h.Hold.Until.IsZero() && !h.Hold.Once, h.Hold.Cause
		}},
	{Note, "sleepless", "can be switched, but sleep is not enabled", "hepor host set HOST --sleep",
		func(h *protocol.Host, _ *Cluster) (bool, string) {
			return !h.Config.Sleep && h.Config.Control.Driver != protocol.NoDriver, ""
		}},
	{Note, "guessed-curve", "the power curve is a guess", `"hepor host calibrate HOST", or "hepor host set HOST --watts"`,
		func(h *protocol.Host, _ *Cluster) (bool, string) {
			return joined(h) && h.CurveOrigin == protocol.CurveGuessed, ""
		}},
	{Note, "agent-version", "the agent's version is not the leader's", "upgrade the controllers, then the agents",
		func(h *protocol.Host, c *Cluster) (bool, string) {
			return h.Version != "" && h.Version != c.Status.Version, h.Version
		}},
}

func (f *Findings) examineHosts(c *Cluster) {
	switchable := func(h protocol.Host) bool { return h.Config.Control.Driver != protocol.NoDriver }
	switch {
	case !slices.ContainsFunc(c.Hosts, func(h protocol.Host) bool { return joined(&h) }):
		f.Add(Problem, "no-hosts", `make a token with "hepor join-token", and run "hepor-agent join" on each machine`,
			"no host has joined, so no job can run")
	case c.Settings.Mode == protocol.Act && !slices.ContainsFunc(c.Hosts, switchable):
		f.Add(Warning, "nothing-to-switch", "hepor host add HOST --bmc URL --sleep",
			"the mode is act, but no host has a BMC or another way to be woken")
	}
	for _, check := range hostChecks {
		var names []protocol.HostName
		var first string
		for i := range c.Hosts {
			if found, detail := check.found(&c.Hosts[i], c); found {
				names = append(names, c.Hosts[i].Name)
				if len(names) == 1 {
					first = detail
				}
			}
		}
		if len(names) > 0 {
			*f = append(*f, check.finding(names, first))
		}
	}
}

func (check *hostCheck) finding(names []protocol.HostName, detail string) Finding {
	message := fmt.Sprintf("%s: %s", names[0], check.message)
	if detail != "" {
		message += " (" + detail + ")"
	}
	if len(names) > 1 {
		message += fmt.Sprintf("; likewise %d more", len(names)-1)
	}
	return Finding{
		Level: check.level, Check: check.check, Message: message, Hosts: names,
		Fix: strings.ReplaceAll(check.fix, "HOST", string(names[0])),
	}
}
