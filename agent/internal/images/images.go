// Package images decides whether a job may run an image. Docker keeps one store for everybody, so being in it gives no
// right to an image. The package owns a folder that lists the images which are known to be public.
package images

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/shim"
)

// Store resolves a job's image name, and checks that the job may use the image.
type Store struct {
	Engine docker.Engine
	// Dir holds an empty file for each image that a registry has given out without a password.
	Dir     string
	Private Rules
	Log     *slog.Logger
}

// Get returns an image that the account may run, and pulls it if the engine lacks it. A refusal is a platform.JobError.
func (s Store) Get(ctx context.Context, name string, user account.Account) (docker.Image, error) {
	image, err := s.Engine.Image(ctx, name)
	if errors.Is(err, docker.ErrNoImage) {
		// An image with a second digest was here before, so a successful pull does not prove that it is public.
		image, err = s.Engine.Pull(ctx, name)
		if err == nil && len(image.Digests) == 1 {
			s.recordPublic(image)
			return image, nil
		}
	}
	if err != nil || s.knownPublic(image) || s.usesDocker(user) {
		return image, err
	}
	if allowed, err := s.Private.allow(ctx, image, user); allowed || err != nil {
		return image, err
	}
	switch err := s.checkPublic(ctx, image); {
	case err == nil:
		s.recordPublic(image)
		return image, nil
	case !errors.As(err, new(platform.JobError)):
		return docker.Image{}, err
	default:
		// The registry's answer names where the image came from, which is not for the job's user.
		s.Log.Info("an image is not public", "image", name, "account", user.Name, "reason", err)
	}
	return docker.Image{}, platform.JobError{Cause: fmt.Errorf(
		"use the image %s: its registry did not give it out without a password, or it has none; "+
			"an administrator can list it for the account %s under the agent's private_images", name, user.Name)}
}

// checkPublic requires every repository that the image came from to serve it without a password. One is not enough,
// since any user can run a registry that claims to have it.
func (s Store) checkPublic(ctx context.Context, image docker.Image) error {
	if len(image.Digests) == 0 {
		return platform.JobError{Cause: errors.New("it was built or loaded on this host")}
	}
	for _, origin := range image.Digests {
		if err := s.Engine.Offered(ctx, origin); err != nil {
			return err
		}
	}
	return nil
}

func (s Store) record(image docker.Image) string {
	return filepath.Join(s.Dir, fmt.Sprintf("%x", sha256.Sum256([]byte(image.ID))))
}

func (s Store) knownPublic(image docker.Image) bool {
	_, err := os.Stat(s.record(image))
	return err == nil
}

// recordPublic lets later tasks start while the registry is down. If it fails, they ask the registry again.
func (s Store) recordPublic(image docker.Image) {
	if err := errors.Join(os.MkdirAll(s.Dir, 0o700), os.WriteFile(s.record(image), nil, 0o600)); err != nil {
		s.Log.Warn("could not record that an image is public", "error", err)
	}
}

// usesDocker reports whether the account may use the engine itself, and so has all of its images anyway.
func (s Store) usesDocker(user account.Account) bool {
	return shim.As(user, func() error {
		socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(socket)
		return unix.Connect(socket, &unix.SockaddrUnix{Name: s.Engine.SocketPath()})
	}) == nil
}
