package slurm

import (
	"fmt"
	"strings"
)

// Syntax lists a command's options, separated by spaces. Each is a name, then |c if it has a letter, then = if it needs
// a value or ? if it may have one. A name may be followed by /OTHER, a second spelling.
type Syntax string

const common Syntax = `account|A= acctg-freq= bb= bbf= begin|b= chdir|D= cluster-constraint= clusters/cluster|M=
	comment= constraint|C= container= contiguous core-spec|S= cores-per-socket= cpu-freq= cpus-per-gpu=
	cpus-per-task|c= deadline= delay-boot= dependency|d= distribution|m= error|e= exclude|x= exclusive? export=
	extra-node-info|B= gid= gpu-bind= gpu-freq= gpus|G= gpus-per-node= gpus-per-socket= gpus-per-task= gres=
	gres-flags= help|h hint= hold|H input|i= job-name|J= licenses|L= mail-type= mail-user= mcs-label= mem= mem-bind=
	mem-per-cpu= mem-per-gpu= mincpus= network= nice? no-kill|k? nodefile|F= nodelist|w= nodes|N= ntasks|n=
	ntasks-per-core= ntasks-per-gpu= ntasks-per-node/tasks-per-node= ntasks-per-socket= open-mode= output|o=
	overcommit|O oversubscribe|s partition|p= power= prefer= priority= profile= propagate? qos|q= quiet|Q reboot
	reservation= signal= sockets-per-node= spread-job switches= test-only thread-spec= threads-per-core= time|t=
	time-min= tmp= uid= usage use-min-nodes verbose|v version|V wckey= `

// The options of Slurm 22.05's commands.
const (
	Sbatch = common + `array|a= batch= export-file= get-user-env? ignore-pbs kill-on-invalid-dep= no-requeue parsable
		requeue wait|W wait-all-nodes= wrap=`
	Srun = common + `accel-bind= bcast? bcast-exclude= compress? cpu-bind/cpu_bind= disable-status|X epilog= exact
		het-group= immediate|I? jobid= kill-on-bad-exit|K? label|l mpi= msg-timeout= multi-prog no-allocate|Z overlap
		preserve-env|E prolog= pty quit-on-interrupt relative|r= resv-ports? send-libs? slurmd-debug= task-epilog=
		task-prolog= threads|T= unbuffered|u wait|W= whole`
)

// Option is an option as it was given, under its full name. Line is its line in a script, or 0.
type Option struct {
	Name, Value string
	Line        int
}

func (o Option) String() string {
	text := "--" + o.Name
	if o.Value != "" {
		text += fmt.Sprintf("=%.60s", o.Value)
	}
	if o.Line > 0 {
		return fmt.Sprintf("line %d: %s", o.Line, text)
	}
	return text
}

// unknownOption is the error about an option that a Syntax lacks.
type unknownOption string

func (o unknownOption) Error() string { return fmt.Sprintf("there is no option %.60s", string(o)) }

type optionSpec struct {
	name, other, letter      string
	needsValue, mayTakeValue bool
}

// Parser reads options as getopt_long does: letters may be run together, and names cut short.
type Parser []optionSpec

// Parser returns the parser of s.
func (s Syntax) Parser() (p Parser) {
	for entry := range strings.FieldsSeq(string(s)) {
		var r optionSpec
		entry, r.needsValue = strings.CutSuffix(entry, "=")
		entry, r.mayTakeValue = strings.CutSuffix(entry, "?")
		entry, r.letter, _ = strings.Cut(entry, "|")
		r.name, r.other, _ = strings.Cut(entry, "/")
		p = append(p, r)
	}
	return p
}

// Parse reads options up to the first word that is not one, and returns the remaining words.
func (p Parser) Parse(words []string) (options []Option, rest []string, err error) {
	for len(words) > 0 && isOption(words[0]) {
		if words[0] == "--" {
			return options, words[1:], nil
		}
		var found []Option
		found, words, err = p.next(words)
		if err != nil {
			return nil, nil, err
		}
		options = append(options, found...)
	}
	return options, words, nil
}

// ParseMixed is Parse for a command whose options may also follow its arguments.
func (p Parser) ParseMixed(words []string) (options []Option, arguments []string, err error) {
	for len(words) > 0 {
		var found []Option
		found, words, err = p.Parse(words)
		if err != nil {
			return nil, nil, err
		}
		options = append(options, found...)
		if len(words) > 0 {
			arguments, words = append(arguments, words[0]), words[1:]
		}
	}
	return options, arguments, nil
}

func isOption(word string) bool { return len(word) > 1 && word[0] == '-' }

// next reads the first word, and its value if that is the second. It returns the rest even with an error.
func (p Parser) next(words []string) (options []Option, rest []string, err error) {
	word, rest := words[0], words[1:]
	add := func(r optionSpec, value string, given bool) error {
		if r.needsValue && !given {
			if len(rest) == 0 {
				return fmt.Errorf("--%s needs a value", r.name)
			}
			value, rest = rest[0], rest[1:]
		}
		options = append(options, Option{Name: r.name, Value: value})
		return nil
	}
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		name, value, given := strings.Cut(long, "=")
		r, err := p.byName(name)
		if err == nil && given && !r.needsValue && !r.mayTakeValue {
			err = fmt.Errorf("--%s takes no value", r.name)
		} else if err == nil {
			err = add(r, value, given)
		}
		return options, rest, err
	}
	for letters := word[1:]; letters != ""; letters = letters[1:] {
		r, known := p.byLetter(letters[:1])
		if !known {
			return nil, rest, unknownOption(word)
		}
		if r.needsValue || r.mayTakeValue {
			err = add(r, letters[1:], len(letters) > 1)
			return options, rest, err
		}
		options = append(options, Option{Name: r.name})
	}
	return options, rest, nil
}

func (p Parser) byLetter(letter string) (optionSpec, bool) {
	for _, r := range p {
		if r.letter == letter {
			return r, true
		}
	}
	return optionSpec{}, false
}

func (p Parser) byName(name string) (found optionSpec, err error) {
	var matches []string
	for _, r := range p {
		if name != "" && (r.name == name || r.other == name) {
			return r, nil
		} else if name != "" && (strings.HasPrefix(r.name, name) || strings.HasPrefix(r.other, name)) {
			found, matches = r, append(matches, "--"+r.name)
		}
	}
	switch len(matches) {
	case 0:
		return found, unknownOption("--" + name)
	case 1:
		return found, nil
	default:
		return found, fmt.Errorf("--%s could be any of %s", name, strings.Join(matches, ", "))
	}
}
