package state

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestEveryCommandSurvivesTheLog(t *testing.T) {
	batch := Batch{Format: LatestFormat, At: Moment{Time: 5, UnixMilli: 7}}
	for _, name := range slices.Sorted(maps.Keys(kindByName)) {
		batch.Entries = append(batch.Entries, Entry{Command: kindByName[name].create(), By: "ada"})
	}
	data, err := batch.Encode()
	if err != nil {
		t.Fatal(err)
	}
	if decoded, err := DecodeBatch(data); err != nil || !reflect.DeepEqual(decoded, batch) {
		t.Errorf("decoded %s as %+v, %v", data, decoded, err)
	}
}

// This is what version 1 wrote. It must never be edited.
const firstLog = `{"version":1,"content":{"at":{"time":5,"unix_ms":7},"entries":[
{"name":"configure","by":"ada","command":{"host":"a","config":{"sleep":true}}},
{"name":"set-hold","by":"ada","command":{"host":"a","cause":"repair","for_s":60}}]}}`

func TestTheFirstVersionStaysReadable(t *testing.T) {
	batch, err := DecodeBatch([]byte(firstLog))
	if err != nil {
		t.Fatal(err)
	}
	s := New()
	s.Apply(batch)
	want := Hold{Cause: "repair", By: "ada", Until: Moment{Time: 60_000_000_005, UnixMilli: 60_007}}
	if host := s.Host("a"); host == nil || !host.Config.Sleep || host.Hold == nil || *host.Hold != want {
		t.Errorf("the log gave the host %+v", host)
	}
}

func TestUnreadableDataIsRefused(t *testing.T) {
	for data, newer := range map[string]bool{
		fmt.Sprintf(`{"version":%d,"content":"of another shape"}`, LatestFormat+1): true,
		`{"content":{}}`:            true,
		`{"version":1,"content":`:   false,
		`{"version":1,"content":7}`: false,
	} {
		_, batchErr := DecodeBatch([]byte(data))
		_, snapshotErr := FromSnapshot([]byte(data))
		for _, err := range []error{batchErr, snapshotErr} {
			if err == nil || needsUpgrade(err) != newer {
				t.Errorf("%s: got %v; want an error, of unknown version: %t", data, err, newer)
			}
		}
	}
	_, err := DecodeBatch([]byte(`{"version":1,"content":{"entries":[{"name":"levitate","command":{}}]}}`))
	if !needsUpgrade(err) {
		t.Errorf("an unknown command gave %v", err)
	}
}

func needsUpgrade(err error) bool {
	var refusal *protocol.Error
	return errors.As(err, &refusal) && refusal.Code == protocol.UnknownVersion
}

func TestNoTwoCommandsShareANameOrAType(t *testing.T) {
	if len(kindByName) != len(commands) || len(kindByType) != len(commands) {
		t.Errorf("%d commands have %d names and %d types", len(commands), len(kindByName), len(kindByType))
	}
}
