package main

import (
	"encoding"
	"fmt"

	"github.com/spf13/pflag"
)

// textFlag returns a flag's value for a type that parses itself, such as a protocol.Duration. The help shows unit
// after the flag's name.
func textFlag[T comparable, P interface {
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

type parsedFlag struct {
	unit string
	set  func(string) error
	show func() string
}

func (f *parsedFlag) Set(text string) error { return f.set(text) }
func (f *parsedFlag) String() string        { return f.show() }
func (f *parsedFlag) Type() string          { return f.unit }
