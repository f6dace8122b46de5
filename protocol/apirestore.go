package protocol

import "time"

// RestoreStatus is what the last restore has left for an administrator to decide.
type RestoreStatus struct {
	// Restored is zero in a cluster that has never been restored.
	Restored time.Time `json:"restored,omitzero"`
	// AccessSuspended covers the backup's tokens, and logins.
	AccessSuspended bool `json:"access_suspended"`
	PowerFrozen     bool `json:"power_frozen"`
	// Held are the jobs that may have run since the backup.
	Held []JobID `json:"held_jobs"`
	// HeldBefore are those of Held that also have a hold of their own, which stays when the jobs are resumed.
	HeldBefore []JobID `json:"held_before_jobs"`
	// Adopted are the running jobs that stand for tasks of which the backup knows nothing.
	Adopted []JobID `json:"adopted_jobs"`
	// Unheard are the hosts that are not known to be off and have not reported. They may still run tasks of held jobs.
	Unheard []HostName `json:"unheard_hosts"`
}

// Completion is the body of a request to end, as succeeded, the waiting tasks of a job that a restore has held.
type Completion struct {
	// Tasks, if set, are the indexes of the only tasks to end.
	Tasks Array `json:"tasks,omitzero"`
}
