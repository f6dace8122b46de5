package srun

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"

	"github.com/heporcloud/hepor/internal/slurm"
)

// kind is the first byte of a frame. Its length follows, in four.
type kind byte

// A client opens with start or attend. Kinds that the receiver does not know are skipped.
const (
	start kind = 'r' // a launch
	// attend keeps an attended job alive. It ends with the connection, with the code of the client's exit frame.
	attend kind = 'a'
	// input is answered by taken before the next is sent, so that a signal never waits behind it. An empty one ends it.
	input    kind = 'i'
	taken    kind = 't'
	signaled kind = 'k' // a syscall.Signal
	resized  kind = 'w' // a window
	stdout   kind = 'o'
	stderr   kind = 'e'
	exited   kind = 'x' // an exit
)

const (
	maxFrameBytes = 8 << 20
	chunkBytes    = 32 << 10
)

// launch is what a rank is to run.
type launch struct {
	// Command is empty for the account's login shell.
	Command []string          `json:"command"`
	Env     map[string]string `json:"env"`
	Dir     string            `json:"dir"`
	// Terminal, if set, gives the rank one. All its output then comes as stdout.
	Terminal *window `json:"terminal,omitempty"`
	// GPUs, if set, are the places in the job's own list of those that the rank may see.
	GPUs []int `json:"gpus,omitempty"`
	// Job lets the rank call srun. A server cannot know it, for it starts before the other hosts have addresses.
	Job *slurm.Job `json:"job,omitempty"`
}

type window struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// exit is how a rank ended.
type exit struct {
	Code   int            `json:"code"`
	Signal syscall.Signal `json:"signal,omitempty"`
	// Stopped is set if the host's part of the job was being ended.
	Stopped bool `json:"stopped,omitempty"`
}

// frameConn carries frames. Any goroutine may send, and one may receive.
type frameConn struct {
	net.Conn
	sending sync.Mutex
}

func (w *frameConn) send(k kind, data []byte) error {
	frame := binary.BigEndian.AppendUint32(append(make([]byte, 0, 5+len(data)), byte(k)), uint32(len(data)))
	w.sending.Lock()
	defer w.sending.Unlock()
	_, err := w.Write(append(frame, data...))
	return err
}

func sendValue[T any](w *frameConn, k kind, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.send(k, data)
}

func (w *frameConn) receive() (kind, []byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(w, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > maxFrameBytes {
		return 0, nil, fmt.Errorf("a message of %d bytes is over the limit of %d", size, maxFrameBytes)
	}
	data := make([]byte, size)
	_, err := io.ReadFull(w, data)
	return kind(header[0]), data, err
}

// decoded returns the zero value for a frame that is malformed.
func decoded[T any](data []byte) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}
