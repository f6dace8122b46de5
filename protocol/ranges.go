package protocol

import (
	"cmp"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/saturate"
)

// The ranges of values that come from users and agents. They keep sums of a few values far from overflow. JSON itself
// carries every Duration and CPU, so whatever was written can be read.
const (
	// MaxDuration also bounds what the engine computes, as the longest that every release reads.
	MaxDuration = Duration(50 * 365 * 24 * time.Hour)
	MaxCPU      = 1 << 24 * Core
	maxNumber   = 1e18
)

// The times that RFC 3339 can write in UTC.
var (
	firstTime = time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)
	lastTime  = time.Date(9999, time.December, 31, 23, 59, 59, 999_999_999, time.UTC)
)

// ClampTime returns the nearest time that JSON can write, in UTC.
func ClampTime(t time.Time) time.Time {
	switch {
	case t.Before(firstTime):
		return firstTime
	case t.After(lastTime):
		return lastTime
	}
	return t.UTC()
}

// Clamped returns the nearest duration within MaxDuration of zero.
func (d Duration) Clamped() Duration { return min(max(d, -MaxDuration), MaxDuration) }

// ScaleDuration returns d times a factor, within MaxDuration of zero. A product that is not a number gives 0.
func ScaleDuration[T time.Duration | Duration](d T, factor float64) T {
	return T(saturate.FromFloat[Duration](float64(d) * factor).Clamped())
}

// ClampRanges brings every Duration, CPU, time and floating-point number within a value into its range. The error names
// the first that was outside it, or a Window that was left out, for callers that refuse such input.
func ClampRanges[T any](value *T) error {
	if outside := clampRanges(reflect.ValueOf(value), "the value"); outside != nil {
		return outside
	}
	return nil
}

func clampRanges(value reflect.Value, name string) (first *Error) {
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		return clampRanges(value.Elem(), name)
	case reflect.Int64, reflect.Float64:
		return clampScalar(value, name)
	case reflect.Slice, reflect.Array:
		if kind := value.Type().Elem().Kind(); kind != reflect.Uint8 && kind != reflect.String {
			for i := range value.Len() {
				first = cmp.Or(first, clampRanges(value.Index(i), name))
			}
		}
	case reflect.Map:
		element := reflect.New(value.Type().Elem()).Elem()
		for entry := value.MapRange(); entry.Next(); {
			element.SetIterValue(entry)
			if outside := clampRanges(element, name); outside != nil {
				value.SetMapIndex(entry.Key(), element)
				first = cmp.Or(first, outside)
			}
		}
	case reflect.Struct:
		return clampStruct(value, name)
	default:
	}
	return first
}

func clampStruct(value reflect.Value, name string) (first *Error) {
	switch value.Type() {
	case reflect.TypeFor[time.Time]():
		return clampScalar(value, name)
	case reflect.TypeFor[Window]():
		if value.IsZero() { // it holds no time, and would read back as all the time
			return Invalid.Errorf(`%s: give a weekly window, such as "mon-fri 08:00-18:00"`, name)
		}
	}
	for field, content := range value.Fields() {
		if field.IsExported() || field.Anonymous && field.Type.Kind() == reflect.Struct {
			key, _, _ := strings.Cut(cmp.Or(field.Tag.Get("json"), field.Tag.Get("query")), ",")
			first = cmp.Or(first, clampRanges(content, cmp.Or(key, name)))
		}
	}
	return first
}

func clampScalar(value reflect.Value, name string) *Error {
	if value.CanFloat() {
		number := value.Float()
		if math.Abs(number) <= maxNumber {
			return nil
		}
		value.SetFloat(min(max(float64(saturate.FromFloat[int64](number)), -maxNumber), maxNumber))
		return Invalid.Errorf("%s: %g is not a number between -%g and %g", name, number, maxNumber, maxNumber)
	}
	switch at := value.Addr().Interface().(type) {
	case *Duration:
		if *at != at.Clamped() {
			*at = at.Clamped()
			return Invalid.Errorf("%s: it is over the limit of 50 years", name)
		}
	case *CPU:
		if *at < 0 || *at > MaxCPU {
			*at = min(max(*at, 0), MaxCPU)
			return Invalid.Errorf("%s: it is not a number of cores from 0 to %v", name, MaxCPU)
		}
	case *time.Time:
		if _, err := at.MarshalJSON(); err != nil || !at.Equal(ClampTime(*at)) {
			*at = ClampTime(*at)
			return Invalid.Errorf("%s: give a time that is within the years 0 to 9999 in UTC, with an offset under 24 hours",
				name)
		}
	}
	return nil
}
