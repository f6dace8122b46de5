package ratefile

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/heporcloud/hepor/protocol"
)

func series(text string, options Options) string {
	points, err := ReadSeries(strings.NewReader(text), options)
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, point := range points {
		words = append(words, fmt.Sprintf("%s=%.6g", point.Time.Format("01-02T15:04"), point.Value))
	}
	return strings.Join(words, " ")
}

func TestSpellingsOfOneSeries(t *testing.T) {
	for _, text := range []string{
		"time,price\n2027-03-13 00:00,0.1125\n2027-03-13 12:00,-0.02\n",
		"\ufeffOur prices;\r\n;\r\nTIME;Preis\r\n13.03.2027 00:00;0,1125\r\n;\r\n13.03.2027 12:00;-0,02\r\nTotal;0,09\r\n",
		"time,price\r2027-03-13,0.1125\r2027-03-13 06:00,n/a\r2027-03-13 12:00,−0.02\r",
		"Date\tTime\tSpot (ct/kWh)\n3/13/27\t12:00 PM\t(2.00)\n3/13/27\t12:00 AM\t11.25\n",
		"Start;End;Price [€/MWh];Volume\n2027-03-13T01:00+01:00;x;112,500;1\n2027-03-13T12:00Z;x;-20,0;2\n",
		"MTU (UTC),Price (EUR/MWh)\n13.03.2027 00:00 - 13.03.2027 12:00,112.5\n13.03.2027 12:00 - 14.03.2027 00:00,-20\n",
		"timestamp,value\n46459,$0.1125\n46459.5,-$0.02\n",
		"datetime,carbon,price\n1804896000,1,0.1125 €\n1804939200,2,-0.02 €\n1804939200,2,-0.02 €\n",
	} {
		if got := series(text, Options{Quantity: protocol.Price}); got != "03-13T00:00=0.1125 03-13T12:00=-0.02" {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestUnitsOfCarbon(t *testing.T) {
	for unit, value := range map[string]string{
		"gCO2eq/kWh": "400", "kg/kWh": "0.4", "kgCO2/MWh": "400", "t CO2/MWh": "0.4", "lbs/MWh": "881.849",
	} {
		text := "time,intensity (" + unit + ")\n2027-03-13," + value
		if got := series(text, Options{Quantity: protocol.Carbon}); got != "03-13T00:00=400" {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestLocalTimesWhenTheClocksChange(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	const autumn = "10-30T23:00=1 10-31T00:00=2 10-31T01:00=3"
	for rows, want := range map[string]string{
		"2027-10-31 01:00,1\n2027-10-31 02:00,2\n2027-10-31 02:00,3": autumn,
		"2027-10-31 02:00,3\n2027-10-31 02:00,2\n2027-10-31 01:00,1": autumn,
		"2027-03-28 01:00,1\n2027-03-28 02:00,\n2027-03-28 03:00,2":  "03-28T00:00=1 03-28T01:00=2",
		"2027-03-28 02:00,1": "line 2: the clocks of Europe/Berlin skip 2027-03-28 02:00:00; are the times in UTC?",
	} {
		if got := series("time,price\n"+rows, Options{Zone: berlin}); got != want {
			t.Errorf("%q gave %s", rows, got)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"2027-03-13,1\n":                         "found no header",
		"time,price\n":                           "no row with a value",
		"time,price\n01/02/2027,1\n":             "--date-order",
		"time,price\n2027-03-13,0,31\n":          "line 2 has 3 cells for 2 columns",
		"time,price\n2027-03-13,31¢\n":           `line 2, column "price": "31¢" is not a number`,
		"time,price\n2027-03-13,1e9\n":           "is not between",
		"time,north,south\n2027-03-13,1,2\n":     "name it with --column",
		"time,carbon intensity\n2027-03-13,1\n":  "holds the price",
		"Time (CET/CEST),price\n2027-03-13,1\n":  "name their zone with --zone",
		"time,price\n2027-03-13,1\n2027-03-13,2": "lines 2 and 3 give different values",
	} {
		if got := series(text, Options{Quantity: protocol.Price}); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %q", text, got, want)
		}
	}
}

func TestSpellingsOfOneTimetable(t *testing.T) {
	const clean = "[{mon,tue,wed,thu,fri 07:00-20:00 0.34} {sat,sun 00:00-24:00 0.19}]"
	for text, want := range map[string]string{
		"days,from,to,price\nmon-fri,07:00,20:00,0.34\n\"sat,sun\",,,0.19\n":                              clean,
		"Plan\n\nDays;Start;End;ct/kWh\nMonday to Friday;7:00:00 AM;8 PM;34\nWeekend;00:00:00;24:00;19\n": clean,
		"when\tvalue\nWeekdays 7-20\t0,34\nSat-Sun\t0,19\n":                                               clean,

		"days,hours,price\nmon-fri,7-20,1\n,20-7,2\n": "line 3, column \"days\"",
		"days,from,price\nmon,7,1\n":                  `both "from" and "to"`,
		"days,price\nlundi,1\n":                       "line 2: \"lundi\"",
	} {
		lines, err := ReadTimetable(strings.NewReader(text), Options{Quantity: protocol.Price})
		if got := fmt.Sprint(lines, err); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}
