package srun

import (
	"cmp"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// openTerminal returns the two sides of a new pseudo-terminal.
func openTerminal(size window) (master, device *os.File, err error) {
	master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	var number uint32
	err = control(master, func(fd int) (err error) {
		number, err = unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		return cmp.Or(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	})
	if err = cmp.Or(err, resize(master, size)); err == nil {
		device, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	return master, device, err
}

func resize(terminal *os.File, size window) error {
	return control(terminal, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
}

// sizeOf returns the usual size for what is no terminal, or one without a size.
func sizeOf(terminal *os.File) window {
	size := new(unix.Winsize)
	if err := control(terminal, func(fd int) (err error) {
		size, err = unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ)
		return err
	}); err != nil || size.Row == 0 {
		return window{Rows: 24, Columns: 80}
	}
	return window{Rows: size.Row, Columns: size.Col}
}

// control runs use on a file's descriptor. Unlike File.Fd, it leaves the file's deadlines working.
func control(file *os.File, use func(fd int) error) error {
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	failure := conn.Control(func(fd uintptr) { err = use(int(fd)) })
	return cmp.Or(failure, err)
}
