package output

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/heporcloud/hepor/protocol"
)

// Output leaves a tenth of the disk, or maxReserve if that is less, to the log and history.
const maxReserve = 256 * protocol.MiB

// Shortage returns an error if the disk is too full for more output. The error has no code, so agents keep their output
// and try again.
func (s *Store) Shortage() error {
	var disk syscall.Statfs_t
	measured := syscall.Statfs(s.dir, &disk) == nil
	block := protocol.Bytes(disk.Bsize)
	free, reserve := protocol.Bytes(disk.Bavail)*block, min(protocol.Bytes(disk.Blocks)*block/10, maxReserve)
	if measured && free < reserve {
		return fmt.Errorf("the disk of %s is nearly full, with %v left", s.dir, free)
	}
	return nil
}

func (s *Store) free() protocol.Bytes {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limit - s.total
}

// makeRoom evicts the oldest ended jobs, as far as there are any. It frees a twentieth more than it must, so that it
// runs seldom.
func (s *Store) makeRoom(need protocol.Bytes) error {
	if s.free() >= need {
		return nil
	}
	s.mu.Lock()
	jobs := slices.Sorted(maps.Keys(s.used))
	s.mu.Unlock()
	for _, job := range jobs {
		if s.free() >= need+s.limit/20 {
			break
		}
		if !s.live(job) {
			if err := s.remove(job, true); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) remove(job protocol.JobID, mark bool) error {
	s.folders.Lock()
	defer s.folders.Unlock()
	s.mu.Lock()
	s.total -= s.used[job]
	delete(s.used, job)
	delete(s.evicted, job)
	if mark {
		s.evicted[job] = true
	}
	s.mu.Unlock()
	folder := s.folder(job)
	if err := os.RemoveAll(folder); err != nil || !mark {
		return err
	}
	return errors.Join(os.Mkdir(folder, 0o700), os.WriteFile(filepath.Join(folder, evictedMark), nil, 0o600))
}

// Expire removes all trace of the jobs that are gone, and applies a limit that has been lowered.
func (s *Store) Expire(gone func(protocol.JobID) bool) error {
	s.mu.Lock()
	jobs := slices.AppendSeq(slices.Collect(maps.Keys(s.used)), maps.Keys(s.evicted))
	s.mu.Unlock()
	for _, job := range jobs {
		if gone(job) {
			if err := s.remove(job, false); err != nil {
				return fmt.Errorf("remove the output of job %d: %w", job, err)
			}
		}
	}
	_ = s.makeRoom(0) // the next Append tries again, and reports a failure
	return nil
}

// Prune removes the output of those attempts of a job that are gone. A service would otherwise pile it up for ever.
func (s *Store) Prune(job protocol.JobID, gone func(protocol.AttemptID) bool) error {
	s.folders.Lock()
	defer s.folders.Unlock()
	files, err := os.ReadDir(s.folder(job))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		id, isCopy := parseName(job, file.Name())
		if id.Attempt == 0 || !gone(id.Attempt) {
			continue
		}
		info, err := file.Info()
		if err == nil {
			err = os.Remove(filepath.Join(s.folder(job), file.Name()))
		}
		if err != nil {
			return err
		}
		if isCopy {
			s.addUsage(job, -protocol.Bytes(info.Size()))
		}
	}
	return err
}
