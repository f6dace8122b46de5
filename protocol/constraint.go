package protocol

import (
	"slices"
	"strings"

	"github.com/heporcloud/hepor/internal/lazy"
)

const (
	maxConstraintBytes = 500
	maxLabels          = 100
)

var label = lazy.Regexp(`^[A-Za-z0-9_][A-Za-z0-9_.=:+-]{0,62}$`)

func notALabel(text string) bool { return !label().MatchString(text) }

// Constraint picks hosts by their labels, in any letter case: & or a comma for and, | for or, ! for not, and
// parentheses. As in Slurm, & and | bind alike, from left to right. The empty Constraint admits all hosts.
type Constraint string

// Admits reports whether a host with these labels meets c.
func (c Constraint) Admits(labels []string) bool {
	if c == "" {
		return true
	}
	reader := constraintReader{rest: string(c), labels: labels}
	return reader.expression()
}

func (c Constraint) validate() error {
	if c == "" {
		return nil
	}
	if len(c) > maxConstraintBytes {
		return TooLarge.Errorf("constraint: it is over the limit of %d bytes", maxConstraintBytes)
	}
	reader := constraintReader{rest: string(c), strict: true}
	if reader.expression(); reader.malformed || reader.rest != "" {
		return Invalid.Errorf("constraint: %.60q is not made of labels with &, |, ! and parentheses, such as ib&!old", c)
	}
	return nil
}

// constraintReader evaluates a constraint as it reads it.
type constraintReader struct {
	rest              string
	labels            []string
	strict, malformed bool
}

// take drops the next sign if it is one of these.
func (r *constraintReader) take(signs string) bool {
	r.rest = strings.TrimLeft(r.rest, " ")
	if r.rest == "" || !strings.Contains(signs, r.rest[:1]) {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *constraintReader) expression() bool {
	holds := r.term()
	for {
		switch {
		case r.take("&,"):
			holds = r.term() && holds
		case r.take("|"):
			holds = r.term() || holds
		default:
			return holds
		}
	}
}

func (r *constraintReader) term() bool {
	switch {
	case r.take("!"):
		return !r.term()
	case r.take("("):
		holds := r.expression()
		r.malformed = !r.take(")") || r.malformed
		return holds
	}
	end := strings.IndexAny(r.rest, "&,|!() ")
	if end < 0 {
		end = len(r.rest)
	}
	name := r.rest[:end]
	r.rest, r.malformed = r.rest[end:], r.malformed || r.strict && notALabel(name)
	return slices.ContainsFunc(r.labels, func(has string) bool { return strings.EqualFold(has, name) })
}
