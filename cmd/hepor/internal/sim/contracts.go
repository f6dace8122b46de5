package sim

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/compare"
	"github.com/heporcloud/hepor/protocol"
)

// contractFlags adds to "hepor sim" the flags about flexible jobs and the grid.
func contractFlags(cmd *cobra.Command, c *compare.Contracts) {
	flags := cmd.Flags()
	add := func(name, unit, help string, set func(string) error) {
		flags.Var(cli.FuncFlag(unit, func(text string) error {
			if text == "" {
				return errors.New("it is empty; give it a value, or leave it out")
			}
			return set(text)
		}), name, help)
	}
	into := func(target *string) func(string) error {
		return func(text string) error { *target = text; return nil }
	}
	flags.Var(cli.TextFlag(&c.Window, "duration"), "flexible", "let every job be delayed by up to this long, such as 6h")
	add("flexible-share", "share", "make only this part of the jobs flexible, such as 0.5 or 50%",
		func(text string) error {
			c.Share = new(float64)
			return (*protocol.Fraction)(c.Share).UnmarshalText([]byte(text))
		})
	add("contract", "kind", "what flexible jobs take: now, delayed, resized or best (default delayed)",
		into((*string)(&c.Contract)))
	add("minimise", "goal", "what contracts minimise: energy, cost, carbon or balance (default energy)",
		into((*string)(&c.Minimise)))
	flags.BoolVar(&c.Declared, "declared", false, "have every job declare its true duration")
	c.Serial = 0.05
	add("serial", "share", "the serial work of a resized job, by Amdahl's law (default 5%)",
		func(text string) error { return (*protocol.Fraction)(&c.Serial).UnmarshalText([]byte(text)) })
	add("carbon", "file", "a CSV series of grams of CO2 a kWh; the engine sees only its past", into(&c.Carbon))
	add("prices", "file", "a CSV series of prices a kWh, in place of --price", into(&c.Prices))
	add("start", "date", "the date of time 0, such as 2020-01-01, in UTC unless it says (default: the log's)",
		into(&c.Start))
	cmd.MarkFlagsMutuallyExclusive("price", "prices")
}
