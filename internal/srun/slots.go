package srun

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/internal/slurm"
)

// slots shares a job's cores and GPUs among steps that run at once, as in "srun -n1 a & srun -n1 b & wait". Each is a
// byte of one file, which a step locks. The kernel frees them however srun ends. The first byte is locked while a step
// chooses.
type slots struct{ file *os.File }

func openSlots(dir string) (slots, error) {
	file, err := os.OpenFile(filepath.Join(dir, slotsFile), os.O_RDWR, 0)
	return slots{file}, err
}

func (s slots) lock(command int, how int16, at int) error {
	for {
		err := unix.FcntlFlock(s.file.Fd(), command, &unix.Flock_t{Type: how, Start: int64(at), Len: 1})
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// free returns the places, among count bytes from first on, that no step holds.
func (s slots) free(first, count int) (places []int) {
	for place := range count {
		query := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(first + place), Len: 1}
		if unix.FcntlFlock(s.file.Fd(), unix.F_OFD_GETLK, &query) == nil && query.Type == unix.F_UNLCK {
			places = append(places, place)
		}
	}
	return places
}

// take returns the step's number and placements, or none if other steps hold what it needs. One that overlaps ignores
// them.
func (s slots) take(job *slurm.Job, d *demand, overlap, cyclic bool) (number int, placements []placement, err error) {
	if err := s.lock(unix.F_OFD_SETLKW, unix.F_WRLCK, 0); err != nil {
		return 0, nil, fmt.Errorf("lock %s: %w", s.file.Name(), err)
	}
	defer func() { err = cmp.Or(err, s.lock(unix.F_OFD_SETLK, unix.F_UNLCK, 0)) }()
	if overlap {
		placements = d.placeAlone(job, cyclic)
	} else {
		placements, err = s.share(job, d, cyclic)
		if placements == nil || err != nil {
			return 0, nil, err
		}
	}
	digits := make([]byte, 20)
	n, _ := s.file.ReadAt(digits, 0) // It is shorter than that, and empty at first.
	number, _ = strconv.Atoi(string(digits[:n]))
	_, err = s.file.WriteAt([]byte(strconv.Itoa(number+1)), 0)
	return number, placements, err
}

func (s slots) share(job *slurm.Job, d *demand, cyclic bool) (placements []placement, err error) {
	available, firsts := whole(job), make([]int, len(job.Hosts))
	cores, gpus := make([][]int, len(available)), make([][]int, len(available))
	next := 1
	for i, all := range available {
		firsts[i], cores[i], gpus[i] = next, s.free(next+all.gpus, all.cores), s.free(next, all.gpus)
		available[i], next = resources{cores: len(cores[i]), gpus: len(gpus[i])}, next+all.cores+all.gpus
	}
	counts := d.distribute(available)
	if counts == nil {
		return nil, nil
	}
	for i, count := range counts {
		gpus[i] = gpus[i][:d.gpusFor(count)]
		for _, place := range gpus[i] {
			err = cmp.Or(err, s.lock(unix.F_OFD_SETLK, unix.F_WRLCK, firsts[i]+place))
		}
		for _, place := range cores[i][:min(count*d.rankCores, len(cores[i]))] {
			err = cmp.Or(err, s.lock(unix.F_OFD_SETLK, unix.F_WRLCK, firsts[i]+job.GPUs+place))
		}
	}
	return d.placements(counts, gpus, cyclic), err
}
