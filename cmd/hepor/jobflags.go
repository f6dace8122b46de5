package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
)

// jobFeature is a group of the job file's keys that a file of its own adds to every command that takes a job.
type jobFeature struct {
	flags func(jobFlags)
	// show adds rows to "hepor check" and wherever else a job is shown, but none for a job without the feature.
	show func(*sheet, *protocol.JobSpec)
}

var jobFeatures []jobFeature

// registerJobFeature is called from init.
func registerJobFeature(flags func(jobFlags), show func(*sheet, *protocol.JobSpec)) {
	jobFeatures = append(jobFeatures, jobFeature{flags, show})
}

// jobFlags adds flags that override a job's file. The unit "bool" makes a flag's value optional.
type jobFlags struct {
	cmd    *cobra.Command
	source *jobSource
}

func (j jobFlags) add(name, unit, help string, override func(*protocol.JobFile, string) error) {
	checkedFlag(j.cmd, name, unit, help, &j.source.overrides, override)
}

// key adds the flag for the job file's key of that name, with - for _. The unit "list" takes values with commas.
func (j jobFlags) key(name, unit, help string) {
	j.add(name, unit, help, func(f *protocol.JobFile, text string) error {
		if unit == "list" {
			text = "[" + text + "]"
		}
		return errors.Unwrap(yamlfile.Set(f, name, text)) // the flag's own error names the key
	})
}
