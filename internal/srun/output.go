package srun

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/heporcloud/hepor/internal/slurm"
)

// outputs are where the ranks' output goes. Ranks whose patterns give one name share a file.
type outputs struct {
	// mu keeps lines whole.
	mu    sync.Mutex
	files map[string]*os.File
}

// rankOutput is one stream of one rank. Unless it is direct, it passes on whole lines only.
type rankOutput struct {
	*outputs
	to     io.Writer
	label  string
	direct bool
	rest   []byte
}

// outputsOf returns a rank's stdout and stderr.
func (s *Step) outputsOf(rank slurm.Rank, ranks int) (pair [2]*rankOutput, err error) {
	files, terminal := &s.asked.Slurm, s.asked.Has("pty")
	for i, pattern := range []string{files.Output, cmp.Or(files.Error, files.Output)} {
		o := &rankOutput{outputs: &s.outputs, to: []io.Writer{s.Stdout, s.Stderr}[i]}
		if s.asked.Has("label") && !terminal {
			o.label = fmt.Sprintf("%*d: ", len(fmt.Sprint(ranks-1)), rank.Number)
		}
		o.direct = o.label == "" && (ranks == 1 || terminal || s.asked.Has("unbuffered"))
		if pattern != "" && pattern != "all" {
			name := s.job.FileName(pattern, rank)
			if !filepath.IsAbs(name) {
				name = filepath.Join(s.dir, name)
			}
			o.to, err = s.outputs.open(name, files.Append)
			if err != nil {
				return pair, err
			}
		}
		pair[i] = o
	}
	return pair, nil
}

func (o *outputs) open(name string, keep bool) (file *os.File, err error) {
	if o.files == nil {
		o.files = map[string]*os.File{}
	}
	file = o.files[name]
	if file == nil {
		flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
		if !keep {
			flags |= os.O_TRUNC
		}
		file, err = os.OpenFile(name, flags, 0o666)
		if err == nil {
			o.files[name] = file
		}
	}
	return file, err
}

func (o *outputs) close() (err error) {
	for _, file := range o.files {
		err = cmp.Or(err, file.Close())
	}
	return err
}

// write takes nil at the end of the stream.
func (o *rankOutput) write(data []byte) error {
	const maxLine = 64 << 10
	o.rest = append(o.rest, data...)
	text := o.rest
	whole := bytes.LastIndexByte(text, '\n') + 1
	if o.direct || data == nil || len(text)-whole > maxLine {
		whole = len(text)
	}
	text, o.rest = text[:whole], bytes.Clone(text[whole:])
	if o.label != "" {
		var labelled []byte
		for line := range bytes.Lines(text) {
			labelled = fmt.Appendf(labelled, "%s%s\n", o.label, bytes.TrimSuffix(line, []byte("\n")))
		}
		text = labelled
	}
	if len(text) == 0 {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	_, err := o.to.Write(text)
	return err
}
