package docker

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"syscall"
	"time"
)

// Config is the part of the API's description of a new container that Hepor sets.
type Config struct {
	Image, User, WorkingDir string
	Entrypoint, Env         []string
	Labels                  map[string]string
	ExposedPorts            map[string]struct{}
	OpenStdin, StdinOnce    bool
	Healthcheck             struct{ Test []string }
	HostConfig              HostConfig
}

// HostConfig is how a container is confined.
type HostConfig struct {
	Init                           bool
	CapDrop, SecurityOpt, GroupAdd []string
	CPUPeriod                      int64 `json:"CpuPeriod"`
	CPUQuota                       int64 `json:"CpuQuota"`
	CPUShares                      int64 `json:"CpuShares,omitempty"`
	OOMScoreAdj                    int   `json:"OomScoreAdj,omitempty"`
	Memory, MemorySwap             int64
	Mounts                         []Mount
	Devices                        []Device
	DeviceRequests                 []DeviceRequest
	PortBindings                   map[string][]Binding
	LogConfig                      struct{ Type string }
}

// Device passes a file of /dev into a container.
type Device struct{ PathOnHost, PathInContainer, CgroupPermissions string }

// DeviceRequest has a vendor's hook pass devices into a container, with their driver's libraries.
type DeviceRequest struct {
	Driver       string
	DeviceIDs    []string
	Capabilities [][]string
}

// Mount shows a folder in a container.
type Mount struct {
	Type, Source, Target string
	ReadOnly             bool
	BindOptions          struct{ NonRecursive bool }
}

// Binding is where a container's port is offered.
type Binding struct {
	HostIP   string `json:"HostIp"`
	HostPort string
}

// Container identifies a container, whether or not it exists.
type Container struct {
	Engine Engine `json:"engine"`
	Name   string `json:"name"`
}

// Details are what the engine knows of a container.
type Details struct {
	ID    string `json:"Id"`
	State struct {
		PID       int `json:"Pid"`
		OOMKilled bool
	}
}

func (c Container) path(rest string) string { return "/containers/" + url.PathEscape(c.Name) + rest }

// Create makes the container without starting it.
func (c Container) Create(ctx context.Context, config Config) error {
	body, err := json.Marshal(config)
	if err != nil {
		return err
	}
	return c.Engine.do(ctx, http.MethodPost, "/containers/create?name="+url.QueryEscape(c.Name), body)
}

// Attach copies the container's streams from now on. The channel closes when they have ended, or ctx has.
func (c Container) Attach(ctx context.Context, stdout, stderr io.Writer) (<-chan struct{}, error) {
	frames, err := c.Engine.open(ctx, http.MethodPost, c.path("/attach?stream=1&stdout=1&stderr=1"), nil)
	if err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer frames.Close()
		// Each frame begins with its stream's number, three zeros and its length.
		var header [8]byte
		for buffer := make([]byte, 32<<10); ; {
			if _, err := io.ReadFull(frames, header[:]); err != nil {
				return
			}
			to := struct{ io.Writer }{stderr} // A bare file would bring a new buffer for each frame.
			if header[0] == 1 {
				to.Writer = stdout
			}
			frame := io.LimitReader(frames, int64(binary.BigEndian.Uint32(header[4:])))
			if _, err := io.CopyBuffer(to, frame, buffer); err != nil {
				return
			}
		}
	}()
	return ended, nil
}

// Start returns once the container runs, or has run.
func (c Container) Start(ctx context.Context) error {
	return c.Engine.do(ctx, http.MethodPost, c.path("/start"), nil)
}

// Inspect describes the container.
func (c Container) Inspect(ctx context.Context) (Details, error) {
	return call[Details](ctx, c.Engine, http.MethodGet, c.path("/json"))
}

// Signal signals the container's first process. It fails if that has ended.
func (c Container) Signal(ctx context.Context, signal syscall.Signal) error {
	return c.Engine.do(ctx, http.MethodPost, c.path("/kill?signal="+strconv.Itoa(int(signal))), nil)
}

// Wait returns the exit code of a container that has been started.
func (c Container) Wait(ctx context.Context) (int, error) {
	answer, err := call[struct{ StatusCode int }](ctx, c.Engine, http.MethodPost, c.path("/wait"))
	return answer.StatusCode, err
}

// Remove kills and deletes the container with its volumes, if it exists.
func (c Container) Remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		err := c.Engine.do(ctx, http.MethodDelete, c.path("?force=1&v=1"), nil)
		if refused(err, http.StatusNotFound) {
			return nil
		}
		if !refused(err, http.StatusConflict) {
			return err
		}
		time.Sleep(50 * time.Millisecond) // Another removal is under way.
	}
}

// Listed is a container in a list.
type Listed struct {
	ID     string `json:"Id"`
	Names  []string
	Labels map[string]string
}

// All lists the containers, with those that are just starting or have ended.
func (e Engine) All(ctx context.Context) ([]Listed, error) {
	return call[[]Listed](ctx, e, http.MethodGet, "/containers/json?all=1")
}

// Labelled lists the containers, running or not, that have a label.
func (e Engine) Labelled(ctx context.Context, label, value string) ([]Listed, error) {
	filters, err := json.Marshal(map[string][]string{"label": {label + "=" + value}})
	if err != nil {
		return nil, err
	}
	return call[[]Listed](ctx, e, http.MethodGet, "/containers/json?all=1&filters="+url.QueryEscape(string(filters)))
}
