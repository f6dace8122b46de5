// Package doctor finds the usual mistakes in the set-up of a cluster. It only examines answers that its caller
// has fetched.
package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Level is how much a finding matters.
type Level string

// The levels, worst first.
const (
	// Problem keeps something from working.
	Problem Level = "problem"
	// Warning is likely to be a mistake.
	Warning Level = "warning"
	// Note may well be meant.
	Note Level = "note"
)

var levels = []Level{Problem, Warning, Note}

// Finding is one mistake, with its fix.
type Finding struct {
	Level Level `json:"level"`
	// Check names the kind of finding, for programs.
	Check   string `json:"check"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Hosts are those that it is about.
	Hosts []protocol.HostName `json:"hosts,omitempty"`
}

// Findings is a list of findings.
type Findings []Finding

// Add appends a finding.
func (f *Findings) Add(level Level, check, fix, format string, args ...any) {
	*f = append(*f, Finding{Level: level, Check: check, Fix: fix, Message: fmt.Sprintf(format, args...)})
}

// Sort puts the worst first.
func (f Findings) Sort() {
	slices.SortStableFunc(f, func(a, b Finding) int {
		return slices.Index(levels, a.Level) - slices.Index(levels, b.Level)
	})
}

// Cluster holds the API's answers.
type Cluster struct {
	Me       protocol.User
	Status   protocol.Status
	Settings protocol.Settings
	Tariff   protocol.Tariff
	Hosts    []protocol.Host
	// Version is the asking program's, Now the leader's time, and Skew how far the asking machine is ahead of it.
	Version string
	Now     time.Time
	Skew    time.Duration
}

// Examine adds the findings about a cluster that has a leader.
func (f *Findings) Examine(c *Cluster) {
	f.examineCaller(c)
	f.examineSettings(c)
	f.examineTariff(c)
	f.examineHosts(c)
}

// ExamineMembers adds the findings about the controllers.
func (f *Findings) ExamineMembers(members []protocol.Member) {
	voters := 0
	for i, member := range members {
		if member.Voter {
			voters++
		}
		if member.Failure != "" {
			f.Add(Problem, "controller-down", fmt.Sprintf(`start it and open its ports, or "hepor controller remove %s"`,
				member.Name), "the controller %s does not answer: %s", member.Name, member.Failure)
			continue
		}
		for _, other := range members[:i] {
			f.compareReplicas(other, member)
		}
	}
	f.examineUpgrade(members)
	switch {
	case len(members) == 1:
		f.Add(Note, "one-controller", "join two more", "there is one controller; while it is down nothing starts or wakes")
	case voters > 0 && voters%2 == 0:
		f.Add(Warning, "even-controllers", "join another, or remove one",
			"%d controllers survive no more failures than %d", voters, voters-1)
	}
}

func (f *Findings) compareReplicas(a, b protocol.Member) {
	if a.Failure != "" || a.Applied != b.Applied || a.Hash == b.Hash {
		return
	}
	fix := "take a backup, then remove the one that differs and join it afresh"
	if a.Version != b.Version {
		fix = "finish the upgrade and look again; remove no controller meanwhile"
	}
	f.Add(Problem, "replicas-differ", fix, "%s and %s hold different states at index %d", a.Name, b.Name, b.Applied)
}

func (f *Findings) examineUpgrade(members []protocol.Member) {
	var versions, running []string
	waiting := false
	for _, member := range members {
		if member.Failure == "" {
			versions, running = append(versions, member.Version), append(running, member.Name+" runs "+member.Version)
			waiting = waiting || member.Format < member.LatestFormat
		}
	}
	switch {
	case len(slices.Compact(versions)) > 1:
		f.Add(Note, "mixed-versions", "upgrade the others, one at a time", "%s", strings.Join(running, ", "))
	case waiting && len(running) < len(members):
		f.Add(Note, "upgrade-waits", "start it with the new version, or remove it",
			"the cluster keeps the earlier release's rules while a controller is down")
	}
}

func (f *Findings) examineCaller(c *Cluster) {
	if c.Skew.Abs() > 30*time.Second {
		f.Add(Warning, "clock", "run NTP on both; certificates, timetables and deadlines need the right time",
			"this machine's clock and the leader's differ by %v", c.Skew.Abs().Round(time.Second))
	}
	if c.Version != c.Status.Version {
		f.Add(Note, "client-version", "install the same version", "this command is version %s, and the leader %s",
			c.Version, c.Status.Version)
	}
	if c.Me.Role.Includes(protocol.RoleUser) && c.Me.Account == "" && len(c.Hosts) > c.Status.Emulated {
		f.Add(Warning, "no-account", fmt.Sprintf("hepor user role %s --account ACCOUNT", c.Me.Name),
			"the user %s has no Unix account, and can run no job on a real host", c.Me.Name)
	}
}

func (f *Findings) examineSettings(c *Cluster) {
	if freeze := c.Status.Freeze; freeze != nil {
		f.Add(Warning, "frozen", `once the cause is gone, "hepor power thaw"`, "power is frozen: %s", freeze.Cause)
	}
	if c.Settings.Mode == protocol.Advise {
		f.Add(Note, "advise-mode", `read "hepor power advice", then "hepor settings set mode=act"`,
			"the mode is advise, so no host is switched off")
	}
	if len(c.Hosts) > 0 && c.Settings.Spares >= len(c.Hosts) {
		f.Add(Warning, "spares", "hepor settings set spares=N", "%d spares keep every host on", c.Settings.Spares)
	}
	hasHours := func(h protocol.Host) bool {
		return len(h.Config.KeepAwake) > 0 || h.Config.Desktop != nil && len(h.Config.Desktop.Hours) > 0
	}
	if c.Settings.TimeZone == "UTC" && (len(c.Settings.KeepAwake) > 0 || slices.ContainsFunc(c.Hosts, hasHours)) {
		f.Add(Note, "time-zone", "hepor settings set time_zone=ZONE", "keep-awake and desktop hours are in UTC")
	}
	for _, budget := range c.Settings.Budgets {
		member := func(h protocol.Host) bool { return slices.Contains(h.Config.Groups, budget.Group) }
		if budget.Group != "" && !slices.ContainsFunc(c.Hosts, member) {
			f.Add(Warning, "empty-group", "hepor host set HOST --groups "+budget.Group,
				"no host is in the group %q, so its budget limits nothing", budget.Group)
		}
	}
}

func (f *Findings) examineTariff(c *Cluster) {
	for i, rates := range []*protocol.Rates{c.Tariff.Price, c.Tariff.Carbon} {
		quantity, lacks := []protocol.Quantity{protocol.Price, protocol.Carbon}[i], []string{"cost", "CO2"}[i]
		switch {
		case rates == nil:
			f.Add(Note, "no-"+string(quantity), fmt.Sprintf("hepor tariff set %s VALUE", quantity),
				"no %s tariff is set, so receipts and reports give no %s", quantity, lacks)
		case rates.Points > 0 && c.Now.Sub(rates.Until) > 48*time.Hour:
			f.Add(Warning, "stale-"+string(quantity), fmt.Sprintf(`run "hepor tariff upload %s FILE" daily`, quantity),
				"the %s series ended on %s, and its forecast is only the usual week", quantity,
				rates.Until.Format(time.DateOnly))
		}
	}
	if rates := c.Tariff.Carbon; rates != nil && rates.Now > 0 && rates.Now < 2 {
		f.Add(Warning, "carbon-unit", "give grams per kWh", "a carbon intensity of %g g/kWh looks like kilograms", rates.Now)
	}
	strong := slices.Contains([]string{"EUR", "USD", "GBP", "CHF", "€", "$", "£"}, c.Tariff.Currency)
	if rates := c.Tariff.Price; rates != nil && strong && rates.Now > 5 {
		f.Add(Warning, "price-unit", "give whole units of the currency per kWh",
			"a price of %g %s/kWh looks like cents, or like a price per MWh", rates.Now, c.Tariff.Currency)
	}
}
