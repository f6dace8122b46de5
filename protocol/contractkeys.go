package protocol

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ContractKeys are the keys of a job file that make up its Flexibility.
type ContractKeys struct {
	Flexible Duration `yaml:"flexible"`
	// DeadlineAt must be turned into Deadline, and cleared, by whoever reads the job file and knows the clock.
	DeadlineAt string    `yaml:"deadline"`
	Deadline   time.Time `yaml:"-"`
	// Minimise and Minimize are two spellings of one key.
	Minimise Goal         `yaml:"minimise"`
	Minimize Goal         `yaml:"minimize"`
	Contract ContractKind `yaml:"contract"`
	// Duration is at the job's own size, and overrides that entry of Durations.
	Duration  Duration         `yaml:"duration"`
	Durations map[CPU]Duration `yaml:"durations"`
	Serial    *Fraction        `yaml:"serial"`
}

// Fraction is a share from 0 to 1, as people write it.
type Fraction float64

// UnmarshalText reads 0.05 or 5%.
func (f *Fraction) UnmarshalText(text []byte) error {
	number, percent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	share, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(number), ",", "."), 64)
	if percent {
		share /= 100
	}
	if err != nil || !(share >= 0 && share <= 1) {
		return fmt.Errorf("%.40q is not a share; write one from 0 to 1, such as 0.05, or a percentage, such as 5%%", text)
	}
	*f = Fraction(share)
	return nil
}

// flexibility returns what the keys say of a job with its defaults filled in, or nil if none is given.
func (k *ContractKeys) flexibility(spec *JobSpec) *Flexibility {
	durations := map[CPU]Duration{}
	maps.Copy(durations, k.Durations)
	if k.Duration != 0 {
		durations[spec.Width()] = k.Duration
	}
	word := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	f := &Flexibility{
		Window: k.Flexible, Deadline: k.Deadline, Minimise: Goal(word(string(cmp.Or(k.Minimise, k.Minimize)))),
		Contract: ContractKind(word(string(k.Contract))), Serial: (*float64)(k.Serial),
	}
	for _, cores := range slices.Sorted(maps.Keys(durations)) {
		f.Durations = append(f.Durations, SizedDuration{Cores: cores, Duration: durations[cores]})
	}
	if f.Window == 0 && f.Deadline.IsZero() && f.Minimise == "" && f.Contract == "" && f.Serial == nil &&
		f.Durations == nil {
		return nil
	}
	return f
}
