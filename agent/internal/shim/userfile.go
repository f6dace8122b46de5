package shim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/account"
)

// userFile is a file of the user's choosing that gets a copy of one of the task's streams, with no limit on its size.
// Until it is opened it takes nothing.
type userFile struct {
	// writer is set before the task starts.
	writer atomic.Pointer[io.PipeWriter]
	// failure receives once the file has been closed.
	failure chan error
}

func (f *userFile) open(owner account.Account, name string, keep bool) error {
	if name == os.DevNull || name == "/dev/stdout" || name == "/dev/stderr" {
		return nil
	}
	flags := syscall.O_WRONLY | syscall.O_CREAT | syscall.O_APPEND
	if !keep {
		flags |= syscall.O_TRUNC
	}
	reader, writer := io.Pipe()
	f.failure = make(chan error, 1)
	_, err := openAs(owner, name, flags, func(file *os.File) {
		_, err := io.Copy(struct{ io.Writer }{file}, reader)
		err = cmp.Or(err, file.Close())
		_ = reader.CloseWithError(err)
		f.failure <- err
	})
	if err == nil {
		f.writer.Store(writer)
	}
	return err
}

// copy passes a stream to its spool and to the file, and closes that, so that other hosts see all of it. If the file
// refuses any, as over a quota, the spool says so.
func (f *userFile) copy(spool io.Writer, stream io.Reader) {
	chunk := make([]byte, 32<<10)
	for err := error(nil); err == nil; {
		var n int
		n, err = stream.Read(chunk)
		if n > 0 {
			_, _ = spool.Write(chunk[:n])
		}
		if writer := f.writer.Load(); writer != nil {
			if _, refused := writer.Write(chunk[:n]); refused != nil || err != nil {
				f.writer.Store(nil)
				_ = writer.Close()
				if failure := <-f.failure; failure != nil {
					fmt.Fprintf(spool, "\n[hepor: %v; the file lacks what follows]\n", failure)
				}
			}
		}
	}
}

// openAs opens a file on a thread that has an account's rights and none of root's, such as to pass a quota. If use is
// set, it then gets the file on that thread.
func openAs(owner account.Account, name string, flags int, use func(*os.File)) (fd int, err error) {
	opened := make(chan struct{})
	onOwnThread(func() {
		if err = setEffectiveUser(owner); err != nil {
			err = fmt.Errorf("take the rights of %s: %w", owner.Name, err)
			close(opened)
			return
		}
		for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
			fd, err = syscall.Open(name, flags|syscall.O_CLOEXEC|syscall.O_NOCTTY, 0o666)
		}
		if err != nil || use == nil {
			err = os.NewSyscallError("open "+name, err)
			close(opened)
			return
		}
		file := os.NewFile(uintptr(fd), name)
		close(opened)
		use(file)
	})
	<-opened
	return fd, err
}

// setEffectiveUser changes the effective user of this thread alone, for good. Its real user stays, so that the account
// cannot signal the shim through it.
func setEffectiveUser(owner account.Account) error {
	if int(owner.UID) == os.Geteuid() {
		return nil
	}
	const unchanged = ^uintptr(0)
	if err := setFileCredentials(owner); err != nil {
		return err
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uintptr(owner.UID), unchanged); errno != 0 {
		return errno
	}
	return nil
}
