package guestinit

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// QEMU's user-mode network has these addresses on every host.
var (
	ownAddress = [4]byte{10, 0, 2, 15}
	gateway    = [4]byte{10, 0, 2, 2}
	netmask    = [4]byte{255, 255, 255, 0}
)

const nameServer = "10.0.2.3"

// route is the kernel's struct rtentry on 64-bit machines.
type route struct {
	_                          uint64
	destination, gateway, mask unix.RawSockaddrInet4
	flags                      uint16
	_                          [62]byte
}

// joinNetwork sets up the guest's interfaces, which the container shares.
func joinNetwork() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	set := func(card string, what uint, fill func(*unix.Ifreq)) {
		request, _ := unix.NewIfreq(card) // The names are short enough.
		fill(request)
		err = errors.Join(err, unix.IoctlIfreq(socket, what, request))
	}
	up := func(request *unix.Ifreq) { request.SetUint16(unix.IFF_UP | unix.IFF_RUNNING) }
	set("lo", unix.SIOCSIFFLAGS, up)
	set("eth0", unix.SIOCSIFADDR, func(request *unix.Ifreq) { _ = request.SetInet4Addr(ownAddress[:]) })
	set("eth0", unix.SIOCSIFNETMASK, func(request *unix.Ifreq) { _ = request.SetInet4Addr(netmask[:]) })
	set("eth0", unix.SIOCSIFFLAGS, up)
	everywhere := unix.RawSockaddrInet4{Family: unix.AF_INET}
	way := route{
		destination: everywhere, mask: everywhere, gateway: unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: gateway},
		flags: unix.RTF_UP | unix.RTF_GATEWAY,
	}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCADDRT, uintptr(unsafe.Pointer(&way)))
	if errno != 0 {
		err = errors.Join(err, errno)
	}
	// As under Docker, any account may listen on any port.
	err = errors.Join(err, os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0))
	if err != nil {
		return fmt.Errorf("set up the network: %w", err)
	}
	return nil
}
