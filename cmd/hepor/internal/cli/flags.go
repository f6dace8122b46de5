package cli

import (
	"encoding"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// TextFlag returns a flag's value for a type that parses itself, such as a protocol.Duration. The help shows unit
// after the flag's name.
func TextFlag[T comparable, P interface {
	*T
	encoding.TextUnmarshaler
}](target P, unit string) pflag.Value {
	return &parsedFlag{
		unit: unit,
		set:  func(text string) error { return target.UnmarshalText([]byte(text)) },
		show: func() string {
			if *target == *new(T) {
				return ""
			}
			return fmt.Sprint(*target)
		},
	}
}

// DeferredFlag adds a flag that changes a T which does not exist yet, such as a job file that is still to be read. Each
// use appends a change to changes. It is also tried at once on a zero T, so that a mistake is reported with the flag's
// name. The unit "bool" makes the value optional.
func DeferredFlag[T any](cmd *cobra.Command, name, unit, help string, changes *[]func(*T) error,
	set func(*T, string) error,
) {
	value := FuncFlag(unit, func(text string) error {
		*changes = append(*changes, func(target *T) error { return set(target, text) })
		return set(new(T), text)
	})
	if flag := cmd.Flags().VarPF(value, name, "", help); unit == "bool" {
		flag.NoOptDefVal = "true"
	}
}

type parsedFlag struct {
	unit string
	set  func(string) error
	show func() string
}

func (f *parsedFlag) Set(text string) error { return f.set(text) }
func (f *parsedFlag) String() string        { return f.show() }
func (f *parsedFlag) Type() string          { return f.unit }

// FuncFlag returns a flag's value that has no default to show, and passes its text to set.
func FuncFlag(unit string, set func(string) error) pflag.Value {
	return &parsedFlag{unit: unit, show: func() string { return "" }, set: set}
}
