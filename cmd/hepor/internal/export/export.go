// Package export turns a live cluster into the fleet file and the job log that a replay reads.
//
// It only reads the cluster, through its API. Commands, scripts and environments never reach the files.
package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/staged"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// Cluster is the part of client.Client that an export uses.
type Cluster interface {
	Hosts(context.Context) ([]protocol.Host, error)
	Jobs(context.Context, client.JobQuery) ([]protocol.Job, error)
	Explain(context.Context, protocol.JobID) (protocol.Explanation, error)
}

// Outcome says what was written, and how far a replay of it can be trusted.
type Outcome struct {
	FleetFile string `json:"fleet_file"`
	JobsFile  string `json:"jobs_file"`

	Hosts int `json:"hosts"`
	// Unjoined hosts are left out, since nothing is known of their size.
	Unjoined int `json:"unjoined_hosts"`
	// Guessed hosts have a power curve that was neither typed in nor learnt. Emulated ones have a fleet file's.
	Guessed  int `json:"hosts_with_guessed_power"`
	Emulated int `json:"emulated_hosts"`
	// Unswitchable hosts have no power control, so they stay on in a replay too.
	Unswitchable int `json:"unswitchable_hosts"`

	Jobs    int                  `json:"jobs"`
	Skipped map[trace.Reason]int `json:"skipped_by_reason"`
	// Private jobs are those of others, of which a user who is no administrator sees neither gang nor estimate.
	Private int `json:"private_jobs"`
}

// Write puts fleet.yaml and jobs.csv into a folder, both or neither. It calls progress with how many jobs it has read.
func Write(ctx context.Context, cluster Cluster, folder string, progress func(done, total int)) (*Outcome, error) {
	o := &Outcome{
		FleetFile: filepath.Join(folder, "fleet.yaml"), JobsFile: filepath.Join(folder, "jobs.csv"),
		Skipped: map[trace.Reason]int{},
	}
	var files staged.Files
	defer files.Discard()
	fleetFile, err := files.Create(o.FleetFile)
	if err != nil {
		return nil, err
	}
	jobsFile, err := files.Create(o.JobsFile)
	if err != nil {
		return nil, err
	}

	hosts, err := cluster.Hosts(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the hosts: %w", err)
	}
	f := o.fleet(hosts)
	if len(f.Models) == 0 {
		return nil, errors.New("no host has joined the cluster yet, so there is nothing to export")
	}
	log, err := o.history(ctx, cluster, hosts, progress)
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(fleetFile, o.fleetHeading()); err != nil {
		return nil, err
	}
	if err := errors.Join(f.Write(fleetFile), log.Write(jobsFile)); err != nil {
		return nil, err
	}
	return o, files.Commit()
}

func (o *Outcome) fleetHeading() string {
	return fmt.Sprintf("# Written by \"hepor export\". Hosts: %d; with guessed power figures: %d; emulated: %d.\n",
		o.Hosts, o.Guessed, o.Emulated)
}
