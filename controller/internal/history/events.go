package history

import (
	"cmp"
	"encoding/json"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

func matches[T comparable](wanted, value T) bool { return cmp.Or(wanted, value) == value }

// descend visits the records below a key, or with zero all of them, for as long as visit returns true.
func descend[T any](bucket table, before uint64, visit func(uint64, T) (bool, error)) error {
	cursor := bucket.Cursor()
	at, text := cursor.Last()
	if before != 0 && number(at) >= before {
		cursor.Seek(key(before))
		at, text = cursor.Prev()
	}
	for ; at != nil; at, text = cursor.Prev() {
		var record T
		if err := json.Unmarshal(text, &record); err != nil {
			return err
		}
		if more, err := visit(number(at), record); err != nil || !more {
			return err
		}
	}
	return nil
}

// Events implements core.History.
func (s *Store) Events(q core.EventQuery) (events []core.Event, err error) {
	wanted := func(kind protocol.EventKind) bool { return len(q.Kinds) == 0 || slices.Contains(q.Kinds, kind) }
	var logs [][]byte
	if wanted(protocol.EventAudit) {
		logs = append(logs, auditBucket)
	}
	if !slices.Equal(q.Kinds, []protocol.EventKind{protocol.EventAudit}) {
		logs = append(logs, eventsBucket)
	}
	err = s.viewAll(func(tx *bbolt.Tx) error {
		for _, name := range logs {
			found := 0
			err := descend(tableOf(tx, name), q.Before, func(serial uint64, e protocol.Event) (bool, error) {
				if serial <= q.After || e.Time.Before(q.Since) {
					return false, nil
				}
				if wanted(e.Kind) && matches(q.User, e.User) && matches(q.Host, e.Host) && matches(q.Job, e.Job) {
					events, found = append(events, core.Event{Serial: serial, Event: e}), found+1
				}
				return q.Limit == 0 || found < q.Limit, nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	slices.SortFunc(events, func(a, b core.Event) int { return cmp.Compare(b.Serial, a.Serial) })
	if q.Limit > 0 && len(events) > q.Limit {
		events = events[:q.Limit]
	}
	return events, err
}
