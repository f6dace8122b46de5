package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// spoolReader copies a later task's output into temporary files, while an earlier task's is still being printed.
// Otherwise the later task would block on its output, and in a gang it could block the earlier task too.
type spoolReader struct {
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

func (a *attachment) startSpool(ctx context.Context, task int) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if task <= a.current || a.spools[task] != nil {
		return nil
	}
	const failure = "keep the output of task %d until its turn: %w"
	spool := &spoolReader{outputReader: &outputReader{job: a.job, task: task, attached: true},
		stopped: make(chan struct{})}
	for i := range spool.files {
		spool.files[i], err = tempFile()
		if err != nil {
			return fmt.Errorf(failure, task, err)
		}
	}
	to := a.to
	to.Stdout, to.Stderr, to.Waiting = spool.files[0], spool.files[1], nil
	ctx, spool.stop = context.WithCancel(ctx)
	a.spools[task] = spool
	go func() {
		defer close(spool.stopped)
		if err := spool.copy(ctx, a.client, to); err != nil && !errors.Is(err, context.Canceled) {
			a.fail(fmt.Errorf(failure, task, err))
		}
	}()
	return nil
}

// advanceTo makes a task the current one. It writes out what was spooled of it, and returns a reader that continues
// from there.
func (a *attachment) advanceTo(task int) (*outputReader, error) {
	a.mu.Lock()
	spool := a.spools[task]
	a.current = task
	delete(a.spools, task)
	a.mu.Unlock()
	if spool == nil {
		return &outputReader{job: a.job, task: task, attached: a.attached}, nil
	}
	defer spool.discard()
	spool.stop()
	<-spool.stopped
	for i, to := range []io.Writer{a.to.Stdout, a.to.Stderr} {
		if to == nil {
			continue
		}
		if _, err := spool.files[i].Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
		if _, err := io.Copy(to, spool.files[i]); err != nil {
			return nil, err
		}
	}
	return spool.outputReader, nil
}

func (spool *spoolReader) discard() {
	spool.stop()
	<-spool.stopped
	for _, file := range spool.files {
		_ = file.Close() // its content is no longer needed
	}
}

// discardSpools must be called after the last startSpool.
func (a *attachment) discardSpools() {
	for _, spool := range a.spools {
		spool.discard()
	}
}
