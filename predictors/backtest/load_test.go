package backtest

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestLoadForecastsCannotPeek(t *testing.T) {
	values := make([]float64, 160)
	for i := range values {
		values[i] = 100 + 50*math.Sin(float64(i)*math.Pi/4) + 10*math.Sin(float64(i*i))
	}
	values[98], values[99] = math.NaN(), math.NaN()
	whole, _ := mustForecast(t, &Series{Step: 3 * time.Hour, Values: values})
	for _, cut := range []int{1, 16, 17, 100, 150} {
		other := slices.Concat(values[:cut], slices.Repeat([]float64{1e6}, 5))
		got, _ := mustForecast(t, &Series{Step: 3 * time.Hour, Values: other})
		if !slices.Equal(got[1:cut+1], whole[1:cut+1]) {
			t.Errorf("changing the steps from %d on changed a forecast up to that step", cut)
		}
		if got[cut+1] == whole[cut+1] {
			t.Errorf("changing step %d did not change the next forecast", cut)
		}
	}
}

// BenchmarkLoads checks all five series, which is too slow under the race detector.
func TestAzureIsForecastBetterThanNaively(t *testing.T) {
	_, score := mustForecast(t, watchedLoads[1].open(t))
	if score.Scored != 16*48 || *score.Ratio > 0.78 || math.Abs(score.WithinUpper-0.95) > 0.02 {
		t.Errorf("got %+v with a ratio of %.3f", score, *score.Ratio)
	}
}

func TestLoadBaselinesOfARamp(t *testing.T) {
	series := &Series{Step: 6 * time.Hour}
	for i := range 64 {
		series.Values = append(series.Values, float64(i))
	}
	_, score := mustForecast(t, series)
	if score.Scored != 8 || score.LastValue != 1 || score.Yesterday != 4 || *score.Ratio != score.MAE {
		t.Errorf("got %+v", score)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := Loads(ctx, series); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after an interrupt", err)
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text)) // a buffer takes everything
	writer.Close()
	return packed.String()
}

func TestReadLoad(t *testing.T) {
	const (
		clean = "time,value\n2024-03-13 00:10,1\n2024-03-13 00:50,2\n2024-03-13 02:00,4\n"
		same  = "2024-03-13T00:00:00Z [1.5 NaN 4]"
	)
	for _, c := range []struct {
		name, text, want string
		options          LoadOptions
	}{
		{name: "bare CR", text: strings.ReplaceAll(clean, "\n", "\r"), want: same},
		{name: "total", text: clean + "Total,7\n", want: same},
		{name: "clean", text: clean, want: same},
		{name: "gzipped", text: gzipped(clean), want: same},
		{name: "spreadsheet", want: same, text: "\ufeffOur load\r\n\r\nWatts;Timestamp\r\n4;13.03.2024 02:00\r\n" +
			"n/a;13.03.2024 01:00\r\n1,5;13.03.2024 00:00\r\n"},
		{name: "Unix times", text: "ts,cpu\n1710288000,1.5\n1710295200,4\n", want: same},
		{name: "repeats and a change of step", text: "time,y\n0,1\n0,3\n3600,5\n7200,1\n7260,2\n", want: "0 [2 5 1.5]"},
		{
			name: "no times", text: "a,b\n1,10\n2,20\n3,\n4,\n5,50\n", want: "0 [15 NaN 50]",
			options: LoadOptions{Column: "B", InputStep: 30 * time.Minute},
		},
		{
			name: "clocks go back", text: "time,y\n2024-10-27 02:30,1\n2024-10-27 02:30,3\n2024-10-27 03:30,5\n",
			want: "2024-10-27T02:00:00Z [2 5]",
		},
		{
			name: "clocks go forward", text: "time,y\n2024-03-31 01:30,1\n2024-03-31 03:30,3\n",
			want: "2024-03-31T01:00:00Z [1 NaN 3]",
		},
		{
			name: "clocks go back, with offsets", want: "2024-10-27T00:00:00Z [1 3]",
			text: "time,y\n2024-10-27T02:30:00+02:00,1\n2024-10-27T02:30:00+01:00,3\n",
		},
	} {
		c.options.Step = time.Hour
		series, err := ReadLoad(strings.NewReader(c.text), c.options)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got := fmt.Sprint(stamp(series.Start), " ", series.Values); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestReadLoadNamesTheCause(t *testing.T) {
	packed := gzipped("time,value\n0,1\n")
	for text, want := range map[string]string{
		"":                                "no header",
		"0,1\n60,2\n":                     "no header",
		"time,value\n":                    "holds no values",
		"cpu,memory\n1,2\n":               "--input-step",
		"time\n1\n":                       "--column",
		"date,time,y\n2024-01-01,1:00,2":  "join them",
		"time,value\n0,1\n60,many\n":      "line 3",
		"time,value\nnoon,1\n":            "not a date",
		"time,value\n0,1e300\n":           "beyond the limit",
		"time,value\n1710288000000,1\n":   "dates or seconds",
		"time,value\n01/02/2024,1\n":      "--date-order",
		"time,value\n0,1\n1710288000,1\n": "stray time",
		"time,y\n45000.5,1\n45030.5,2\n":  "day numbers",
		packed[:len(packed)-6]:            "unexpected EOF",
	} {
		_, err := ReadLoad(strings.NewReader(text), LoadOptions{Step: time.Hour})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestDayNumbersAreNotTakenForSeconds(t *testing.T) {
	const text = "time,y\n45000,1\n45000.5,2\n45001,3\n45001.5,4\n45002,5\n"
	for _, options := range []LoadOptions{{OwnStep: true}, {Step: time.Hour}} {
		_, err := ReadLoad(strings.NewReader(text), options)
		if err == nil || !strings.Contains(err.Error(), "day numbers") || strings.Contains(err.Error(), "--step") {
			t.Errorf("with %+v: %v", options, err)
		}
	}
}
