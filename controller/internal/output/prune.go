package output

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// Prune removes the output of those attempts of a job that are gone. A service would otherwise pile it up for ever.
func (s *Store) Prune(job protocol.JobID, gone func(protocol.AttemptID) bool) error {
	s.folders.Lock()
	defer s.folders.Unlock()
	files, err := os.ReadDir(s.folder(job))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		number, _, _ := strings.Cut(file.Name(), ".")
		id, notAnID := strconv.ParseUint(number, 10, 64)
		if notAnID != nil || !gone(protocol.AttemptID(id)) {
			continue
		}
		info, err := file.Info()
		if err == nil {
			err = os.Remove(filepath.Join(s.folder(job), file.Name()))
		}
		if err != nil {
			return err
		}
		s.charge(job, -protocol.Bytes(info.Size()))
	}
	return err
}
