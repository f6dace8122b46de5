package protocol

import (
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/internal/lazy"
)

// JobID identifies a job. It is a decimal number, written as a string in JSON.
type JobID uint64

func (id JobID) String() string { return strconv.FormatUint(uint64(id), 10) }

// MarshalText writes the number.
func (id JobID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads the number.
func (id *JobID) UnmarshalText(text []byte) error {
	number, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return Invalid.Errorf(`%q is not a job ID; "hepor jobs --all" lists them`, text)
	}
	*id = JobID(number)
	return nil
}

// AttemptID identifies one try at running a task. It is never used twice, not even after a restore.
type AttemptID uint64

// IntentID identifies one decision to wake a host or put it to sleep.
type IntentID uint64

// BootID identifies the time between a host's boot, or its return from suspension, and its next power-off.
type BootID string

// MachineID identifies hardware. A clone of a host's disk has another.
type MachineID string

// SpecHash identifies the content of a job, so that an agent fetches it once for all its tasks.
type SpecHash string

// UserName is a user of Hepor.
type UserName string

// HostName is a host's name. It is one token of a NATS subject and a safe file name.
type HostName string

var hostName = lazy.Regexp(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// Validate reports why n cannot name a host.
func (n HostName) Validate() error {
	if hostName().MatchString(string(n)) {
		return nil
	}
	return Invalid.Errorf("%.80q cannot name a host: use up to 63 lower-case letters, digits, - and _, without a domain",
		n)
}

// Arch is a processor architecture, named as Go names it.
type Arch string

// The architectures that Hepor is built for.
const (
	AMD64 Arch = "amd64"
	ARM64 Arch = "arm64"
)

// UnmarshalText reads an architecture as Go or uname spells it, in any letter case.
func (a *Arch) UnmarshalText(text []byte) error {
	switch name := strings.ToLower(strings.TrimSpace(string(text))); name {
	case "amd64", "x86_64", "x86-64", "x86":
		*a = AMD64
	case "arm64", "aarch64":
		*a = ARM64
	case "":
		*a = ""
	default:
		return Invalid.Errorf("%q is not an architecture; write amd64 or arm64", text)
	}
	return nil
}
