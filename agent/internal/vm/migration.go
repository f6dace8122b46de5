package vm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/internal/peer"
	"github.com/heporcloud/hepor/protocol"
)

// Two monitors exchange these over a peer connection: an offer, an answer, a handover and another answer. Between the
// first answer and the handover, their QEMUs copy the disk and the memory over connections of their own.
type (
	offer struct {
		Hypervisor string `json:"hypervisor"`
		// DiskSize is zero for a guest without a disk. Base is as in monitor.
		DiskSize protocol.Bytes    `json:"disk_size,omitempty"`
		Base     string            `json:"base,omitempty"`
		Seed     map[string]string `json:"seed,omitempty"`
	}
	answer struct {
		Error      string `json:"error,omitempty"`
		MemoryPort uint16 `json:"memory_port,omitempty"`
		DiskPort   uint16 `json:"disk_port,omitempty"`
		// HasBase asks for the overlay alone.
		HasBase bool `json:"has_base,omitempty"`
	}
	handover struct {
		// Ran is the task's time on all hosts so far.
		Ran time.Duration `json:"ran_ns"`
	}
)

// tlsName is QEMU's name for the key of a migration.
const tlsName = "tls"

// secure has QEMU use TLS with a pre-shared key, as a "client" or "server". The key's file is in the monitor's folder.
func (q *qemu) secure(key []byte, endpoint string) error {
	_ = q.do("object-del", arguments{"id": tlsName}) // Only an earlier migration leaves one.
	if err := os.WriteFile("keys.psk", fmt.Appendf(nil, "qemu:%x\n", peer.Secret(key, "qemu")), 0o600); err != nil {
		return err
	}
	return cmp.Or(
		q.do("object-add", arguments{"qom-type": "tls-creds-psk", "id": tlsName, "endpoint": endpoint, "dir": "."}),
		q.do("migrate-set-parameters", arguments{"tls-creds": tlsName}))
}

// migration is QEMU's account of one.
type migration struct {
	Status string
	Error  string `json:"error-desc"`
	RAM    struct {
		Passes int `json:"dirty-sync-count"`
	}
	Listening []struct {
		Port uint16 `json:"port,string"`
	} `json:"socket-address"`
}

func (q *qemu) migration() (migration, error) { return query[migration](q, "query-migrate", nil, nil) }

// disk returns QEMU's name for the top of the guest's disk, and its size. Both are zero without one.
func (q *qemu) disk() (node string, size protocol.Bytes, err error) {
	drives, err := query[[]struct {
		Device   string
		Inserted struct {
			Node  string `json:"node-name"`
			Image struct {
				Size protocol.Bytes `json:"virtual-size"`
			}
		}
	}](q, "query-block", nil, nil)
	for _, drive := range drives {
		if drive.Device == diskName {
			return drive.Inserted.Node, drive.Inserted.Image.Size, nil
		}
	}
	return "", 0, err
}

// poll asks until the answer is yes or an error. It asks often, since the guest is paused for some of these waits.
func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if !backoff.Sleep(ctx, 10*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}
