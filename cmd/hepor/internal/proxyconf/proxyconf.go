// Package proxyconf writes a service's healthy replicas as the configuration of a reverse proxy. Of a user's text it
// lets through only a name made of harmless characters.
package proxyconf

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/internal/lazy"
	"github.com/heporcloud/hepor/protocol"
)

// Format is a proxy.
type Format string

const (
	Nginx   Format = "nginx"
	HAProxy Format = "haproxy"
)

func (f *Format) UnmarshalText(text []byte) error {
	*f = Format(strings.ToLower(strings.TrimSpace(string(text))))
	if *f != Nginx && *f != HAProxy {
		return fmt.Errorf("%q is neither nginx nor haproxy", text)
	}
	return nil
}

// Listen is where a proxy takes requests: a port, or an address and a port.
type Listen string

func (l *Listen) UnmarshalText(text []byte) error {
	word := strings.TrimPrefix(strings.TrimSpace(string(text)), ":")
	if port, err := strconv.ParseUint(word, 10, 16); err == nil && port > 0 {
		*l = Listen(fmt.Sprint("*:", port))
		return nil
	}
	address, err := netip.ParseAddrPort(word)
	if err != nil || address.Port() == 0 || address.Addr().Zone() != "" {
		return fmt.Errorf("%q is not where to listen; write a port such as 8080, or 127.0.0.1:8080", text)
	}
	*l = Listen(address.String())
	return nil
}

// Options shape a configuration.
type Options struct {
	Format Format
	// Name is that of the upstream or backend. It defaults to the service's, after "hepor-".
	Name string
	// Listen, if set, adds a server or frontend that passes everything on.
	Listen Listen
}

var odd = lazy.Regexp(`[^A-Za-z0-9_.-]+`)

// Render returns the configuration. Both proxies give a request that one replica refuses to another.
func Render(found protocol.Discovery, options Options) []byte {
	name := options.Name
	if name == "" {
		name = "hepor-" + found.Name
	}
	name = odd().ReplaceAllString(name, "-")
	text := fmt.Appendf(nil, "# The healthy replicas of service %d, written by \"hepor service proxy\".\n", found.ID)
	if options.Format == HAProxy {
		return haproxy(text, name, found.Backends, options.Listen)
	}
	return nginx(text, name, found.Backends, options.Listen)
}

const nginxServer = `
server {
    listen %s;
    location / {
        proxy_pass http://%s;
        proxy_http_version 1.1;
        proxy_connect_timeout 2s;
        proxy_set_header Host $host;
        proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    }
}
`

func nginx(text []byte, name string, backends []protocol.Backend, listen Listen) []byte {
	text = fmt.Appendf(text, "upstream %s {\n    least_conn;\n", name)
	for _, b := range backends {
		text = fmt.Appendf(text, "    server %v weight=%d;\n", b.Address, b.Weight)
	}
	if len(backends) == 0 {
		text = append(text, "    server 127.0.0.1:1 down; # nginx refuses an upstream without a server\n"...)
	}
	text = append(text, "}\n"...)
	if listen != "" {
		text = fmt.Appendf(text, nginxServer, listen, name)
	}
	return text
}

const (
	haproxyBackend = `backend %s
    mode http
    balance leastconn
    retries 3
    option redispatch 1
    timeout connect 2s
    timeout server 1m
    default-server check inter 1s rise 1 observe layer4 error-limit 1 on-error mark-down
`
	haproxyFrontend = `
frontend %[2]s-in
    mode http
    bind %[1]s
    option forwardfor
    timeout client 1m
    default_backend %[2]s
`
)

func haproxy(text []byte, name string, backends []protocol.Backend, listen Listen) []byte {
	text = fmt.Appendf(text, haproxyBackend, name)
	for _, b := range backends {
		text = fmt.Appendf(text, "    server replica-%d %v weight %d\n", b.Task, b.Address, b.Weight)
	}
	if listen != "" {
		text = fmt.Appendf(text, haproxyFrontend, listen, name)
	}
	return text
}
