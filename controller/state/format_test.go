package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

// storedFields lists the paths of the JSON fields below a type that Format1 has. It reports the later ones that would
// show in Format1's bytes.
func storedFields(t *testing.T, path string, of reflect.Type, outer []reflect.Type) (paths []string) {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, of.Kind()) {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct || slices.Contains(outer, of) {
		return nil
	}
	for field := range of.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch since, _ := sinceTag(field); {
		case !field.IsExported() || name == "-":
		case since > Format1:
			if !strings.Contains(options, "omitzero") &&
				(!strings.Contains(options, "omitempty") || field.Type.Kind() == reflect.Struct) {
				t.Errorf("%s.%s must be left out of JSON when it is zero", path, field.Name)
			}
		case field.Anonymous && name == "":
			paths = append(paths, storedFields(t, path, field.Type, append(outer, of))...)
		default:
			name = cmp.Or(name, field.Name)
			paths = append(paths, path+"."+name)
			paths = append(paths, storedFields(t, path+"."+name, field.Type, append(outer, of))...)
		}
	}
	return paths
}

// testdata/format1.txt lists the commands and fields of release 1. It must never be edited.
func TestFormat1HasExactlyTheFieldsOfRelease1(t *testing.T) {
	paths := storedFields(t, "state", reflect.TypeFor[State](), nil)
	for _, name := range slices.Sorted(maps.Keys(kindByName)) {
		if kind := kindByName[name]; kind.since == Format1 && name != Name(&Upgrade{}) {
			paths = append(append(paths, name), storedFields(t, name, reflect.TypeOf(kind.create()), nil)...)
		}
	}
	text, err := os.ReadFile("testdata/format1.txt")
	if err != nil {
		t.Fatal(err)
	}
	released := strings.Fields(string(text))
	for _, path := range paths {
		if !slices.Contains(released, path) {
			t.Errorf("%s is new: give a field the tag since, and list a command with a later format", path)
		}
	}
	for _, path := range released {
		if !slices.Contains(paths, path) {
			t.Errorf("%s is stored by release 1, and is no longer read", path)
		}
	}
}

func TestLaterFieldsAreDroppedOrRefused(t *testing.T) {
	type inner struct {
		Old int
		New int `since:"2"`
	}
	type outer struct {
		List   []inner
		ByName map[string]inner
		Next   *inner
		Needed string `since:"2,required"`
	}
	full := inner{Old: 1, New: 2}
	value := outer{List: []inner{full}, ByName: map[string]inner{"a": full}, Next: new(full)}
	want := outer{List: []inner{{Old: 1}}, ByName: map[string]inner{"a": {Old: 1}}, Next: &inner{Old: 1}}
	if !dropLaterFields(reflect.ValueOf(&value), Format1) || !reflect.DeepEqual(value, want) {
		t.Errorf("in the first format it is %+v", value)
	}
	for format, complete := range map[Format]bool{Format1: false, Format2: true} {
		if dropLaterFields(reflect.ValueOf(&outer{Needed: "x"}), format) != complete {
			t.Errorf("in format %d, complete is not %t", format, complete)
		}
	}
}

func TestAClusterKeepsItsFormatUntilItIsUpgraded(t *testing.T) {
	s := NewIn(Format1)
	commit := func(command Command) (log, snapshot Format) {
		t.Helper()
		entry, err := Batch{Format: s.Format(), Entries: []Entry{{Command: command}}}.Encode()
		if err != nil {
			t.Fatal(err)
		}
		batch, err := DecodeBatch(entry)
		if err != nil {
			t.Fatal(err)
		}
		s.Apply(batch)
		data, err := s.Snapshot()
		if err == nil {
			s, err = FromSnapshot(data)
		}
		var head versioned[json.RawMessage]
		err = errors.Join(err, json.Unmarshal(data, &head))
		if err != nil {
			t.Fatal(err)
		}
		return batch.Format, head.Version
	}
	if log, snapshot := commit(&Note{}); log != Format1 || snapshot != Format1 {
		t.Errorf("before the upgrade the log has format %d and the snapshot %d", log, snapshot)
	}
	// An earlier release must stop at the upgrade itself.
	if log, snapshot := commit(&Upgrade{To: Format2}); log != Format2 || snapshot != Format2 || s.Format() != Format2 {
		t.Errorf("at the upgrade the log has format %d, the snapshot %d and the state %d", log, snapshot, s.Format())
	}
}

func TestEncodeNamesTheEntriesThatCannotBeStored(t *testing.T) {
	type nameless struct{ Note }
	var malformed protocol.JobSpec
	malformed.After.List = []protocol.Dependency{{Kind: "encodes but does not decode", Job: 1}}
	_, err := Batch{Entries: []Entry{
		{Command: &Note{}},
		{Command: &Configure{Config: protocol.HostConfig{Model: protocol.PowerModel{OffWatts: protocol.Watts(math.NaN())}}}},
		{Command: &Submit{Submission: Submission{Spec: malformed}}},
		{Command: &nameless{}},
	}}.Encode()
	refused, _ := errors.AsType[Unstorable](err)
	if len(refused) != 3 || refused[0].Index != 1 || refused[1].Index != 2 || refused[2].Index != 3 {
		t.Errorf("got %v, for %+v", err, refused)
	}
}
