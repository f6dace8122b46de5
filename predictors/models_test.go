package predictors

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heporcloud/hepor/predictors/runtime"
	"github.com/heporcloud/hepor/protocol"
)

// trained returns models that have seen runs of 16 kinds of job for each of so many users, on 32 models of host.
func trained(users, runs int) Models {
	models, random := NewModels(), rand.New(rand.NewPCG(1, 2))
	for i := range runs {
		at, took := time.Duration(i)*time.Second, time.Duration(1+random.Int64N(int64(time.Hour)))
		peak := protocol.Bytes(1 + random.Int64N(int64(protocol.GiB)))
		models.Train(&Observation{
			Job: runtime.Job{
				User: fmt.Sprint("user", random.IntN(users)), Name: fmt.Sprint("job", random.IntN(16)), Tasks: 1,
				Millicores: 1000, Submitted: at,
			},
			Run:    &Run{Work: took, Ended: at + took, Place: fmt.Sprint(random.IntN(32)), Runtime: took},
			Usage:  &Usage{Runtime: took, CPUTime: took / 2, PeakMemory: peak},
			Memory: &Memory{Tasks: 1, Requested: protocol.GiB, Peak: peak, Work: took},
			Scale:  &Scale{Cores: protocol.Core, Work: took},
		})
	}
	return models
}

func encode(tb testing.TB, models Models) []byte {
	tb.Helper()
	checkpoint, err := models.Encode()
	if err != nil {
		tb.Fatal(err)
	}
	return checkpoint
}

func TestACheckpointIsReadWholeOrNotAtAll(t *testing.T) {
	checkpoint, empty := encode(t, trained(3, 200)), encode(t, NewModels())
	if models, err := Decode(checkpoint); err != nil || !bytes.Equal(encode(t, models), checkpoint) {
		t.Errorf("the models changed in a checkpoint: %v", err)
	}
	flipped := bytes.Clone(checkpoint)
	flipped[len(flipped)/2] ^= 1
	for name, damaged := range map[string][]byte{"empty": nil, "cut": checkpoint[:len(checkpoint)-1], "changed": flipped} {
		if models, err := Decode(damaged); err == nil || !bytes.Equal(encode(t, models), empty) {
			t.Errorf("a checkpoint that is %s gave models, or no error: %v", name, err)
		}
	}
}

// BenchmarkCheckpoint measures the pause of a leader, and the size of its log entry. 1,024 users fill the models.
func BenchmarkCheckpoint(b *testing.B) {
	for _, users := range []int{32, 1024} {
		b.Run(fmt.Sprint(users, "users"), func(b *testing.B) {
			models := trained(users, 160*users)
			for b.Loop() {
				b.ReportMetric(float64(len(encode(b, models))), "bytes")
			}
		})
	}
}
