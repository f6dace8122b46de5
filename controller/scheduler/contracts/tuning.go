package contracts

// Eq. 2 says what a job is billed, which is not what it adds: that depends on whether it keeps a host on. A placement
// is charged for the time in which its host would otherwise be empty, and for its cores' share of the idle watts at all
// times, since the room that it fills could have served another job.
const (
	// emptyWeight prefers the fuller of two busy hosts, as the paper's best fit does.
	emptyWeight = 0.05
	// forecastConfidence is the chance that a host is on anyway when only the forecast says so.
	forecastConfidence = 0.5
	// sharingWeight is how much of a host's idle watts later jobs are expected to share, if it is switched on at the end
	// of the window on a busy cluster. Jobs that arrive meanwhile can join it there, and not if it starts at once.
	sharingWeight = 0.08
	// delayWeight is the share of its cost that a job must save to wait for its whole window.
	delayWeight = 0.02
)

// Bounds on a search. They are counts, so that a replay does the same on any machine.
const (
	// A gang is tried at no more than maxGangStarts starts, and at fewer if its hosts would make more than maxGangBids.
	maxGangStarts = 200
	maxGangBids   = 50_000
	// maxGangPaces is how many paces are tried as a gang's slowest. Each takes a search of its own.
	maxGangPaces = 3
	// maxStarts bounds the starts that are tried for the sake of a price alone, and maxCells the size of a Rates.
	maxStarts = 150
	maxCells  = 1000
	// lowestRateMargin lowers the bound by which hosts are skipped, since the rate is sampled at only some starts.
	lowestRateMargin = 0.97
)

// minRate is added to every rate, so that energy decides where the price is zero.
const minRate = 1e-9
