package srun

import (
	"cmp"
	"fmt"
	"io"

	"github.com/heporcloud/hepor/internal/slurm"
)

// rank is the client's side of one.
type rank struct {
	slurm.Rank
	conn    *frameConn
	outputs [2]*rankOutput
	// launched closes once other frames may be sent, and done once exit and failure are set.
	launched, done chan struct{}
	taken          chan struct{}
	exit           exit
	failure        error
}

func newRank(place slurm.Rank) *rank {
	return &rank{Rank: place, launched: make(chan struct{}), done: make(chan struct{}), taken: make(chan struct{}, 1)}
}

func (r *rank) disconnect() {
	if r.conn != nil {
		_ = r.conn.Close()
	}
}

func (r *rank) run(l launch, reads bool) {
	defer close(r.done)
	defer r.disconnect()
	r.failure = sendValue(r.conn, start, l)
	close(r.launched)
	if !reads {
		go r.conn.send(input, nil) //nolint:errcheck // A failure shows in what is received.
	}
	for over := false; r.failure == nil && !over; {
		switch k, data, err := r.conn.receive(); {
		case err != nil:
			r.exit.Stopped = true
			r.failure = fmt.Errorf("the connection was lost, as when the job is killed or the host fails (%w)", err)
		case k == stdout:
			r.failure = r.outputs[0].write(data)
		case k == stderr:
			r.failure = r.outputs[1].write(data)
		case k == taken && reads:
			r.taken <- struct{}{}
		case k == exited:
			r.exit, over = decoded[exit](data), true
		}
	}
	r.failure = cmp.Or(r.failure, r.outputs[0].write(nil), r.outputs[1].write(nil))
	if r.failure != nil {
		r.exit.Code = max(r.exit.Code, 1)
	}
}

// sendAsync sends a frame in the background, since a host may hang.
func sendAsync[T any](r *rank, k kind, value T) {
	go func() {
		<-r.launched
		_ = sendValue(r.conn, k, value) // It may have ended.
	}()
}

// feed copies the source to each rank, at the pace of the slowest that still runs.
func feed(source io.Reader, ranks []*rank) {
	chunk := make([]byte, chunkBytes)
	for alive := len(ranks); alive > 0; {
		n, err := source.Read(chunk)
		if n == 0 && err == nil {
			continue
		}
		for _, r := range ranks {
			<-r.launched
			_ = r.conn.send(input, chunk[:n]) // It may have ended.
		}
		alive = 0
		if n == 0 {
			return
		}
		for _, r := range ranks {
			select {
			case <-r.taken:
				alive++
			case <-r.done:
			}
		}
	}
}
