package state

import (
	"fmt"
	"testing"
	"time"

	"github.com/heporcloud/hepor/predictors/sizing"
)

func TestSizesAreBoundedAndReachBackADay(t *testing.T) {
	var z Sizes
	var job Job
	ran := func(name string, minute, slots int) *Kind {
		job.Spec.Name = name
		kind := z.touch(&job)
		at := time.Duration(minute) * time.Minute
		z.add(kind, sizing.Run{Job: sizing.Job{Submitted: at}, Used: make([]sizing.Use, slots)})
		z.trim()
		return kind
	}
	const minutes = 3 * maxKinds
	var frequent *Kind
	for minute := range minutes {
		ran(fmt.Sprint(minute), minute, 1+minute%MaxSlots)
		frequent = ran("frequent", minute, 1)
	}
	kept := 0
	for _, kind := range z.Kinds {
		for _, run := range kind.Runs {
			kept += len(run.Used)
		}
	}
	if len(z.Kinds) > maxKinds || kept != z.Kept || kept > maxKeptSlots {
		t.Errorf("%d kinds hold %d slots, counted as %d", len(z.Kinds), kept, z.Kept)
	}
	if age := minutes*time.Minute - frequent.Runs[0].Submitted; age < 25*time.Hour || len(frequent.Runs) > runsPerKind ||
		frequent.Runs[runsPerKind-latestKept].Submitted != (minutes-latestKept)*time.Minute {
		t.Errorf("the oldest of %d runs is %v old", len(frequent.Runs), age)
	}
}
