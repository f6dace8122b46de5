package tariff

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/heporcloud/hepor/protocol"
)

var monday = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func line(when string, value float64) protocol.WeeklyRate {
	rate := protocol.WeeklyRate{Value: value}
	if err := rate.When.UnmarshalText([]byte(when)); err != nil {
		panic(err)
	}
	return rate
}

func timetable(zone *time.Location, otherwise float64, lines ...protocol.WeeklyRate) Signal {
	plan := protocol.RatePlan{Constant: &otherwise, Timetable: lines}
	return must(Planned(protocol.Price, plan, OffsetsOf(zone, monday)))
}

func hourly(from time.Time, hours int, value func(time.Time) float64) (points []protocol.RatePoint) {
	for i := range hours {
		at := from.Add(time.Duration(i) * time.Hour)
		points = append(points, protocol.RatePoint{Time: at, Value: value(at)})
	}
	return points
}

func flat(value float64) func(time.Time) float64 { return func(time.Time) float64 { return value } }

func TestTimetableOnDaysOf23And25Hours(t *testing.T) {
	berlin := must(time.LoadLocation("Europe/Berlin"))
	tariff := Tariff{Price: timetable(berlin, 1, line("02:00-03:00", 100), line("sun 12:00-13:00", 10))}
	for date, want := range map[string]float64{
		"2027-03-21": 22 + 100 + 10, "2027-03-28": 22 + 10, "2027-10-31": 22 + 2*100 + 10, "2060-10-31": 22 + 2*100 + 10,
	} {
		from := must(time.ParseInLocation(time.DateOnly, date, berlin))
		until := from.AddDate(0, 0, 1)
		kilowatt := protocol.Energy{Total: protocol.Milliwatts(1_000_000).Over(until.Sub(from))}
		if got := tariff.Bill(kilowatt, from, until).Cost.Float(); math.Abs(got-want) > 1e-4 {
			t.Errorf("a kilowatt on %s cost %v, want %v", date, got, want)
		}
	}
}

func TestTimetableAgreesWithTheZoneDatabase(t *testing.T) {
	lines := []protocol.WeeklyRate{line("mon-fri 07:00-20:00", 3), line("22:30-02:15", -1), line("sun", 2)}
	for _, name := range []string{"America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu", "Africa/Casablanca"} {
		zone := must(time.LoadLocation(name))
		signal := timetable(zone, 0, lines...)
		for at := monday; at.Year() < 2070; at = at.Add(101*time.Hour + 7*time.Minute) {
			var want float64
			for _, line := range lines {
				if (protocol.Hours{line.When}).Contains(at.In(zone)) {
					want = line.Value
				}
			}
			if got := signal.Mean(at, at).Float(); got != want {
				t.Fatalf("at %v the rate is %v, want %v", at.In(zone), got, want)
			}
		}
	}
}

func TestBadRatesAreRefused(t *testing.T) {
	_, holed := Planned(protocol.Price, protocol.RatePlan{Timetable: []protocol.WeeklyRate{line("mon-sat", 1)}}, nil)
	_, negative := Planned(protocol.Carbon, protocol.RatePlan{Constant: new(-1.0)}, nil)
	extend := func(points []protocol.RatePoint) error {
		_, err := new(Signal).Extended(protocol.Price, points, monday)
		return err
	}
	for words, err := range map[string]error{
		"no value for Sunday 00:00": holed,
		"not between 0 and":         negative,
		"at least one point":        extend(nil),
		"NaN":                       extend(hourly(monday, 1, flat(math.NaN()))),
		"not later than":            extend(append(hourly(monday, 2, flat(1)), hourly(monday, 1, flat(1))...)),
		"upload less":               extend(hourly(monday, maxPoints+1, flat(1))),
	} {
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want the words %q", err, words)
		}
	}
}

