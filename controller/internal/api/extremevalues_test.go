package api

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
)

// The edges of each kind of value: the least and the most that is legal, and the first that is not.
var (
	edgeSeconds = strings.Fields(`0 1e-9 0.001 0.1 1 3 10 3600 86400 1209600 31536000 525600000 863913600 1576800000
		1576800000 1576800001 9223372036.854775807 -1e-9 -1576800000`)
	edgeCores    = strings.Fields(`0 0.001 0.002 0.5 1 2 3.999 4 8 64 4096 16777216 16777217 -1`)
	edgeBytes    = strings.Fields(`0 1 1048576 67108864 8589934592 1099511627776 70368744177664 9223372036854775807 -1`)
	edgeIntegers = strings.Fields(`0 1 1 2 3 64 100 1000 4096 100000 2147483647 9223372036854775807 -1 -1000
		-9223372036854775808`)
	edgeNumbers = strings.Fields(`0 -0 5e-324 1e-300 1e-9 0.01 0.5 1 1 10 100000 -100000 999999999 1e18 1.7e308`)
	edgeTimes   = strings.Fields(`0000-01-01T00:00:00Z 0000-01-01T00:00:00+23:59 0001-01-01T00:00:00Z 1970-01-01T00:00:00Z
		1970-01-01T00:00:00+14:00 2038-01-19T03:14:08Z 2200-12-31T23:59:59.999999999-12:00 2200-01-01T00:00:00Z
		2262-04-12T00:00:00Z 9999-12-31T23:59:59Z 9999-12-31T23:59:59-05:00 2100-01-01T00:00:00+24:00`)
	edgeTexts = []string{
		"", "a", "h1", "h2", "\u2028<é\U0010ffff>", "\x00", strings.Repeat("x", 63), strings.Repeat("/x", 2047),
	}
	// edgeWords are for the texts that have a syntax, by their keys.
	edgeWords = map[string][]string{
		"array":      {"0", "1000000000", "0-9%1", "0-299", "0-1000000000:250000000%9223372036854775807"},
		"after":      {"singleton", "after:$JOB+999999", "aftercorr:$JOB:$JOB", "afternotok:$JOB?afterany:$JOB_999999999"},
		"tasks":      {"0", "0-99999", "1000000000"},
		"constraint": {"!a", strings.Repeat("!", 498) + "a", strings.Repeat("(", 249) + "a" + strings.Repeat(")", 249)},
		"minimise":   {"energy", "cost", "carbon", "balance"},
		"contract":   {"now", "delayed", "resized", "best"},
		"goal":       {"", "on", "off"},
		"mode":       {"advise", "act"}, "right_sizing": {"advise", "act"},
		"classes":    {"none", "ci-di", "16-8", "16-10"},
		"time_zone":  {"UTC", "Pacific/Kiritimati", "Australia/Lord_Howe"},
		"signal":     {"TERM"},
		"keep_awake": {"0-24", "mon 23:59-00:00"}, "hours": {"sun 0-0"}, "when": {"0-24", "sat 23:59-24:00"},
		"csv": {"time,value\n1970-01-01T00:00:00Z,-100000\n2200-12-31T00:00:00Z,100000\n"},
	}
)

// edges draws values for the schemas of the API's own document, so that a new field is tried without a word here.
type edges struct {
	*rand.Rand
	schemas huma.Registry
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func parseJSON(text string) (value any) {
	decoder := json.NewDecoder(bytes.NewReader([]byte(text)))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		panic(err)
	}
	return value
}

// mutate returns a JSON value with one part, or all of it, replaced by an edge.
func (e edges) mutate(key string, schema *huma.Schema, value any) any {
	if schema.Ref != "" {
		schema = e.schemas.SchemaFromRef(schema.Ref)
	}
	switch schema.Type {
	case huma.TypeObject:
		object, _ := value.(map[string]any)
		return e.mutateObject(schema, object)
	case huma.TypeArray:
		list, _ := value.([]any)
		if len(list) == 0 || e.IntN(6) == 0 {
			list = append(list, nil)
		}
		at := e.IntN(len(list))
		list[at] = e.mutate(key, schema.Items, list[at])
		return list
	case huma.TypeBoolean:
		return value != true
	case huma.TypeString:
		return e.text(key, schema)
	}
	return json.Number(pick(e.Rand, numbersFor(key, schema)))
}

func (e edges) mutateObject(schema *huma.Schema, object map[string]any) map[string]any {
	if object == nil {
		object = map[string]any{}
	}
	if each, isMap := schema.AdditionalProperties.(*huma.Schema); isMap {
		key := pick(e.Rand, []string{"test", "amd64", "other"})
		object[key] = e.mutate(key, each, object[key])
	} else if len(schema.Properties) > 0 {
		key := pick(e.Rand, slices.Sorted(maps.Keys(schema.Properties)))
		if len(object) > 0 && e.IntN(2) == 0 { // what an example sets is what its route is about
			key = pick(e.Rand, slices.Sorted(maps.Keys(object)))
		}
		object[key] = e.mutate(key, schema.Properties[key], object[key])
	}
	return object
}

func (e edges) text(key string, schema *huma.Schema) string {
	switch {
	case schema.Format == "date-time" && e.IntN(3) == 0:
		ahead := pick(e.Rand, []time.Duration{1, time.Second, time.Hour, 14 * 24 * time.Hour})
		return time.Now().Add(ahead).UTC().Format(time.RFC3339Nano)
	case schema.Format == "date-time":
		return pick(e.Rand, edgeTimes)
	case len(schema.Enum) > 0:
		return pick(e.Rand, schema.Enum).(string)
	case edgeWords[key] != nil:
		return pick(e.Rand, edgeWords[key])
	}
	return pick(e.Rand, edgeTexts)
}

func numbersFor(key string, schema *huma.Schema) []string {
	switch {
	case strings.HasSuffix(key, "_s"):
		return edgeSeconds
	case strings.HasSuffix(key, "_bytes"):
		return edgeBytes
	case schema.Type == huma.TypeInteger:
		return edgeIntegers
	case strings.HasPrefix(key, "cores"):
		return edgeCores
	}
	return edgeNumbers
}
