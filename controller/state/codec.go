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

type versioned[T any] struct {
	Version Format `json:"version"`
	Content T      `json:"content"`
}

type storedBatch struct {
	At      Moment        `json:"at"`
	Entries []storedEntry `json:"entries"`
}

type storedEntry struct {
	Name    string            `json:"name"`
	By      protocol.UserName `json:"by,omitempty"`
	Command json.RawMessage   `json:"command"`
}

// Unstorable is the error of Encode: the entries that cannot enter the log, by rising index.
type Unstorable []UnstorableEntry

// UnstorableEntry is one of them.
type UnstorableEntry struct {
	Index int
	Err   *protocol.Error
}

func (u Unstorable) Error() string { return u[0].Err.Message }

// Encode returns b as the Raft log stores it. What it returns is known to decode, because an entry that did not would
// stop every controller, at every start.
func (b Batch) Encode() ([]byte, error) {
	stored := storedBatch{At: b.At, Entries: make([]storedEntry, len(b.Entries))}
	format := cmp.Or(b.Format, LatestFormat)
	var refused Unstorable
	for i, entry := range b.Entries {
		if upgrade, ok := entry.Command.(*Upgrade); ok {
			format = max(format, upgrade.To)
		}
		text, err := encodeCommand(entry.Command, format)
		if err != nil {
			refused = append(refused, UnstorableEntry{Index: i, Err: err})
		}
		stored.Entries[i] = storedEntry{Name: Name(entry.Command), By: entry.By, Command: text}
	}
	if refused != nil {
		return nil, refused
	}
	return json.Marshal(versioned[storedBatch]{Version: format, Content: stored})
}

func encodeCommand(command Command, format Format) (json.RawMessage, *protocol.Error) {
	kind, registered := kindByType[reflect.TypeOf(command)]
	if !registered {
		return nil, protocol.Internal.Errorf("the command %T has no name in the log", command)
	}
	if kind.since > format {
		return nil, notYetUpgraded()
	}
	decoded := kind.create()
	text, err := json.Marshal(command)
	if err == nil {
		err = json.Unmarshal(text, decoded)
	}
	if err == nil && format < LatestFormat {
		if !dropLaterFields(reflect.ValueOf(decoded), format) {
			return nil, notYetUpgraded()
		}
		text, err = json.Marshal(decoded)
	}
	if err != nil {
		return nil, protocol.Internal.Errorf("the command %q cannot be stored: %.200v", kind.name, err.Error())
	}
	return text, nil
}

// DecodeBatch reads what Encode wrote. A later version gives a protocol.Error with the code UnknownVersion.
func DecodeBatch(data []byte) (Batch, error) {
	var stored storedBatch
	format, err := decode("log entry", data, &stored)
	if err != nil {
		return Batch{}, err
	}
	batch := Batch{Format: format, At: stored.At, Entries: make([]Entry, len(stored.Entries))}
	for i, entry := range stored.Entries {
		kind, known := kindByName[entry.Name]
		if !known {
			return Batch{}, protocol.UnknownVersion.Errorf("the log has the unknown command %q; upgrade Hepor", entry.Name)
		}
		batch.Entries[i] = Entry{Command: kind.create(), By: entry.By}
		if err := json.Unmarshal(entry.Command, batch.Entries[i].Command); err != nil {
			return Batch{}, fmt.Errorf("read the command %q: %w", entry.Name, err)
		}
	}
	return batch, nil
}

// CheckBatch returns the error that DecodeBatch would give for what some version's Encode has written. It is quick for
// the latest format.
func CheckBatch(data []byte) error {
	if bytes.HasPrefix(data, fmt.Appendf(nil, `{"version":%d,`, LatestFormat)) {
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
	head, err := json.Marshal(versioned[*State]{Version: s.format, Content: &rest})
	hosts, hostsErr := members(s.Hosts, func(*Host) string { return "" })
	jobs, jobsErr := members(s.JobsInOrder(), func(job *Job) string { return `"` + job.ID.String() + `":` })
	return bytes.Join(slices.Concat(
		[][]byte{bytes.TrimSuffix(head, []byte("}}")), []byte(`,"hosts":[`)}, hosts,
		[][]byte{[]byte(`],"jobs":{`)}, jobs, [][]byte{[]byte("}}}")},
	), nil), cmp.Or(err, hostsErr, jobsErr)
}

// members encodes values one by one, as the pieces between the brackets of a JSON array or object.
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
	format, err := decode("snapshot", data, s)
	if err != nil {
		return nil, err
	}
	s.format = format
	s.index()
	return s, nil
}

// Hash returns a digest of s, by which replicas at the same index can be compared.
func (s *State) Hash() (string, error) {
	data, err := s.Snapshot()
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:]), err
}

// decode reads a versioned envelope. After an error, into is in no defined state.
func decode[T any](what string, data []byte, into *T) (Format, error) {
	stored := versioned[*T]{Content: into}
	err := json.Unmarshal(data, &stored)
	if err != nil { // a later version may have another shape, and is then the better explanation
		var later versioned[json.RawMessage]
		if json.Unmarshal(data, &later) != nil || later.Version.known() {
			return 0, fmt.Errorf("read a %s: %w", what, err)
		}
		stored.Version = later.Version
	}
	if !stored.Version.known() {
		return 0, protocol.UnknownVersion.Errorf("a %s has version %d, and this Hepor reads up to %d; upgrade it",
			what, stored.Version, LatestFormat)
	}
	return stored.Version, nil
}
