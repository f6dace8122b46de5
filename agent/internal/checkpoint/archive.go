package checkpoint

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/heporcloud/hepor/protocol"
)

const maxEntries = 100_000

// budget tracks a checkpoint's size and number of files against their limits. The sender and the receiver each keep
// one.
type budget struct {
	limit, used protocol.Bytes
	entries     int
}

func (b *budget) take(header *tar.Header) error {
	b.entries++
	if b.entries > maxEntries {
		return fmt.Errorf("the checkpoint has more than %d files", maxEntries)
	}
	if protocol.Bytes(header.Size) > b.limit-b.used {
		return fmt.Errorf("the checkpoint is over the limit of %v, the agent's checkpoint_limit", b.limit)
	}
	b.used += protocol.Bytes(header.Size)
	return nil
}

// pack writes a folder's files, folders and links as a tar archive. It follows no link, and leaves out all else.
func pack(folder *os.Root, to io.Writer, limit protocol.Bytes) error {
	archive, room := tar.NewWriter(to), budget{limit: limit}
	err := fs.WalkDir(folder.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		header, err := describe(folder, name)
		if err == nil {
			err = room.take(header)
		}
		if err == nil {
			err = archive.WriteHeader(header)
		}
		if err != nil || header.Typeflag != tar.TypeReg {
			return err
		}
		// Another process of the account may have put a pipe in the file's place.
		file, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.CopyN(archive, file, header.Size)
		return err
	})
	if err != nil {
		return err // The archive is left without its end, so that the other host cannot take it for whole.
	}
	return archive.Close()
}

func describe(folder *os.Root, name string) (*tar.Header, error) {
	info, err := folder.Lstat(name)
	if err != nil {
		return nil, err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = folder.Readlink(name)
	default:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	}
	return header, err
}

// unpack fills an empty folder. Since that is an os.Root, neither a name nor a link can lead out of it.
func unpack(folder *os.Root, from io.Reader, limit protocol.Bytes) error {
	archive, room := tar.NewReader(from), budget{limit: limit}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = room.take(header)
		}
		if err == nil {
			err = create(folder, header, archive)
		}
		if err != nil {
			return err
		}
	}
}

func create(folder *os.Root, header *tar.Header, content io.Reader) error {
	mode := header.FileInfo().Mode().Perm()
	switch header.Typeflag {
	case tar.TypeDir:
		if err := folder.Mkdir(header.Name, 0o700); err != nil {
			return err
		}
		return folder.Chmod(header.Name, mode|0o700)
	case tar.TypeSymlink:
		return folder.Symlink(header.Linkname, header.Name)
	case tar.TypeReg:
		file, err := folder.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Chmod(mode), file.Close(), folder.Chtimes(header.Name, header.ModTime, header.ModTime))
	}
	return errors.New("the checkpoint holds something that is no file, folder or link")
}
