package state

import (
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Apply uses the constants of this file, so they are part of the format: replicas with different values would diverge.
// A new value needs a new Format.

// Bounds on users and tokens. Each controller keeps them all in memory, and in every snapshot.
const (
	maxUsers      = 20_000
	maxGroupRoles = 1000
	maxLabelBytes = 200
	// maxTokensEach bounds the tokens that a user makes by hand. A further one is refused.
	maxTokensEach = 100
	// maxLoginsEach bounds a user's logins, and maxBrowsersEach their dashboard links and, apart from those, their
	// sessions. A further one replaces the oldest, since nobody revokes these by hand.
	maxLoginsEach   = 20
	maxBrowsersEach = 20
)

// Lifetimes of access.
const (
	// addRetry is how long adding a user again counts as a repeat of the request. Later it may mean somebody else.
	addRetry = time.Minute
	// linkLifetime is short because a link may be left in a terminal. sessionLifetime covers a working day.
	linkLifetime    = 30 * time.Minute
	sessionLifetime = 12 * time.Hour
)

// How long a role from a Unix group lasts without a login host confirming it.
const (
	// adminLease is for the role admin, and roleLease for the others, which outlast a weekend's outage.
	adminLease = 15 * time.Minute
	roleLease  = 72 * time.Hour
	// A confirmation that changes nothing is stored only this often, which is several times within a lease.
	adminRefresh = 4 * time.Minute
	roleRefresh  = time.Hour
	// takeoverAfter is how long a user's login host must have been silent before another may confirm the account.
	takeoverAfter = 3 * time.Hour
	// lossDelay is how long a directory that is up must deny an account or a group, so that caches have caught up.
	lossDelay = 10 * time.Minute
	// accountsPerPage bounds the accounts that a login host looks up at a time, besides those of administrators.
	accountsPerPage = 200
)

// Jobs and hosts.
const (
	// maxKeys is how many submits back a repeated idempotency key is recognised.
	maxKeys = 50_000
	// maxAddressBytes bounds what an agent can put into the state as Attempt.Steps.
	maxAddressBytes = 100
	// maxWindows bounds the maintenance windows, all of which NextWindow searches for each host.
	maxWindows = 100
)

// Fair share.
const (
	// coresPerDevice is how many cores a GPU or FPGA counts as in a user's past use.
	coresPerDevice = 8
	// Past use decays in decaySteps for each half-life, each by decayFactor / 2^16, which is 2^(-1/16) in integers.
	decaySteps  = 16
	decayFactor = 62757
)

// Quotes.
const (
	// QuoteLife is how long a quote can be accepted. It is short because a quote reserves nothing.
	QuoteLife = 5 * time.Minute
	// quoteRetention is how long it is kept, so that a user who comes too late gets a fresh quote for the same job.
	quoteRetention = time.Hour
	// The oldest quotes are dropped at these limits. Each holds a whole job, with its environment.
	maxQuotesEach = 16
	maxQuotes     = 1024
	maxQuoteBytes = 16 * protocol.MiB
)

// Services.
const (
	// maxServiceAttempts is how many replaced attempts a service keeps, since its replicas may restart for ever.
	maxServiceAttempts = 20
	// replicaStableAfter is how long a replica must have been healthy for its back-off to start again from nothing.
	replicaStableAfter = time.Minute
	// maxDemandSteps is six weeks at the default window, which is what a forecaster looks back on.
	maxDemandSteps = 4032
	// maxDemandModels bounds the host models for which a service's capacity is stored.
	maxDemandModels = 256
)

// What is kept of jobs that have ended.
const (
	// MaxObservations bounds Training.Observations at the start of a batch. Leaders checkpoint long before it is reached.
	MaxObservations = 16_384
	// MaxSlots bounds what is kept of a run. In a larger job neighbouring tasks share a slot, and the busiest counts.
	MaxSlots = 128
	// maxKinds and maxKeptSlots bound Sizes, by its kinds and by the slots of all their runs.
	maxKinds     = 2048
	maxKeptSlots = 100_000
	// runsPerKind holds a run for each hour of a day besides the latestKept, which are never thinned out.
	runsPerKind = 36
	latestKept  = 8
	// maxSizeEvents bounds a job's events about sizes, with which a large array would flood the history.
	maxSizeEvents = 32
)
