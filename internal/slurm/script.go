package slurm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const directive = "#SBATCH"

// IsScript reports whether a script has a line that is, or is meant to be, a directive.
func IsScript(script string) bool {
	for line := range strings.Lines(script) {
		if strings.HasPrefix(strings.TrimSpace(line), directive) {
			return true
		}
	}
	return false
}

// Directives returns the options on a script's #SBATCH lines, and a warning for each such line or option that has no
// effect. As in Slurm, they count only at the start of a line and before the first command.
func Directives(script string) (options []Option, warnings []string, err error) {
	parser, number, begun := Sbatch.Parser(), 0, false
	for line := range strings.Lines(script) {
		number++
		warn := func(format string, args ...any) {
			warnings = append(warnings, fmt.Sprintf("line %d: ", number)+fmt.Sprintf(format, args...))
		}
		text, isDirective := strings.CutPrefix(line, directive)
		trimmed := strings.TrimSpace(line)
		switch {
		case isDirective && begun:
			warn("%.60s is ignored, as in Slurm, for it follows a command", trimmed)
		case isDirective:
			found, err := parser.directive(text, warn)
			if err != nil {
				return nil, nil, fmt.Errorf("line %d: %w", number, err)
			}
			for _, option := range found {
				option.Line = number
				options = append(options, option)
			}
		case begun:
		case strings.HasPrefix(trimmed, directive):
			warn("%.60s is ignored, as in Slurm, for it is indented", trimmed)
		case strings.HasPrefix(line, "#PBS ") || strings.HasPrefix(line, "#BSUB "):
			warn("%.60s is ignored; write it as an #SBATCH line", trimmed)
		case trimmed != "" && trimmed[0] != '#':
			begun = true
		}
	}
	return options, warnings, nil
}

// directive parses one #SBATCH line. It only warns of an unknown option, which may be a later Slurm's or a site's own.
func (p Parser) directive(text string, warn func(string, ...any)) (options []Option, err error) {
	words, err := splitWords(text)
	for err == nil && len(words) > 0 {
		if slices.Contains([]string{"hetjob", "packjob", ":"}, strings.ToLower(words[0])) {
			return nil, errors.New("heterogeneous jobs are not supported; submit the parts as jobs of their own")
		} else if !isOption(words[0]) {
			return nil, fmt.Errorf("%.60q is not an option; write one as --time=10, and quote a value with spaces", words[0])
		}
		if rest, old := strings.CutPrefix(words[0], "--workdir"); old { // Its name in older versions of Slurm.
			words[0] = "--chdir" + rest
		}
		var found []Option
		found, words, err = p.next(words)
		if unknown, is := errors.AsType[unknownOption](err); is {
			warn("%.60s is ignored: sbatch has no such option", string(unknown))
			err = nil
			for len(words) > 0 && !isOption(words[0]) {
				words = words[1:]
			}
		}
		options = append(options, found...)
	}
	return options, err
}

// splitWords knows quotes, backslashes and comments, but expands nothing.
func splitWords(text string) (words []string, err error) {
	var word []rune
	var quote rune
	begun, escaped := false, false
	text = strings.TrimRight(text, "\r\n") + " "
	for _, r := range text {
		switch {
		case escaped:
			word, escaped = append(word, r), false
		case r == '\\':
			begun, escaped = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			word = append(word, r)
		case r == '"' || r == '\'':
			begun, quote = true, r
		case r == '#' || unicode.IsSpace(r):
			if begun {
				words, word, begun = append(words, string(word)), nil, false
			}
			if r == '#' {
				return words, nil
			}
		default:
			word, begun = append(word, r), true
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("a %c is not closed", quote)
	} else if begun {
		return nil, errors.New(`an #SBATCH line cannot be continued with \`)
	}
	return words, nil
}

// inputVariables are the variables that stand for options, without SBATCH_. One without a second name stands for the
// option that it spells.
const inputVariables = `ACCOUNT ARRAY_INX=array CONSTRAINT CPUS_PER_GPU ERROR EXCLUSIVE EXPORT GPUS GPUS_PER_NODE
	GPUS_PER_TASK GRES INPUT JOB_NAME MEM_PER_CPU MEM_PER_GPU MEM_PER_NODE=mem NO_REQUEUE OPEN_MODE OUTPUT OVERCOMMIT
	PARTITION QOS REQUEUE RESERVATION SIGNAL TIMELIMIT=time WAIT`

// FromVariables returns the options that SBATCH_ variables give, which override a script's.
func FromVariables(env map[string]string) (options []Option) {
	parser := Sbatch.Parser()
	for entry := range strings.FieldsSeq(inputVariables) {
		variable, name, named := strings.Cut(entry, "=")
		if !named {
			name = strings.ReplaceAll(strings.ToLower(variable), "_", "-")
		}
		value, set := env["SBATCH_"+variable]
		if r, _ := parser.byName(name); !r.needsValue {
			number, _ := parseNatural(value)
			set, value = set && (value == "" || value == "yes" || value == name || number > 0), ""
		}
		if set {
			options = append(options, Option{Name: name, Value: value})
		}
	}
	return options
}
