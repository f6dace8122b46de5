package output

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

// printed is three and a half blocks.
var printed = func() []byte {
	data := make([]byte, 7*blockSize/2)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}()

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// filled returns a store that was given printed in pieces that fit no block, and the path of the copy.
func filled(t *testing.T) (*Store, string) {
	dir := t.TempDir()
	s := open(t, dir, protocol.GiB)
	for at := 0; at < len(printed); at += 50_001 {
		_, err := s.Append(stdout(3), protocol.Bytes(at), printed[at:min(at+50_001, len(printed))])
		must(t, err)
	}
	return s, filepath.Join(dir, "3", "3.stdout")
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(content), 0o600))
}

func flip(at int) func([]byte) []byte {
	return func(content []byte) []byte {
		content[(at+len(content))%len(content)] ^= 1
		return content
	}
}

func readAll(ctx context.Context, r *Replicas) (all []byte, err error) {
	for {
		data, err := r.Read(ctx, stdout(3), protocol.Bytes(len(all)), 100_000)
		all = append(all, data...)
		if err != nil || len(data) == 0 {
			return all, err
		}
	}
}

func with(s *Store, peers ...Peer) *Replicas { return Replicate(s, func() []Peer { return peers }) }

var harms = map[string]struct {
	suffix string
	change func([]byte) []byte
}{
	"first byte":  {"", flip(0)},
	"middle byte": {"", flip(100_000)},
	"last byte":   {"", flip(-1)},
	"data cut":    {"", func(c []byte) []byte { return c[:70_000] }},
	"data zeroed": {"", func(c []byte) []byte { return make([]byte, len(c)) }},
	"a checksum":  {sumsSuffix, flip(13)},
	"a length":    {sumsSuffix, flip(3)},
	"last length": {sumsSuffix, flip(-6)},
	"sums cut":    {sumsSuffix, func(c []byte) []byte { return c[:12] }},
	"sums zeroed": {sumsSuffix, func(c []byte) []byte { return make([]byte, len(c)) }},
}

func TestDamageIsNeverServedAndIsRepairedFromAPeer(t *testing.T) {
	good, _ := filled(t)
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			s, path := filled(t)
			edit(t, path+harm.suffix, harm.change)
			alone := with(s)
			got, err := readAll(t.Context(), alone)
			if !bytes.HasPrefix(printed, got) || code(err) != core.OutputDamaged && !alone.End(stdout(3)).Surplus {
				t.Errorf("alone, it serves %d bytes and says %v", len(got), err)
			}
			for _, r := range []*Replicas{with(s, &link{store: good}), alone} {
				if got, err := readAll(t.Context(), r); !bytes.Equal(got, printed) || err != nil {
					t.Errorf("after the repair it serves %d bytes and says %v", len(got), err)
				}
			}
		})
	}
}

func TestCopiesThatAreDamagedInDifferentBlocksMendEachOtherUnread(t *testing.T) {
	a, pathA := filled(t)
	b, pathB := filled(t)
	edit(t, pathA, flip(0))
	edit(t, pathB, flip(-1))
	never := func(protocol.JobID) bool { return false }
	must(t, with(a, &link{store: b}).Repair(t.Context(), never))
	must(t, with(b, &link{store: a}).Repair(t.Context(), never))
	for _, path := range []string{pathA, pathB} {
		if content, _ := os.ReadFile(path); !bytes.Equal(content, printed) {
			t.Errorf("%s is still damaged", path)
		}
	}
}

// unverified serves a file as a controller of release 1 does.
type unverified struct {
	Peer
	content []byte
}

func (u unverified) Read(_ context.Context, from Copy) (Piece, protocol.Bytes, error) {
	return Piece{Data: u.content[min(int(from.Size), len(u.content)):]}, protocol.Bytes(len(u.content)), nil
}

func TestAPeerWithoutChecksumsRepairsOnlyWithTheTrueBytes(t *testing.T) {
	s, path := filled(t)
	edit(t, path, flip(5))
	bad := unverified{content: flip(9)(bytes.Clone(printed))}
	if got, err := readAll(t.Context(), with(s, bad)); len(got) > 0 || code(err) != core.OutputDamaged {
		t.Errorf("from a damaged peer it serves %d bytes and says %v", len(got), err)
	}
	if got, err := readAll(t.Context(), with(s, unverified{content: printed})); !bytes.Equal(got, printed) || err != nil {
		t.Errorf("from a sound peer it serves %d bytes and says %v", len(got), err)
	}
}

func TestACopyWithoutChecksumsIsReadGrowsAndGetsThem(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "3", "3.stdout")
	must(t, errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, printed[:70_000], 0o600)))
	r := with(open(t, dir, protocol.GiB))
	_, err := r.Write(t.Context(), Piece{OutputID: stdout(3), Offset: 70_000, Data: printed[70_000:]})
	must(t, err)
	if got, err := readAll(t.Context(), r); !bytes.Equal(got, printed) || err != nil {
		t.Errorf("it serves %d bytes and says %v", len(got), err)
	}
	edit(t, path, flip(1))
	if _, err := readAll(t.Context(), r); code(err) != core.OutputDamaged {
		t.Errorf("after damage it says %v", err)
	}
}

func TestAnAppendDoesNotVouchForEarlierDamage(t *testing.T) {
	s, path := filled(t)
	edit(t, path, flip(-1))
	_, err := s.Append(stdout(3), protocol.Bytes(len(printed)), []byte("more"))
	must(t, err)
	if _, err := readAll(t.Context(), with(s)); code(err) != core.OutputDamaged {
		t.Errorf("it says %v", err)
	}
}
