package controller

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Dashboard says how browsers reach a controller.
type Dashboard struct {
	// URL is where sign-in links lead, such as https://hepor.example.org:7420. By default they lead to the address in
	// the user's client file.
	URL string `yaml:"url,omitempty"`
	// Certificate and Key are PEM files of a certificate that browsers trust. Agents and clients never see it. A renewed
	// one is taken up within a minute.
	Certificate string `yaml:"certificate,omitempty"`
	Key         string `yaml:"key,omitempty"`
}

func (d *Dashboard) validate() error {
	if parsed, err := url.Parse(d.URL); d.URL != "" && (err != nil || parsed.Scheme != "https" || parsed.Host == "" ||
		parsed.Path != "" && parsed.Path != "/" || parsed.User != nil || parsed.RawQuery+parsed.Fragment != "") {
		return errors.New("dashboard: url: must be https:// and a host, with a port if need be and without a path")
	}
	if (d.Certificate == "") != (d.Key == "") {
		return errors.New("dashboard: give both certificate and key, or neither")
	}
	return nil
}

const certificateReread = time.Minute

// forBrowsers returns clients, with the site's certificate for whoever does not ask for the cluster's own.
func forBrowsers(clients *tls.Config, files Dashboard, log *slog.Logger) (*tls.Config, error) {
	if files.Certificate == "" {
		return clients, nil
	}
	site, err := tls.LoadX509KeyPair(files.Certificate, files.Key)
	if err != nil {
		return nil, fmt.Errorf("read the dashboard's certificate and key: %w", err)
	}
	var mutex sync.Mutex
	current, read, own := &site, time.Now(), clients.GetCertificate
	clients.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName == protocol.ServerName {
			return own(hello)
		}
		mutex.Lock()
		defer mutex.Unlock()
		if time.Since(read) > certificateReread {
			read = time.Now()
			if renewed, err := tls.LoadX509KeyPair(files.Certificate, files.Key); err == nil {
				current = &renewed
			} else {
				log.Warn("the dashboard keeps its old certificate", "error", err)
			}
		}
		return current, nil
	}
	return clients, nil
}
