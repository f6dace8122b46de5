package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// earlyReader takes the output of a task whose turn has not come into temporary files. Left to wait, the task could
// hold up the one whose turn it is, as in a gang.
type earlyReader struct {
	*outputReader
	files [2]*os.File
	stop  context.CancelFunc
	// stopped is closed once outputReader and files are no longer in use.
	stopped chan struct{}
}

// tempFile returns a file that has no name.
func tempFile() (*os.File, error) {
	file, err := os.CreateTemp("", "hepor-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func (a *attachment) readEarly(ctx context.Context, task int) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if task <= a.current || a.early[task] != nil {
		return nil
	}
	const failure = "keep the output of task %d until its turn: %w"
	e := &earlyReader{outputReader: &outputReader{job: a.job, task: task, attached: true}, stopped: make(chan struct{})}
	for i := range e.files {
		if e.files[i], err = tempFile(); err != nil {
			return fmt.Errorf(failure, task, err)
		}
	}
	to := a.to
	to.Stdout, to.Stderr, to.Waiting = e.files[0], e.files[1], nil
	ctx, e.stop = context.WithCancel(ctx)
	a.early[task] = e
	go func() {
		defer close(e.stopped)
		if err := e.copy(ctx, a.client, to); err != nil && !errors.Is(err, context.Canceled) {
			a.fail(fmt.Errorf(failure, task, err))
		}
	}()
	return nil
}

// reach makes it a task's turn. It passes on what was read early, and returns the place to go on from.
func (a *attachment) reach(task int) (*outputReader, error) {
	a.mu.Lock()
	e := a.early[task]
	a.current = task
	delete(a.early, task)
	a.mu.Unlock()
	if e == nil {
		return &outputReader{job: a.job, task: task, attached: a.attached}, nil
	}
	defer e.discard()
	e.stop()
	<-e.stopped
	for i, to := range []io.Writer{a.to.Stdout, a.to.Stderr} {
		if to == nil {
			continue
		}
		if _, err := e.files[i].Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
		if _, err := io.Copy(to, e.files[i]); err != nil {
			return nil, err
		}
	}
	return e.outputReader, nil
}

func (e *earlyReader) discard() {
	e.stop()
	<-e.stopped
	for _, file := range e.files {
		_ = file.Close() // nothing more is wanted of it
	}
}

// discardEarly must follow the last readEarly.
func (a *attachment) discardEarly() {
	for _, e := range a.early {
		e.discard()
	}
}
