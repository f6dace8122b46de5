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
	parser := constraintParser{rest: string(c), labels: labels}
	return parser.expression()
}

func (c Constraint) validate() error {
	if c == "" {
		return nil
	}
	if len(c) > maxConstraintBytes {
		return TooLarge.Errorf("constraint: it is over the limit of %d bytes", maxConstraintBytes)
	}
	parser := constraintParser{rest: string(c), strict: true}
	parser.expression()
	if parser.malformed || parser.rest != "" {
		return Invalid.Errorf("constraint: %.60q is not made of labels with &, |, ! and parentheses, such as ib&!old", c)
	}
	return nil
}

// constraintParser evaluates a constraint by recursive descent, while it parses it. With strict it also checks the
// labels' spelling.
type constraintParser struct {
	rest              string
	labels            []string
	strict, malformed bool
}

// consume skips the next character if it is one of signs, and reports whether it was.
func (p *constraintParser) consume(signs string) bool {
	p.rest = strings.TrimLeft(p.rest, " ")
	if p.rest == "" || !strings.Contains(signs, p.rest[:1]) {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *constraintParser) expression() bool {
	holds := p.term()
	for {
		switch {
		case p.consume("&,"):
			holds = p.term() && holds
		case p.consume("|"):
			holds = p.term() || holds
		default:
			return holds
		}
	}
}

func (p *constraintParser) term() bool {
	switch {
	case p.consume("!"):
		return !p.term()
	case p.consume("("):
		holds := p.expression()
		p.malformed = !p.consume(")") || p.malformed
		return holds
	}
	end := strings.IndexAny(p.rest, "&,|!() ")
	if end < 0 {
		end = len(p.rest)
	}
	name := p.rest[:end]
	p.rest, p.malformed = p.rest[end:], p.malformed || p.strict && notALabel(name)
	return slices.ContainsFunc(p.labels, func(has string) bool { return strings.EqualFold(has, name) })
}
