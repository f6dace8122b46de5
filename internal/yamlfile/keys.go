package yamlfile

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
)

type field struct {
	key   string
	index []int
}

type fields []field

func fieldsOf(structure reflect.Type) fields {
	var all fields
	for i := range structure.NumField() {
		member := structure.Field(i)
		key, options, _ := strings.Cut(member.Tag.Get("yaml"), ",")
		switch {
		case strings.Contains(options, "inline") && member.Type.Kind() == reflect.Struct:
			for _, inner := range fieldsOf(member.Type) {
				all = append(all, field{key: inner.key, index: append([]int{i}, inner.index...)})
			}
		case member.IsExported() && key != "-":
			all = append(all, field{key: cmp.Or(key, strings.ToLower(member.Name)), index: []int{i}})
		}
	}
	return all
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// normaliseKey makes time_limit, Time-Limit and timeLimit one key.
func normaliseKey(key string) string { return separators.Replace(strings.ToLower(key)) }

func (all fields) find(key string) (field, error) {
	typed := normaliseKey(key)
	for _, candidate := range all {
		if normaliseKey(candidate.key) == typed {
			return candidate, nil
		}
	}
	const maxKey = 64
	if len(key) > maxKey {
		return field{}, fmt.Errorf("unknown key that starts with %.*q", maxKey, key)
	}
	keys := make([]string, len(all))
	nearest, least := "", len(typed)/3+2
	for i, candidate := range all {
		keys[i] = candidate.key
		known := normaliseKey(candidate.key)
		distance := editDistance(typed, known)
		if len(typed) >= 3 && (strings.HasPrefix(known, typed) || strings.HasPrefix(typed, known)) {
			distance = min(distance, 1)
		}
		if distance < least {
			nearest, least = candidate.key, distance
		}
	}
	if nearest != "" {
		return field{}, fmt.Errorf("unknown key %q; did you mean %q?", key, nearest)
	}
	return field{}, fmt.Errorf("unknown key %q; the keys here are %s", key, strings.Join(keys, ", "))
}

// editDistance counts the insertions, deletions and replacements that turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
