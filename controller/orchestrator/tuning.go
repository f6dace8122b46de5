package orchestrator

import (
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Hosts that fail task after task.
const (
	// quickFailure is the runtime under which a failure suggests that the task never got going.
	quickFailure = 2 * time.Second
	// faultsToDrain counts the starts that the agent itself blames on its host. One may be bad luck.
	faultsToDrain = 2
	// failuresToDeprioritise is how many quick failures in a row make a host suspect. Fewer are common while somebody
	// debugs a script.
	failuresToDeprioritise = 4
	// deprioritiseFor leaves time for another host, which may have to boot, to try the same work.
	deprioritiseFor = 10 * time.Minute
)

// minLongTailExcess is the least time by which a long tail exceeds the usual runtime. It keeps the scatter of very
// short tasks from counting.
const minLongTailExcess = 5 * time.Second

// maxCalendarWait limits a timer for a calendar time, because the wall clock can be set or drift against engine time.
const maxCalendarWait = time.Hour

// The thermal score.
const (
	// defaultCritical is the limit of a sensor that names none. It is usual for a CPU.
	defaultCritical protocol.Celsius = 100
	// warmRange is how far below its limit a sensor begins to count. An idle CPU is usually further below.
	warmRange protocol.Celsius = 40
)
