// Package archive is the one format of snapshots and backups: state and history at one index, under a checksum. It
// streams history as opaque bytes, and touches no file.
package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Version covers the framing. The state carries its own, which also decides the layout of history.
const Version = 1

// Magic begins an archive, and also a backup that holds a sealed one.
var Magic = [8]byte{'H', 'E', 'P', 'O', 'R', 'B', 'A', 'K'}

// header is followed by the state, the history and the SHA-256 of all that came before.
type header struct {
	Magic                  [8]byte
	Version                uint32
	Index                  uint64
	StateSize, HistorySize int64
}

// ErrDamaged means that an archive is not as it was written.
var ErrDamaged = errors.New("it is damaged or cut short")

// History is a still image of the history database.
type History interface {
	io.WriterTo
	io.Closer
	Size() int64
}

// Image is state and history at one index. It must be closed.
type Image struct {
	Index   uint64
	State   []byte
	History History
}

// Write streams the image.
func (i *Image) Write(to io.Writer) error {
	sum := sha256.New()
	both := io.MultiWriter(to, sum)
	head := header{Magic, Version, i.Index, int64(len(i.State)), i.History.Size()}
	if err := binary.Write(both, binary.BigEndian, head); err != nil {
		return err
	}
	if _, err := both.Write(i.State); err != nil {
		return err
	}
	if _, err := i.History.WriteTo(both); err != nil {
		return err
	}
	_, err := to.Write(sum.Sum(nil))
	return err
}

// Close lets history move on.
func (i *Image) Close() error { return i.History.Close() }

// Read checks a whole archive, and returns its state and index. It copies history to the writer that place gives for
// that index, or with a nil place nowhere. What was copied is good only if Read succeeds.
func Read(from io.Reader, place func(index uint64) (io.Writer, error)) (*state.State, uint64, error) {
	sum := sha256.New()
	summed := io.TeeReader(from, sum)
	var head header
	switch err := binary.Read(summed, binary.BigEndian, &head); {
	case head.Magic != Magic:
		return nil, 0, errors.Join(fmt.Errorf("it is not a backup or snapshot of Hepor, or %w", ErrDamaged), unlessShort(err))
	case head.Version != Version:
		return nil, 0, protocol.UnknownVersion.Errorf("it has version %d, and this Hepor reads up to %d; upgrade Hepor",
			head.Version, Version)
	}
	history := io.Discard
	if place != nil {
		var err error
		history, err = place(head.Index)
		if err != nil {
			return nil, 0, err
		}
	}
	var text, stored bytes.Buffer
	for _, part := range []struct {
		to   io.Writer
		from io.Reader
		size int64
	}{{&text, summed, head.StateSize}, {history, summed, head.HistorySize}, {&stored, from, sha256.Size}} {
		if _, err := io.CopyN(part.to, part.from, part.size); unlessShort(err) != nil {
			return nil, 0, err
		}
	}
	if !bytes.Equal(stored.Bytes(), sum.Sum(nil)) {
		return nil, 0, ErrDamaged
	}
	s, err := state.FromSnapshot(text.Bytes())
	if err != nil {
		return nil, 0, fmt.Errorf("load the state: %w", err)
	}
	return s, head.Index, nil
}

// unlessShort drops an early end, which the magic and the checksum report better.
func unlessShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}
