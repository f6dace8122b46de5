package output

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// sumsSuffix names the file that holds a blockSum for each block of a copy.
	sumsSuffix = ".sums"
	blockSize  = 64 * protocol.KiB
	sumSize    = 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// blockSum is the length and checksum of a block. Only the last block of a copy is shorter than blockSize.
type blockSum struct{ Length, CRC uint32 }

func (b blockSum) extended(data []byte) blockSum {
	return blockSum{b.Length + uint32(len(data)), crc32.Update(b.CRC, castagnoli, data)}
}

func sumOf(data []byte) blockSum { return blockSum{}.extended(data) }

func encodeSums(sums []blockSum) (text []byte) {
	for _, sum := range sums {
		text = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(text, sum.Length), sum.CRC)
	}
	return text
}

// file is an open copy of a stream. The copy ends where its checksums do: data reaches the disk before them, so a
// crash leaves only surplus bytes, which the next append overwrites.
type file struct {
	path string
	// data is nil if there is no copy yet.
	data *os.File
	// onDisk is the size of data.
	onDisk protocol.Bytes
	sums   []blockSum
	// unsaved is why the first checksums of a copy could not be stored. It can be read, but not changed.
	unsaved error
}

// openFile gives checksums to a copy that has none, as release 1 stored them.
func openFile(path string) (f *file, err error) {
	f = &file{path: path}
	f.data, err = os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return nil, err
	}
	if err := f.load(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *file) load() error {
	info, err := f.data.Stat()
	if err != nil {
		return err
	}
	f.onDisk = protocol.Bytes(info.Size())
	text, err := os.ReadFile(f.path + sumsSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return f.addSums()
	}
	for ; len(text) >= sumSize; text = text[sumSize:] {
		f.sums = append(f.sums, blockSum{binary.BigEndian.Uint32(text), binary.BigEndian.Uint32(text[4:])})
	}
	return err
}

func (f *file) addSums() error {
	for start := protocol.Bytes(0); start < f.onDisk; start += blockSize {
		data, err := f.readAt(start, blockSize)
		if err != nil {
			return err
		}
		f.sums = append(f.sums, sumOf(data))
	}
	f.unsaved = renameio.WriteFile(f.path+sumsSuffix, encodeSums(f.sums), 0o600,
		renameio.WithTempDir(filepath.Dir(f.path)))
	return nil
}

func (f *file) close() error {
	if f.data == nil {
		return nil
	}
	return f.data.Close()
}

// length returns the length of a block. Where the stored length is impossible, it uses that of the data.
func (f *file) length(index int) protocol.Bytes {
	switch stored := protocol.Bytes(f.sums[index].Length); {
	case index < len(f.sums)-1:
		return blockSize
	case stored > 0 && stored <= blockSize:
		return stored
	default:
		return min(max(f.onDisk-protocol.Bytes(index)*blockSize, 1), blockSize)
	}
}

func (f *file) size() protocol.Bytes {
	last := len(f.sums) - 1
	if last < 0 {
		return 0
	}
	return protocol.Bytes(last)*blockSize + f.length(last)
}

func (f *file) readAt(start, limit protocol.Bytes) ([]byte, error) {
	data := make([]byte, limit)
	n, err := f.data.ReadAt(data, int64(start))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// block returns what the disk has of a block. One that the disk cannot read is not intact.
func (f *file) block(index int) (data []byte, intact bool) {
	data, err := f.readAt(protocol.Bytes(index)*blockSize, f.length(index))
	return data, err == nil && protocol.Bytes(len(data)) == f.length(index) && sumOf(data) == f.sums[index]
}

// read stops before a damaged block, and reports whether offset is in one.
func (f *file) read(offset, limit protocol.Bytes) (data []byte, damaged bool) {
	for end := offset + min(limit, f.size()-offset); offset < end; {
		block, intact := f.block(int(offset / blockSize))
		if !intact {
			return data, len(data) == 0
		}
		block = block[offset%blockSize:]
		block = block[:min(protocol.Bytes(len(block)), end-offset)]
		data, offset = append(data, block...), offset+protocol.Bytes(len(block))
	}
	return data, false
}

// create makes an empty copy if there is none.
func (f *file) create() (err error) {
	if f.data != nil {
		return f.unsaved
	}
	folder := filepath.Dir(f.path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(f.path+sumsSuffix, nil, 0o600); err != nil {
		return err
	}
	f.data, err = os.OpenFile(f.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(syncFolder(folder), syncFolder(filepath.Dir(folder)))
}

// append extends the last block's checksum without reading the block, so damage to it stays detectable.
func (f *file) append(data []byte) error {
	start := f.size()
	first := int(start / blockSize)
	sums := append([]blockSum(nil), f.sums[first:]...)
	for at, rest := start, data; len(rest) > 0; {
		if at%blockSize == 0 {
			sums = append(sums, blockSum{})
		}
		n := min(protocol.Bytes(len(rest)), blockSize-at%blockSize)
		last := &sums[len(sums)-1]
		last.Length = uint32(at % blockSize)
		*last, at, rest = last.extended(rest[:n]), at+n, rest[n:]
	}
	return f.write(start, data, first, sums)
}

// repair replaces a damaged block by another controller's, if that matches this copy's checksum or data, or the sender
// has verified it. It reports whether the block is now intact.
func (f *file) repair(index int, theirs []byte, verified bool) (bool, error) {
	if index >= len(f.sums) {
		return false, nil
	}
	ours, intact := f.block(index)
	if intact {
		return true, nil
	}
	length := f.length(index)
	if index == len(f.sums)-1 && verified && len(theirs) >= max(len(ours), 1) {
		length = min(length, protocol.Bytes(len(theirs))) // the stored length may be what is damaged
	}
	if protocol.Bytes(len(theirs)) < length {
		return false, nil
	}
	theirs = theirs[:length]
	if !verified && sumOf(theirs) != f.sums[index] && !bytes.Equal(theirs, ours) {
		return false, nil
	}
	err := f.write(protocol.Bytes(index)*blockSize, theirs, index, []blockSum{sumOf(theirs)})
	return err == nil, err
}

// write stores data at start, and then the checksums from the block first on. The file must not be read afterwards.
func (f *file) write(start protocol.Bytes, data []byte, first int, sums []blockSum) error {
	if err := f.create(); err != nil {
		return err
	}
	_, err := f.data.WriteAt(data, int64(start))
	err = errors.Join(err, f.data.Sync())
	if err == nil {
		err = writeSums(f.path+sumsSuffix, first, sums)
	}
	if err != nil {
		return errors.Join(err, f.data.Truncate(int64(f.onDisk)))
	}
	f.onDisk = max(f.onDisk, start+protocol.Bytes(len(data)))
	return nil
}

func writeSums(path string, first int, sums []blockSum) error {
	to, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = to.WriteAt(encodeSums(sums), int64(first)*sumSize)
	return errors.Join(err, to.Sync(), to.Close())
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