func TestUploadsReplaceTheirSpanAndGapsAreNotKnown(t *testing.T) {
	at := func(hour int) time.Time { return monday.Add(time.Duration(hour) * time.Hour) }
	var signal Signal
	for _, points := range [][]protocol.RatePoint{
		hourly(at(0), 6, flat(1)), hourly(at(2), 2, flat(4)), hourly(at(12), 2, flat(7)),
	} {
		signal = must(signal.Extended(protocol.Price, points, monday))
	}
	for _, span := range []struct {
		from, until int
		mean        float64
		known       bool
	}{{0, 6, 2, true}, {3, 3, 4, true}, {5, 7, 1, false}, {8, 9, 1, false}, {12, 14, 7, true}, {13, 15, 7, false}} {
		mean, known := signal.Mean(at(span.from), at(span.until)).Float(), signal.Known(at(span.from), at(span.until))
		if mean != span.mean || known != span.known {
			t.Errorf("%+v: got the mean %v, known: %t", span, mean, known)
		}
	}
}

func TestASeriesKeepsEightWeeksOfThePast(t *testing.T) {
	var signal Signal
	for now := monday; now.Before(monday.AddDate(0, 0, 100)); now = now.AddDate(0, 0, 5) {
		signal = must(signal.Extended(protocol.Price, hourly(now, 5*24, flat(1)), now))
	}
	if want := (8*7 + 5) * 24; len(signal.Series) != want {
		t.Errorf("it has %d points, want %d", len(signal.Series), want)
	}
}

func TestForecastRepeatsTheWeekAndLetsADeviationFade(t *testing.T) {
	pattern := func(at time.Time) float64 {
		if at.Weekday()%6 != 0 && at.Hour() >= 7 && at.Hour() < 20 {
			return 400
		}
		return 200
	}
	now := monday.AddDate(0, 0, 28)
	signal := must(new(Signal).Extended(protocol.Carbon, hourly(monday, 28*24, pattern), now))
	for _, point := range hourly(now, 30*24, pattern) {
		if got := signal.Mean(point.Time, point.Time.Add(time.Hour)).Float(); math.Abs(got-point.Value) > 2 {
			t.Fatalf("at %v the forecast is %v, want %v", point.Time, got, point.Value)
		}
	}
	signal = must(signal.Extended(protocol.Carbon, hourly(now, 6, flat(50)), now))
	soon, later := now.Add(6*time.Hour), now.Add(54*time.Hour)
	if soon, later := signal.Mean(soon, soon).Float(), signal.Mean(later, later).Float(); soon > 100 || later < 180 {
		t.Errorf("after a windy night the forecast is %v, and two days later %v", soon, later)
	}
}

func TestTheUsualWeekOfAPositiveSeriesIsNotNegative(t *testing.T) {
	spike := func(at time.Time) float64 {
		if at.Sub(monday) < 5*time.Hour {
			return 8
		}
		return 0
	}
	signal := must(new(Signal).Extended(protocol.Carbon, hourly(monday, 45, spike), monday))
	for _, point := range hourly(monday, 14*24, spike) {
		if mean := signal.Mean(point.Time, point.Time); mean < 0 {
			t.Fatalf("at %v the forecast is %v", point.Time, mean.Float())
		}
	}
}

func TestAnySeriesIsSaneAndSurvivesASnapshot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64Range(0, 100_000), 1, 200).Draw(t, "values")
		step := time.Duration(rapid.SampledFrom([]int{1, 7, 60, 300, 43200}).Draw(t, "minutes")) * time.Minute
		var points []protocol.RatePoint
		for i, value := range values {
			points = append(points, protocol.RatePoint{Time: monday.Add(time.Duration(i) * step), Value: value})
		}
		var copied Tariff
		tariff := Tariff{Carbon: must(new(Signal).Extended(protocol.Carbon, points, monday))}
		if err := json.Unmarshal(must(json.Marshal(tariff)), &copied); err != nil {
			t.Fatal(err)
		}
		copied.Index()
		_, end := tariff.Carbon.Extent()
		from := end.Add(time.Duration(rapid.IntRange(-5000, 5000).Draw(t, "from")) * time.Minute)
		until := from.Add(time.Duration(rapid.IntRange(0, 20_000).Draw(t, "length")) * time.Minute)
		mean := tariff.Carbon.Mean(from, until)
		if mean != copied.Carbon.Mean(from, until) || mean < 0 || mean.Float() > 400_000 {
			t.Fatalf("the mean is %v, and after a snapshot %v", mean, copied.Carbon.Mean(from, until))
		}
	})
}
