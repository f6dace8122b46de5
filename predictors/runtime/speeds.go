package runtime

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"
)

// Speeds is a bounded record of how long each kind of job runs in each place. A kind is a user, a name and a size; a
// place is any text that stands for a host model and a platform. The zero value is empty and ready for use. A copy
// shares its memory with the original.
type Speeds struct {
	kinds lruLists[placeStats]
}

// placeStats holds the moments of the logarithm of a kind's runtime in one place, in the units of log2.
type placeStats struct {
	Place    uint64 `json:"place"`
	Runs     int64  `json:"runs"`
	Mean     int64  `json:"mean"`
	Variance int64  `json:"variance"`
}

func (j Job) kind() uint64 {
	const odd = 0x9e3779b97f4a7c15
	return (hash(j.User, j.Name)+uint64(max(j.Tasks, 1)))*odd + uint64(j.Millicores)
}

// Add records that a job ran in a place for a time, as measured there.
func (s *Speeds) Add(job Job, place string, runtime time.Duration) {
	places := s.kinds.touch(job.kind(), maxKinds)
	p := placeStats{Place: hash(place)}
	if at := indexOf(*places, p.Place); at >= 0 {
		p = (*places)[at]
		*places = slices.Delete(*places, at, at+1)
	} else if len(*places) >= placesPerKind {
		*places = slices.Delete(*places, 0, 1)
	}
	log := log2(int64(span(runtime)))
	before := log - p.Mean
	p.Runs = min(p.Runs+1, maxMeanRuns)
	p.Mean += before / p.Runs
	p.Variance += (before*(log-p.Mean) - p.Variance) / p.Runs
	*places = append(*places, p)
}

func indexOf(places []placeStats, place uint64) int {
	return slices.IndexFunc(places, func(p placeStats) bool { return p.Place == place })
}

// Untried reports whether no run of the job's kind is on record for a place.
func (s *Speeds) Untried(job Job, place string) bool {
	return indexOf(s.kinds.get(job.kind()), hash(place)) < 0
}

// Transfer returns how long a job that takes runtime in one place would take in another. Prior is the ratio to assume
// without evidence, usually the first place's clock divided by the second's.
//
// It matches the runtime's z-score between two log-normal distributions (Eq. 6-8 of the HeporCloud paper). Both are
// shrunk towards the prior as far as the scatter of the runs could explain their difference. Pass a whole runtime,
// and take the remaining fraction afterwards.
func (s *Speeds) Transfer(job Job, runtime time.Duration, from, to string, prior float64) time.Duration {
	if from == to || runtime <= 0 {
		return runtime
	}
	if !(prior > 0) || math.IsInf(prior, 0) {
		prior = 1
	}
	ratio := prior
	places := s.kinds.get(job.kind())
	if source, target := indexOf(places, hash(from)), indexOf(places, hash(to)); source >= 0 && target >= 0 {
		ratio *= math.Exp(correction(places[source], places[target], span(runtime), math.Log(prior)))
	}
	return time.Duration(min(float64(runtime)*ratio, float64(maxRuntime)))
}

// correction returns the logarithm of the factor by which the recorded runs correct the prior. The more likely their
// difference is noise or a change of the work, the closer to 0 it is.
func correction(source, target placeStats, runtime millis, logPrior float64) float64 {
	const nats = math.Ln2 / octave
	n0, n1 := float64(source.Runs), float64(target.Runs)
	v0, v1 := float64(source.Variance)*nats*nats, float64(target.Variance)*nats*nats
	pooled := (n0*v0 + n1*v1 + 2*runSpread*runSpread) / (n0 + n1)
	noise := pooled * (1/n0 + 1/n1 + 2*burstShare)

	excess := float64(target.Mean-source.Mean)*nats - logPrior
	byPlace := density(excess, placeSpread*placeSpread+noise)
	byChange := changeOdds * density(excess, changeSpread*changeSpread+noise)
	shrinkage := byPlace / (byPlace + byChange) * placeSpread * placeSpread / (placeSpread*placeSpread + noise)

	// A variance needs many more runs than a mean, and says nothing of runtimes far from those seen.
	const pseudoRuns = 16
	shrunk := func(n, variance float64) float64 { return (n*variance + pseudoRuns*pooled) / (n + pseudoRuns) }
	stretch := math.Sqrt(shrunk(n1, v1) / shrunk(n0, v0))
	reach := 3 * math.Sqrt(pooled)
	offset := min(max(float64(log2(int64(runtime))-source.Mean)*nats, -reach), reach)
	return shrinkage * (excess + (stretch-1)*offset)
}

// density is the normal density, up to a constant factor.
func density(x, variance float64) float64 { return math.Exp(-x*x/(2*variance)) / math.Sqrt(variance) }

// MarshalJSON writes all of s. Equal records give equal bytes.
func (s Speeds) MarshalJSON() ([]byte, error) { return json.Marshal(s.kinds) }

// UnmarshalJSON reads what MarshalJSON wrote. It leaves s unchanged on an error.
func (s *Speeds) UnmarshalJSON(data []byte) error {
	var kinds lruLists[placeStats]
	if err := json.Unmarshal(data, &kinds); err != nil {
		return err
	}
	if !kinds.valid(placesPerKind, func(p placeStats) bool {
		return p.Runs > 0 && p.Variance >= 0 && p.Mean >= 0 && p.Mean < 64*octave
	}) {
		return errors.New("the record of speeds is damaged")
	}
	s.kinds = kinds
	return nil
}
