package docker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/platform"
)

// pullIdleTimeout is how long a pull may report no progress.
const pullIdleTimeout = 5 * time.Minute

var errSilentRegistry = &Refusal{Message: "the registry was silent for " + pullIdleTimeout.String()}

// ErrNoImage means that the engine does not hold an image.
var ErrNoImage = errors.New("no such image")

// Image is one that the engine holds.
type Image struct {
	ID string `json:"Id"`
	// Tags are its names as repository:tag. Digests, as repository@digest, name the registries that it came from.
	Tags    []string `json:"RepoTags"`
	Digests []string `json:"RepoDigests"`
	Config  struct {
		Entrypoint, Cmd, Env []string
		WorkingDir           string
	}
}

// Command returns what a container runs. A job's own command replaces the entrypoint too, so that it means the same as
// for a process.
func (i Image) Command(own []string) []string {
	if len(own) > 0 {
		return own
	}
	return slices.Concat(i.Config.Entrypoint, i.Config.Cmd)
}

// Image finds an image that the engine holds, whoever put it there.
func (e Engine) Image(ctx context.Context, name string) (Image, error) {
	image, err := e.inspect(ctx, name)
	if refused(err, http.StatusNotFound) {
		return image, ErrNoImage
	}
	return image, classify(name, err)
}

// Pull fetches an image without any password. A failure is a platform.JobError unless the host is plainly at fault,
// since a mistyped registry must not make every host look broken.
func (e Engine) Pull(ctx context.Context, name string) (Image, error) {
	// The engine answers a pull by digest from its own cache, whichever repository is named and whoever filled the cache.
	if strings.Contains(name, "@") {
		if err := e.Offered(ctx, name); err != nil {
			return Image{}, err
		}
	}
	if err := e.pull(ctx, name); err != nil {
		return Image{}, classify(name, err)
	}
	image, err := e.inspect(ctx, name)
	return image, classify(name, err)
}

// Offered returns nil if an image's registry gives out its manifest without a password. It fails as Pull does.
func (e Engine) Offered(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, pullIdleTimeout, errSilentRegistry)
	defer cancel()
	return classify(name, e.do(ctx, http.MethodGet, "/distribution/"+url.PathEscape(name)+"/json", nil))
}

func (e Engine) inspect(ctx context.Context, name string) (Image, error) {
	return call[Image](ctx, e, http.MethodGet, "/images/"+url.PathEscape(name)+"/json")
}

// classify turns the engine's refusal of an image into a platform.JobError, unless the host's disk is full.
func classify(name string, err error) error {
	refusal, answered := errors.AsType[*Refusal](err)
	switch {
	case !answered:
		return err
	case strings.Contains(refusal.Message, "no space left"):
		return errors.New("pull the image: Docker's disk is full")
	}
	return platform.JobError{Cause: fmt.Errorf("pull the image %s: %w", name, err)}
}

func (e Engine) pull(ctx context.Context, name string) error {
	if !strings.ContainsAny(path.Base(name), ":@") {
		name += ":latest" // Without a tag the engine pulls them all.
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(pullIdleTimeout, func() { cancel(errSilentRegistry) })
	defer silence.Stop()
	progress, err := e.open(ctx, http.MethodPost, "/images/create?fromImage="+url.QueryEscape(name), nil)
	if err != nil {
		return err
	}
	defer progress.Close()
	for decoder := json.NewDecoder(progress); ; silence.Reset(pullIdleTimeout) {
		var step struct{ Error string }
		switch err := decoder.Decode(&step); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("pull the image: %w", err)
		case step.Error != "":
			return &Refusal{Message: step.Error}
		}
	}
}

// Export writes an image's root file system as a tar archive.
func (e Engine) Export(ctx context.Context, image string, to io.Writer) (err error) {
	// Only a container can be exported. This one is never started.
	c := Container{e, "hepor-export-" + strings.ToLower(rand.Text())}
	defer func() { err = errors.Join(err, c.Remove(context.WithoutCancel(ctx))) }()
	if err := c.Create(context.WithoutCancel(ctx), Config{Image: image, Entrypoint: []string{"none"}}); err != nil {
		return err
	}
	archive, err := e.open(ctx, http.MethodGet, c.path("/export"), nil)
	if err != nil {
		return err
	}
	defer archive.Close()
	_, err = io.Copy(to, archive)
	return err
}
