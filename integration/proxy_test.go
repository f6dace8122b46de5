package integration

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
)

const nginxConfig = `daemon off;
pid %[1]s/pid;
events {}
http {
	access_log off;
	client_body_temp_path %[1]s/body; proxy_temp_path %[1]s/proxy;
	fastcgi_temp_path %[1]s/fastcgi; scgi_temp_path %[1]s/scgi; uwsgi_temp_path %[1]s/uwsgi;
	include %[2]s;
}
`

// startProxy runs nginx or HAProxy before a service, with "hepor service proxy" to keep it current. It returns its URL
// once a request gets through.
func (c *cluster) startProxy(program, service string) string {
	c.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(c, err)
	address, dir := listener.Addr().String(), c.TempDir()
	generated := filepath.Join(dir, "web.conf")
	write := []string{"service", "proxy", service, "--format", program, "--listen", address, "--out", generated}
	c.hepor(write...)

	arguments, signal := []string{"-W", "-db", "-q", "-f", generated}, "USR2"
	if program == "nginx" {
		main := writeFile(c, "nginx.conf", fmt.Sprintf(nginxConfig, dir, generated))
		arguments, signal = []string{"-e", "stderr", "-p", dir, "-c", main}, "HUP"
	}
	must(c, listener.Close())
	proxy := startDaemon(c.TB, exec.Command(testenv.Program(c, program), arguments...))
	url := "http://" + address + "/"
	testenv.Eventually(c, program+" passes a request on", func() bool {
		_, err := fetchPage(url)
		return err == nil
	})
	reload := fmt.Sprintf("kill -%s %d", signal, proxy.command.Process.Pid)
	startDaemon(c.TB, c.command(context.Background(), append(write, "--watch", "--reload", reload)...))
	return url
}

// oneTry uses each connection once, since Go would hide a failure on an old one by trying again.
var oneTry = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}

func fetchPage(url string) (string, error) {
	response, err := oneTry.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %d", response.StatusCode)
	}
	return strings.TrimSpace(string(page)), err
}

// visitors send requests until the test ends, which fails if one does.
type visitors struct {
	// rate is in requests a second.
	rate         atomic.Int64
	mutex        sync.Mutex
	pages        map[string]int
	sent, failed int
}

func (c *cluster) visit(url string, rate int64) *visitors {
	const together = 8
	v := &visitors{pages: map[string]int{}}
	v.rate.Store(rate)
	var visiting sync.WaitGroup
	for range together {
		visiting.Go(func() {
			for c.Context().Err() == nil {
				next := time.After(together * time.Second / time.Duration(v.rate.Load()))
				page, err := fetchPage(url)
				v.mutex.Lock()
				v.sent++
				if err == nil {
					v.pages[page]++
				} else if v.failed++; v.failed <= 3 {
					c.Errorf("request %d failed: %v", v.sent, err)
				}
				v.mutex.Unlock()
				<-next
			}
		})
	}
	c.Cleanup(func() {
		visiting.Wait()
		c.Logf("%d of %d requests failed; the pages were %v", v.failed, v.sent, v.pages)
	})
	return v
}

// awaitPage waits until a page comes once more.
func (c *cluster) awaitPage(v *visitors, page string) {
	c.Helper()
	count := func() int {
		v.mutex.Lock()
		defer v.mutex.Unlock()
		return v.pages[page]
	}
	before := count()
	testenv.Eventually(c, "a visitor gets "+page, func() bool { return count() > before })
}

// webServer builds the example server.
var webServer = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binDir, "web")
	compile := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "./examples/service")
	compile.Dir, compile.Env = testenv.Checkout(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the example server: %w\n%s", err, output)
	}
	return path, nil
})
