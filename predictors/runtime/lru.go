package runtime

import (
	"cmp"
	"slices"
)

// lruLists is a bounded map of lists that drops the list written longest ago. It is a sorted slice, so that nothing
// depends on the order of a Go map.
type lruLists[T any] struct {
	Writes uint64        `json:"writes"`
	Lists  []lruEntry[T] `json:"lists"`
}

type lruEntry[T any] struct {
	Key     uint64 `json:"key"`
	Written uint64 `json:"written"`
	Items   []T    `json:"items"`
}

func (s *lruLists[T]) find(key uint64) (int, bool) {
	return slices.BinarySearchFunc(s.Lists, key, func(e lruEntry[T], key uint64) int { return cmp.Compare(e.Key, key) })
}

func (s *lruLists[T]) get(key uint64) []T {
	if at, found := s.find(key); found {
		return s.Lists[at].Items
	}
	return nil
}

// touch returns a key's list for writing, and makes room for it if it is new.
func (s *lruLists[T]) touch(key uint64, limit int) *[]T {
	at, found := s.find(key)
	if !found {
		if len(s.Lists) >= limit {
			s.forgetOldest()
			at, _ = s.find(key)
		}
		s.Lists = slices.Insert(s.Lists, at, lruEntry[T]{Key: key})
	}
	s.Writes++
	s.Lists[at].Written = s.Writes
	return &s.Lists[at].Items
}

func (s *lruLists[T]) forgetOldest() {
	oldest := 0
	for i := range s.Lists {
		if s.Lists[i].Written < s.Lists[oldest].Written {
			oldest = i
		}
	}
	s.Lists = slices.Delete(s.Lists, oldest, oldest+1)
}

// valid reports whether decoded lists are sorted and within their bound, and all their items are sound.
func (s *lruLists[T]) valid(maxItems int, sound func(T) bool) bool {
	for i, list := range s.Lists {
		if i > 0 && s.Lists[i-1].Key >= list.Key || len(list.Items) > maxItems ||
			slices.ContainsFunc(list.Items, func(item T) bool { return !sound(item) }) {
			return false
		}
	}
	return true
}
