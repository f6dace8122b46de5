package segment

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestAStreamPassesWholeThroughTwoFilesWhileBothSidesRestart(t *testing.T) {
	stream := Stream(filepath.Join(t.TempDir(), "stdout"))
	source := rand.NewChaCha8([32]byte{1})
	random, want := rand.New(source), make([]byte, 5*Size)
	_, _ = source.Read(want)
	var got []byte
	for waits := 0; len(got) < len(want); {
		w, err := stream.Append()
		for range 60 {
			if err != nil {
				t.Fatal(err)
			}
			if w.Full() {
				waits++
				break
			}
			rest := want[w.Offset():]
			_, err = w.Write(rest[:min(len(rest), random.IntN(100_000))])
		}
		_ = w.Close()
		if starts, _ := stream.starts(); len(starts) > 2 || stream.First() > protocol.Bytes(len(got)) {
			t.Fatalf("with %d bytes read, the files start at %v", len(got), starts)
		}
		data, err := stream.Read(protocol.Bytes(len(got)))
		got = append(got, data...)
		if err != nil || len(got) == len(want) && waits == 0 {
			t.Fatalf("%v, after %d waits", err, waits)
		}
	}
	if _, err := stream.Read(0); !bytes.Equal(got, want) || err == nil {
		t.Errorf("the stream is changed, or its released start reads with %v", err)
	}
}
