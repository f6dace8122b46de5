package orchestrator

import (
	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Changed says that a command has touched a host.
func (o *Orchestrator) Changed(h *Host) {
	o.power.Changed(h.power)
	o.scheduler.HostChanged(h.node)
	o.services.HostChanged(h.Host)
}

// JobChanged says that a command has touched a job.
func (o *Orchestrator) JobChanged(job *state.Job) {
	o.migration.JobChanged(job)
	o.services.JobChanged(job)
}

// Await says that a command about a host has been proposed. Nothing more is decided about it until Committed.
func (o *Orchestrator) Await(h *Host) { h.Await() }

// Committed says that all that was proposed has been applied or refused. global is as in state.Result.
func (o *Orchestrator) Committed(global bool) {
	o.queue.Committed()
	o.power.Committed(global)
	o.scheduler.ForgetExpected()
	if global {
		o.scheduler.Reconsider()
	}
}

// Heard says that something has come from a host's agent.
func (o *Orchestrator) Heard(h *Host) { o.power.Heard(h.power) }

// Silent says that a host's agent has not been heard for too long.
func (o *Orchestrator) Silent(h *Host) { o.power.Silent(h.power) }

// Reported passes on a new report, and whether it answers the host's latest Challenge.
func (o *Orchestrator) Reported(h *Host, report *wire.Report, answered bool) {
	o.power.Reported(h.power, report, answered)
}

// Booted says that a host has reported a new boot, which is about to be committed.
func (o *Orchestrator) Booted(h *Host) { o.power.Booted(h.power) }

// BMCReading passes on a reading of a host's BMC, or why it failed.
func (o *Orchestrator) BMCReading(h *Host, power protocol.Power, failure string, heat protocol.Heat) {
	o.power.BMCReading(h.power, power, failure, heat)
}

// HeatChanged passes on the thermal score of a host's own sensors.
func (o *Orchestrator) HeatChanged(h *Host, heat protocol.Heat) { o.power.HeatChanged(h.power, heat) }

// Switched passes on a power driver's answer to a Switch.
func (o *Orchestrator) Switched(h *Host, action Action, failure string, unsupported bool) {
	o.power.Switched(h.power, action, failure, unsupported)
}

// Fitted stores the figures that have been fitted to a host's power readings.
func (o *Orchestrator) Fitted(h *Host, curve protocol.Curve, off, boot protocol.Watts) {
	o.power.Fitted(h.power, curve, off, boot)
}

// BusLost says that messages may have been missed.
func (o *Orchestrator) BusLost() { o.power.BusLost() }

// Dismiss takes an administrator's word that the hosts that are silent now are no sign of a network fault.
func (o *Orchestrator) Dismiss() { o.power.Dismiss() }

// Ended says that an attempt's result is about to be committed.
func (o *Orchestrator) Ended(h *Host, attempt *state.Attempt, result *protocol.Result) {
	o.migration.Ended(attempt)
	if job := attempt.Job(); !job.Spec.Maintenance && attempt.Current() {
		ended := endedAttempt{
			id: attempt.ID, work: workKind{owner: job.Owner, name: job.Spec.Name}, stopped: attempt.Stop != "", result: result,
		}
		o.failures.record(h, ended, o.scheduler.Queued() > 0, o.queue.Now())
	}
}

// Loaded takes in what a host's attempts have used.
func (o *Orchestrator) Loaded(h *Host, uses []Use) {
	o.resizer.resize(h.Item, h.power.Conditions().Foreign, uses)
	o.migration.Loaded(h.migration, uses)
}

// ReplicaLoad takes in the load of a host's replicas.
func (o *Orchestrator) ReplicaLoad(h *Host, loads []ReplicaLoad) { o.services.Loaded(h.Host, loads) }

// ForecastFitted takes in the result of a ForecastFit.
func (o *Orchestrator) ForecastFitted(job protocol.JobID, result *autoscale.FitResult) {
	o.services.ForecastFitted(job, result)
}

// Route completes a migration that a person has asked for, choosing the host if they have not.
func (o *Orchestrator) Route(request *state.Migrate) *protocol.Error {
	return o.migration.Route(request)
}
