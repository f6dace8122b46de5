package protocol

import "slices"

// The limits here are checked when a request comes in, and before any work on it. Unlike those of Validate they do not
// apply to what is already stored.
const (
	// MaxJobHosts bounds JobSpec.Hosts.
	MaxJobHosts = 10_000
	// MaxTaskDependencies bounds a job's tasks times its dependencies of the kind AfterCorresponding.
	MaxTaskDependencies = 5_000_000

	maxGroups  = 100
	maxWindows = 7 * 48
	maxBudgets = 10_000
	// maxHostBytes bounds the texts of a HostConfig together, part of which goes into each message to its agent.
	maxHostBytes = 64 * KiB
)

// CheckLimits refuses a job, with its defaults filled in, whose lists are too long to be worked on.
func (s *JobSpec) CheckLimits() error {
	byTask := 0
	for _, on := range s.After.List {
		if on.Kind == AfterCorresponding && on.Index == nil && !s.After.Any && !s.Gang {
			byTask++
		}
	}
	switch {
	case len(s.Hosts) > MaxJobHosts:
		return TooLarge.Errorf("hosts: the list is over the limit of %d", MaxJobHosts)
	case len(s.Partition) > maxPartitions:
		return Invalid.Errorf("partition: list up to %d names", maxPartitions)
	case byTask*min(s.Tasks, MaxTasks) > MaxTaskDependencies:
		return TooLarge.Errorf("after: %d tasks with aftercorr on %d jobs are over the limit of %d pairs of tasks",
			s.Tasks, byTask, MaxTaskDependencies)
	}
	return nil
}

// CheckLimits refuses a configuration whose lists or texts are too long.
func (c *HostConfig) CheckLimits() error {
	control, size := &c.Control, Bytes(0)
	for _, text := range slices.Concat(c.Groups, c.Readiness.Mounts,
		[]string{c.Readiness.Script, control.URL, control.System, control.Username, control.Fingerprint}) {
		size += Bytes(len(text)) + 1
	}
	switch {
	case len(c.Groups) > maxGroups || len(c.Readiness.Mounts) > maxMounts:
		return TooLarge.Errorf("there can be at most %d groups and %d mounts", maxGroups, maxMounts)
	case len(c.KeepAwake) > maxWindows || c.Desktop != nil && len(c.Desktop.Hours) > maxWindows:
		return TooLarge.Errorf("a list of hours can have at most %d windows", maxWindows)
	case size > maxHostBytes:
		return TooLarge.Errorf("its groups, paths and BMC take %v, over the limit of %v", size, maxHostBytes)
	}
	return nil
}

// CheckLimits refuses settings whose lists are too long.
func (s *Settings) CheckLimits() error {
	switch {
	case len(s.KeepAwake) > maxWindows:
		return TooLarge.Errorf("keep_awake: it can have at most %d windows", maxWindows)
	case len(s.Budgets) > maxBudgets:
		return TooLarge.Errorf("budgets: there can be at most %d", maxBudgets)
	}
	return s.Sharing.validate()
}
