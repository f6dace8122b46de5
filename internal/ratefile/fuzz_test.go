package ratefile

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func FuzzSeries(f *testing.F) {
	f.Add("time,price (EUR/MWh)\n2024-01-01 00:00,31.5\n2024-01-01 01:00,-2\n")
	f.Add("Date;Time;Price\n13.01.2024;00:00 - 01:00;0,31\n13.01.2024;01:00 - 02:00;\nTotal;;1\n")
	f.Add("timestamp,value\n1704070800,0.2\n1704067200,0.1\n")
	f.Fuzz(func(t *testing.T, text string) {
		points, err := ReadSeries(strings.NewReader(text), Options{Quantity: protocol.Price})
		if err != nil {
			return
		}
		if _, err := json.Marshal(points); err != nil || len(points) == 0 {
			t.Fatalf("%v cannot be sent: %v", points, err)
		}
		for i, point := range points[1:] {
			if !point.Time.After(points[i].Time) {
				t.Fatalf("after %v came %v", points[i], point)
			}
		}
	})
}

func FuzzTimetable(f *testing.F) {
	f.Add("days,from,to,price\nmon-fri,07:00,20:00,0.34\n\"sat,sun\",0:00,24:00,0.2\n")
	f.Add("when;price\nmon-fri 22:00-06:00;0,1\n")
	f.Fuzz(func(t *testing.T, text string) {
		rates, err := ReadTimetable(strings.NewReader(text), Options{Quantity: protocol.Price})
		if err != nil {
			return
		}
		var received []protocol.WeeklyRate
		sent, err := json.Marshal(rates)
		if err == nil {
			err = json.Unmarshal(sent, &received)
		}
		if err != nil || len(received) != len(rates) {
			t.Errorf("%v cannot be sent: %v", rates, err)
		}
	})
}
