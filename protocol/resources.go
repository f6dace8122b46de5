package protocol

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/internal/lazy"
	"github.com/heporcloud/hepor/internal/saturate"
)

// CPU is processor capacity in thousandths of a core. In JSON, YAML and flags it is a number of cores, such as 0.5.
type CPU int64

// Units of CPU.
const (
	Millicore CPU = 1
	Core      CPU = 1000
)

// Cores returns c as a number of cores.
func (c CPU) Cores() float64 { return float64(c) / float64(Core) }

func (c CPU) String() string { return string(appendFixed(nil, int64(c), 3)) }

// MarshalJSON writes a number of cores.
func (c CPU) MarshalJSON() ([]byte, error) { return appendFixed(nil, int64(c), 3), nil }

// MarshalYAML writes a number of cores.
func (c CPU) MarshalYAML() (any, error) { return c.Cores(), nil }

// UnmarshalJSON reads a number of cores, and so all that MarshalJSON writes.
func (c *CPU) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	// What is not exact is rounded as typed text is.
	if exact, ok := parseFixed(string(data), 3); ok && CPU(exact).String() == string(data) {
		*c = CPU(exact)
		return nil
	}
	return c.UnmarshalText(data)
}

// UnmarshalText reads a number of cores.
func (c *CPU) UnmarshalText(text []byte) error {
	number, err := decimal(string(text))
	if err != nil {
		return err
	}
	cores, err := strconv.ParseFloat(number, 64)
	if err != nil || !(cores >= 0 && cores <= MaxCPU.Cores()) || cores > 0 && cores < Millicore.Cores() {
		return fmt.Errorf("%.40q is not a number of cores; write one such as 4 or 0.5", text)
	}
	*c = CPU(math.Round(cores * float64(Core)))
	return nil
}

// MHz is a processor's clock.
type MHz int

// Bytes is an amount of memory or disk. In JSON it is a number; in YAML and flags it needs a unit, such as 4GiB.
type Bytes int64

// Units of Bytes.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

func (b Bytes) String() string { return humanize.IBytes(uint64(max(b, 0))) }

// MarshalYAML writes b exactly, in the largest unit that divides it.
func (b Bytes) MarshalYAML() (any, error) {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for len(units) > 1 && b != 0 && b%KiB == 0 {
		b, units = b/KiB, units[1:]
	}
	return fmt.Sprintf("%d%s", int64(b), units[0]), nil
}

// UnmarshalJSON reads a number of bytes.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	count, err := strconv.ParseInt(string(data), 10, 64)
	if err != nil {
		return fmt.Errorf("%s is not a whole number of bytes", data)
	}
	*b = Bytes(count)
	return nil
}

// UnmarshalText reads a size. As in Slurm and Docker, a lone K, M, G or T is a power of 1024; KB, MB, GB and TB are
// powers of 1000. A bare number other than 0 is refused, since tools disagree on its unit.
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := decimal(strings.ToLower(string(text)))
	if err != nil {
		return err
	}
	if count, err := strconv.ParseFloat(size, 64); err == nil && count > 0 {
		return fmt.Errorf("%q has no unit; write a size such as %sMiB or %sGiB", text, size, size)
	}
	if strings.TrimRight(size, "kmgt") != size {
		size += "ib"
	}
	count, err := humanize.ParseBytes(size)
	if err != nil || count > 1<<60 {
		return fmt.Errorf("%q is not a size; write one such as 512MiB or 4GiB", text)
	}
	*b = Bytes(count)
	return nil
}

var groupedDigits = lazy.Regexp(`^[1-9]\d{0,2},\d{3}(\D|$)`)

// decimal returns a typed quantity with a decimal comma turned into a point.
func decimal(text string) (string, error) {
	text = strings.TrimSpace(text)
	if groupedDigits().MatchString(text) {
		return "", fmt.Errorf("the comma in %q could mark thousands or decimals; leave it out or write a point", text)
	}
	return strings.ReplaceAll(text, ",", "."), nil
}

// Resources is an amount of a host's capacity.
type Resources struct {
	CPU    CPU     `json:"cores"`
	Memory Bytes   `json:"memory_bytes"`
	GPUs   Devices `json:"gpus,omitempty"`
	FPGAs  Devices `json:"fpgas,omitempty"`
}

// Plus returns the sum of r and other.
func (r Resources) Plus(other Resources) Resources {
	return Resources{r.CPU + other.CPU, r.Memory + other.Memory, r.GPUs + other.GPUs, r.FPGAs + other.FPGAs}
}

// Minus returns r less other, which may be negative.
func (r Resources) Minus(other Resources) Resources {
	return Resources{r.CPU - other.CPU, r.Memory - other.Memory, r.GPUs - other.GPUs, r.FPGAs - other.FPGAs}
}

// Times returns n of r. It saturates.
func (r Resources) Times(n int) Resources {
	return Resources{saturate.Mul(r.CPU, int64(n)), saturate.Mul(r.Memory, int64(n)), r.GPUs.times(n), r.FPGAs.times(n)}
}

func (d Devices) times(n int) Devices {
	return Devices(min(max(saturate.Mul(int64(d), int64(n)), math.MinInt32), math.MaxInt32))
}

// Holds returns how many tasks of the size each fit into r. each.CPU must be above zero.
func (r Resources) Holds(each Resources) int {
	if r.CPU < each.CPU || r.Memory < each.Memory {
		return 0
	}
	count := int(r.CPU / each.CPU)
	if each.Memory > 0 {
		count = min(count, int(r.Memory/each.Memory))
	}
	if each.GPUs > 0 {
		count = min(count, int(max(r.GPUs, 0)/each.GPUs))
	}
	if each.FPGAs > 0 {
		count = min(count, int(max(r.FPGAs, 0)/each.FPGAs))
	}
	return count
}

func (r Resources) String() string {
	parts := []string{r.CPU.String() + " cores"}
	if r.CPU == Core {
		parts[0] = "1 core"
	}
	if r.Memory != 0 {
		parts = append(parts, r.Memory.String())
	}
	if r.GPUs != 0 {
		parts = append(parts, english.Plural(int(r.GPUs), "GPU", "GPUs"))
	}
	if r.FPGAs != 0 {
		parts = append(parts, english.Plural(int(r.FPGAs), "FPGA", "FPGAs"))
	}
	return english.WordSeries(parts, "and")
}
