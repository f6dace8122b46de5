package scoring

import "github.com/heporcloud/hepor/protocol"

// A placement is charged for its host's idle watts in two ways. Charging only for the time by which it keeps the host
// on for longer would make a wasteful host look free while anything runs there, and one job after another would keep it
// on. So most of the charge is the job's own share of the idle watts, which rises the emptier the host stays.
const (
	prolongWeight = 0.15
	shareWeight   = 0.5
	emptyWeight   = 2.5
)

// scarceWatts is charged for a core at the reference clock when the cluster is full. It stands for the work that is
// pushed onto the most wasteful hosts instead, and keeps a gang from holding fast cores at a slow host's pace.
const scarceWatts protocol.Watts = 10

// usualHeat is the thermal score up to which a host is merely running. If that counted against it, an identical
// sleeping host would look better than the one that was just woken, and be woken too.
const usualHeat protocol.Heat = 0.5

// The speed weight stays within these bounds, so that the other factor still breaks ties.
const minWeight, maxWeight = 0.001, 0.999
