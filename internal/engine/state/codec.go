package state

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// Version is the format of batches and snapshots. It rises with every new command or field that Apply reads, since an
// older controller that skipped one would silently part from the others. Every earlier version stays readable.
const Version = 1

var (
	commandByName = map[string]func() Command{}
	nameByType    = map[reflect.Type]string{}
)

// register gives a command its name in the log, which it keeps for ever.
func register[T any, P interface {
	*T
	Command
}](name string) {
	commandByName[name] = func() Command { return P(new(T)) }
	nameByType[reflect.TypeFor[P]()] = name
}

// Name returns a command's name in the log.
func Name(command Command) string { return nameByType[reflect.TypeOf(command)] }

type versioned[T any] struct {
	Version int `json:"version"`
	Content T   `json:"content"`
}

type storedBatch[C any] struct {
	At      Moment           `json:"at"`
	Entries []storedEntry[C] `json:"entries"`
}

type storedEntry[C any] struct {
	Name    string            `json:"name"`
	By      protocol.UserName `json:"by,omitempty"`
	Command C                 `json:"command"`
}

// Encode returns b as the Raft log stores it.
func (b Batch) Encode() ([]byte, error) {
	stored := storedBatch[Command]{At: b.At, Entries: make([]storedEntry[Command], len(b.Entries))}
	for i, entry := range b.Entries {
		stored.Entries[i] = storedEntry[Command]{Name: Name(entry.Command), By: entry.By, Command: entry.Command}
	}
	return json.Marshal(versioned[storedBatch[Command]]{Version: Version, Content: stored})
}

// DecodeBatch reads what Encode wrote. A later version gives a protocol.Error with the code UnknownVersion.
func DecodeBatch(data []byte) (Batch, error) {
	var stored storedBatch[json.RawMessage]
	if err := decode("log entry", data, &stored); err != nil {
		return Batch{}, err
	}
	batch := Batch{At: stored.At, Entries: make([]Entry, len(stored.Entries))}
	for i, entry := range stored.Entries {
		create, known := commandByName[entry.Name]
		if !known {
			return Batch{}, protocol.UnknownVersion.Errorf("the log has the unknown command %q; upgrade Hepor", entry.Name)
		}
		batch.Entries[i] = Entry{Command: create(), By: entry.By}
		if err := json.Unmarshal(entry.Command, batch.Entries[i].Command); err != nil {
			return Batch{}, fmt.Errorf("read the command %q: %w", entry.Name, err)
		}
	}
	return batch, nil
}

// CheckBatch returns the error that DecodeBatch would give for what some version's Encode has written. It is quick for
// this version's.
func CheckBatch(data []byte) error {
	if bytes.HasPrefix(data, fmt.Appendf(nil, `{"version":%d,`, Version)) {
		return nil
	}
	_, err := DecodeBatch(data)
	return err
}

// Snapshot returns all of s. Equal states give equal bytes. Hosts and jobs are encoded one by one, since the buffer
// that one call would keep doubling costs a large state more than the encoding does.
func (s *State) Snapshot() ([]byte, error) {
	rest := *s
	rest.Hosts, rest.Jobs = nil, nil
	head, err := json.Marshal(versioned[*State]{Version: Version, Content: &rest})
	hosts, hostsErr := members(s.Hosts, func(*Host) string { return "" })
	jobs, jobsErr := members(s.JobsInOrder(), func(job *Job) string { return `"` + job.ID.String() + `":` })
	return bytes.Join(slices.Concat(
		[][]byte{bytes.TrimSuffix(head, []byte("}}")), []byte(`,"hosts":[`)}, hosts,
		[][]byte{[]byte(`],"jobs":{`)}, jobs, [][]byte{[]byte("}}}")},
	), nil), cmp.Or(err, hostsErr, jobsErr)
}

// members returns the pieces of what stands between the brackets of a JSON array or object.
func members[T any](values []T, key func(T) string) (pieces [][]byte, err error) {
	comma := ""
	for _, value := range values {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		pieces, comma = append(pieces, []byte(comma+key(value)), text), ","
	}
	return pieces, nil
}

// FromSnapshot reads what Snapshot wrote. A later version gives a protocol.Error with the code UnknownVersion.
func FromSnapshot(data []byte) (*State, error) {
	s := New()
	if err := decode("snapshot", data, s); err != nil {
		return nil, err
	}
	s.index()
	return s, nil
}

// Hash returns a digest of s, by which replicas at the same index can be compared.
func (s *State) Hash() (string, error) {
	data, err := s.Snapshot()
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:]), err
}

// decode leaves into in no defined state after an error.
func decode[T any](what string, data []byte, into *T) error {
	stored := versioned[*T]{Content: into}
	err := json.Unmarshal(data, &stored)
	if err != nil { // a later version may have another shape, and is then the better explanation
		var later versioned[json.RawMessage]
		if json.Unmarshal(data, &later) != nil || later.Version == Version {
			return fmt.Errorf("read a %s: %w", what, err)
		}
		stored.Version = later.Version
	}
	if stored.Version < 1 || stored.Version > Version {
		return protocol.UnknownVersion.Errorf("a %s has version %d, and this Hepor reads up to %d; upgrade it",
			what, stored.Version, Version)
	}
	return err
}
