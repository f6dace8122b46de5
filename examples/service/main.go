// Service is a web server with all that Hepor asks of a replica: it listens on $HEPOR_ADDRESS and $PORT, answers a
// health check, counts its requests for Prometheus, and finishes those under way when it gets SIGTERM. web.yaml runs
// it.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

func main() {
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	var requests atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprintln(w, cmp.Or(os.Getenv("GREETING"), "hello"), "from", os.Getenv("HEPOR_HOST"))
	})
	mux.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "# TYPE http_requests_total counter\nhttp_requests_total %d\n", requests.Load())
	})
	address := net.JoinHostPort(cmp.Or(os.Getenv("HEPOR_ADDRESS"), "localhost"), cmp.Or(os.Getenv("PORT"), "8080"))
	server := &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: time.Minute}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ended := make(chan error)
	context.AfterFunc(ctx, func() { ended <- server.Shutdown(context.Background()) })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return <-ended
}
