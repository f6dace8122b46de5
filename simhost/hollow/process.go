package hollow

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// Serve is the program of a Process. It reads a Config, enrols its hosts, answers every later value with their Tally,
// and ends with its input.
func Serve(in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	questions, answers := json.NewDecoder(in), json.NewEncoder(out)
	var config Config
	if err := questions.Decode(&config); err != nil {
		return fmt.Errorf("read the hollow hosts' configuration: %w", err)
	}
	f, err := start(ctx, config)
	for err == nil && questions.Decode(new(struct{})) == nil {
		var now Tally
		f.count(func(t *Tally) { now.Add(*t) })
		err = answers.Encode(now)
	}
	return err
}

// Process runs hosts in a process of their own, which has its own limit of open files. It ends with its parent.
type Process struct {
	command   *exec.Cmd
	questions io.WriteCloser
	answers   *json.Decoder
}

// Start runs a command that calls Serve with its standard input and output.
func Start(command *exec.Cmd, config Config) (*Process, error) {
	questions, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &Process{command: command, questions: questions, answers: json.NewDecoder(answers)}
	if err := json.NewEncoder(questions).Encode(config); err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

// Tally waits until all of the process's hosts have enrolled.
func (p *Process) Tally() (tally Tally, err error) {
	_, err = io.WriteString(p.questions, "{}\n")
	if err == nil {
		err = p.answers.Decode(&tally)
	}
	if err != nil {
		return tally, fmt.Errorf("ask the hollow hosts, whose process may have ended: %w", err)
	}
	return tally, nil
}

// Stop ends the hosts, as a power cut would.
func (p *Process) Stop() {
	_ = p.command.Process.Signal(os.Kill) // it may have ended
	_ = p.command.Wait()
}
