package state

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// Format is the version of the log and of snapshots. A cluster stays in its format until every controller can read a
// later one, and meanwhile all of them apply the log by that format's rules and reach the same bytes.
//
// So a change to what Apply does is guarded by State.Format, a new command is listed with its format, and a new
// field is left out of JSON when it is zero and has a tag:
//
//	since:"2"           it is dropped from a command in an earlier format
//	since:"2,required"  a command that sets it is refused in an earlier format
type Format int

// The formats. Every one stays readable.
const (
	Format1 Format = iota + 1
	Format2

	// LatestFormat is the last that this release reads.
	LatestFormat = Format2
)

func (f Format) known() bool { return f >= Format1 && f <= LatestFormat }

// Format returns the format that the cluster is in.
func (s *State) Format() Format { return s.format }

// Upgrade moves the cluster to a later format. Every controller must be able to read that.
type Upgrade struct {
	To Format `json:"to"`
}

func (c *Upgrade) apply(s *State) *protocol.Error {
	if c.To > LatestFormat {
		return protocol.UnknownVersion.Errorf("this Hepor has no format %d", c.To)
	}
	if c.To <= s.format {
		return nil
	}
	s.format, s.result.Global = c.To, true
	s.toFormat2()
	if s.Cluster.Generation != "" {
		s.emitAudit(protocol.EventFormatUpgraded, "",
			"every controller is upgraded, and the cluster now stores format %d", c.To)
	}
	return nil
}

// toFormat2 migrates a state of Format1. The predictors' models need no step: see Format1Models.
func (s *State) toFormat2() {
	s.migrateAccounts()
	s.migrateFaults()
	s.migrateCaps()
	s.compactAwaits()
}

func notYetUpgraded() *protocol.Error {
	return protocol.Conflict.Errorf(`this needs every controller to be upgraded; "hepor controller list" shows their ` +
		`versions`)
}

// sinceTag returns the first format that has a field.
func sinceTag(field reflect.StructField) (since Format, required bool) {
	digits, required := strings.CutSuffix(field.Tag.Get("since"), ",required")
	number, _ := strconv.Atoi(digits) // without a tag, every format has it
	return Format(number), required
}

// dropLaterFields zeroes all that the format lacks in an addressable value. It reports false if a required field was
// among that.
func dropLaterFields(value reflect.Value, format Format) bool {
	complete := true
	switch value.Kind() {
	case reflect.Pointer:
		return value.IsNil() || dropLaterFields(value.Elem(), format)
	case reflect.Slice, reflect.Array:
		for i := range value.Len() {
			complete = dropLaterFields(value.Index(i), format) && complete
		}
	case reflect.Map:
		for _, key := range value.MapKeys() {
			element := reflect.New(value.Type().Elem()).Elem()
			element.Set(value.MapIndex(key))
			complete = dropLaterFields(element, format) && complete
			value.SetMapIndex(key, element)
		}
	case reflect.Struct:
		for field, content := range value.Fields() {
			switch since, required := sinceTag(field); {
			case !field.IsExported():
			case since > format:
				complete = complete && (!required || content.IsZero())
				content.SetZero()
			default:
				complete = dropLaterFields(content, format) && complete
			}
		}
	}
	return complete
}
