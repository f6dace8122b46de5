package vm

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// maxBackingFiles ends a chain that leads back to itself.
	maxBackingFiles = 64
	// maxBackingName is the limit of the qcow2 format.
	maxBackingName = 1023
)

// baseVersion identifies a disk and its backing files. It is equal on two hosts only if they see the very same files,
// as on shared storage; size and modification time alone could match for different content. It is empty if that cannot
// be determined, and the whole disk is then copied.
func baseVersion(disk string) string {
	var version strings.Builder
	for range maxBackingFiles {
		var info unix.Stat_t
		if unix.Stat(disk, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFREG {
			return ""
		}
		fmt.Fprintln(&version, info.Ino, info.Size, info.Mtim.Nano(), info.Ctim.Nano())
		backing, known := backingFile(disk)
		switch {
		case !known:
			return ""
		case backing == "":
			return version.String()
		case filepath.IsAbs(backing):
			disk = backing
		default:
			folder, _ := filepath.Split(disk)
			disk = folder + backing // Cleaning the path would misread .. after a link.
		}
	}
	return ""
}

// backingFile returns the name that a qcow2 image gives to its backing file, if it has one. known is false if the
// image's content may also lie elsewhere.
func backingFile(disk string) (name string, known bool) {
	file, err := os.Open(disk)
	if err != nil {
		return "", false
	}
	defer file.Close()
	var header struct {
		Magic                [4]byte
		Version              uint32
		NameOffset           int64
		NameLength           uint32
		_                    [52]byte
		IncompatibleFeatures uint64
	}
	if err := binary.Read(file, binary.BigEndian, &header); err != nil || string(header.Magic[:]) != qcow2Magic {
		return "", err == nil
	}
	const externalDataFile = 1 << 2
	if header.Version >= 3 && header.IncompatibleFeatures&externalDataFile != 0 || header.NameLength > maxBackingName {
		return "", false
	}
	if header.NameOffset == 0 {
		return "", true
	}
	text := make([]byte, header.NameLength)
	_, err = file.ReadAt(text, header.NameOffset)
	return string(text), err == nil
}
