package energy

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// localSpan returns the bounds of a local year, month or day. For a time, or a duration ago, both are that instant.
func localSpan(text string) (from, until time.Time, err error) {
	now := time.Now()
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.Local)
	month := today.AddDate(0, 0, 1-now.Day())
	switch strings.ToLower(text) {
	case "now":
		return now, now, nil
	case "today":
		return today, today.AddDate(0, 0, 1), nil
	case "yesterday":
		return today.AddDate(0, 0, -1), today, nil
	case "this-month":
		return month, month.AddDate(0, 1, 0), nil
	case "last-month":
		return month.AddDate(0, -1, 0), month, nil
	}
	from, err = time.ParseInLocation("2006", text, time.Local)
	if err == nil {
		return from, from.AddDate(1, 0, 0), nil
	}
	from, err = time.ParseInLocation("2006-1", text, time.Local)
	if err == nil {
		return from, from.AddDate(0, 1, 0), nil
	}
	calendar := table.Calendar{Zone: time.Local}
	if date, err := calendar.Parse(text); err == nil {
		if _, err := calendar.Time(date); err != nil {
			return from, until, fmt.Errorf("%q has two readings; write the year first, as in 2027-03-01", text)
		}
		instants, err := calendar.Instants(date)
		if err != nil {
			return from, until, err
		}
		from = instants[0].Local()
		if strings.Contains(text, ":") || strings.Trim(text, "0123456789") == "" {
			return from, from, nil
		}
		return from, from.AddDate(0, 0, 1), nil
	}
	var ago protocol.Duration
	if ago.UnmarshalText([]byte(text)) != nil || ago <= 0 {
		return from, until, fmt.Errorf(`%.40q is not a time; write one such as 2027-03, 2027-03-01, "2027-03-01 08:00", `+
			"yesterday, last-month or 7d", text)
	}
	return now.Add(-ago.Std()), now.Add(-ago.Std()), nil
}

// periodFlags adds the flags that choose a period, and returns what reads them. A bound that was not given is zero.
func periodFlags(cmd *cobra.Command) func() (from, until time.Time, err error) {
	flags := cmd.Flags()
	flags.String("period", "", "a whole `period`: 2027, 2027-03, 2027-03-01, yesterday or last-month")
	flags.String("since", "", "the start, as a local `time` or as how long ago: 2027-03-01, 7d")
	flags.String("until", "", "the end, as a `time` that is itself left out (default: now)")
	cmd.MarkFlagsMutuallyExclusive("period", "since")
	cmd.MarkFlagsMutuallyExclusive("period", "until")
	return func() (from, until time.Time, err error) {
		for _, name := range []string{"period", "since", "until"} {
			if !flags.Changed(name) {
				continue
			}
			start, end, err := localSpan(flags.Lookup(name).Value.String())
			switch {
			case err != nil:
				return from, until, fmt.Errorf("--%s: %w", name, err)
			case name == "until":
				until = start
			case name == "period" && end.After(start):
				from, until = start, end
			default:
				from = start
			}
		}
		return from, until, nil
	}
}
