// Package backup is the format of backup files: an archive that is encrypted with the seal key, behind a summary and
// under a checksum that need no key. It also reads the bare archives that release 1 wrote, and touches no file.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// version stands where an archive has its own, after the same magic, so that release 1 asks to be upgraded. No archive
// may take this number.
const version = 2

// header is followed by the sealed archive and the SHA-256 of all that came before.
type header struct {
	Magic       [8]byte
	Version     uint32
	Index       uint64
	UnixMilli   int64
	Hosts, Jobs uint32
}

// Summary is all that a backup shows without the key.
type Summary struct {
	// Index and Time are those of the last change that it holds.
	Index uint64
	Time  time.Time
	// Jobs counts those that had not ended.
	Hosts, Jobs int
}

// Summarize describes a state at an index.
func Summarize(s *state.State, index uint64) Summary {
	return Summary{Index: index, Time: s.Clock.Wall(), Hosts: len(s.Hosts), Jobs: len(s.Jobs)}
}

// Write streams a backup. It writes nothing unless the state loads, which Check cannot find out.
func Write(to io.Writer, key *seal.Key, image *archive.Image) error {
	s, err := state.FromSnapshot(image.State)
	if err != nil {
		return fmt.Errorf("check the state: %w", err)
	}
	sum := sha256.New()
	both := io.MultiWriter(to, sum)
	head := header{archive.Magic, version, image.Index, s.Clock.UnixMilli, uint32(len(s.Hosts)), uint32(len(s.Jobs))}
	if err := binary.Write(both, binary.BigEndian, head); err != nil {
		return err
	}
	sealed, err := key.SealStream(both)
	if err != nil {
		return err
	}
	if err := image.Write(sealed); err != nil {
		return err
	}
	if err := sealed.Close(); err != nil {
		return err
	}
	_, err = to.Write(sum.Sum(nil))
	return err
}

// Check reads a whole backup, and fails if it is damaged or of a later version.
func Check(from io.Reader) (Summary, error) {
	file := bufio.NewReader(from)
	head, sealed, err := peekHeader(file)
	if err != nil {
		return Summary{}, err
	}
	if !sealed {
		s, index, err := archive.Read(file, nil)
		if err != nil {
			return Summary{}, err
		}
		return Summarize(s, index), nil
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, beforeChecksum{file}); err != nil {
		return Summary{}, err
	}
	if stored, _ := file.Peek(sha256.Size); !bytes.Equal(stored, sum.Sum(nil)) {
		return Summary{}, archive.ErrDamaged
	}
	return Summary{head.Index, time.UnixMilli(head.UnixMilli).UTC(), int(head.Hosts), int(head.Jobs)}, nil
}

// Open returns the archive in a backup. Only after Check does seal.ErrWrongKey rule out damage.
func Open(from io.Reader, key *seal.Key) (io.Reader, error) {
	file := bufio.NewReader(from)
	head, sealed, err := peekHeader(file)
	if err != nil || !sealed {
		return file, err
	}
	if _, err := file.Discard(binary.Size(head)); err != nil {
		return nil, err
	}
	return key.OpenStream(beforeChecksum{file})
}

// peekHeader leaves whatever is not a sealed backup for archive.Read to judge.
func peekHeader(file *bufio.Reader) (head header, sealed bool, err error) {
	start, err := file.Peek(binary.Size(head))
	switch {
	case errors.Is(err, io.EOF) && bytes.HasPrefix(start, archive.Magic[:]):
		return head, false, archive.ErrDamaged
	case errors.Is(err, io.EOF):
		return head, false, nil
	case err != nil:
		return head, false, err
	}
	if _, err := binary.Decode(start, binary.BigEndian, &head); err != nil || head.Magic != archive.Magic {
		return head, false, err
	}
	if head.Version > version {
		return head, false, protocol.UnknownVersion.Errorf("it has version %d, and this Hepor reads up to %d; "+
			"upgrade Hepor", head.Version, version)
	}
	return head, head.Version == version, nil
}

// beforeChecksum reads all of a file but its last sha256.Size bytes.
type beforeChecksum struct{ file *bufio.Reader }

func (r beforeChecksum) Read(into []byte) (int, error) {
	if _, err := r.file.Peek(sha256.Size + 1); err != nil {
		return 0, err
	}
	return r.file.Read(into[:min(len(into), r.file.Buffered()-sha256.Size)])
}
