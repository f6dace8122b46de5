package images

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/docker"
)

// Rules say who may run the images that no registry gives out without a password. A key is a path.Match pattern for a
// repository, with or without a tag, as "docker images" shows it. Its values are Unix accounts, @groups, or *.
type Rules map[string][]string

// Validate reports a malformed rule.
func (r Rules) Validate() error {
	for pattern, users := range r {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return fmt.Errorf("%q is not a name or a pattern such as registry.example.org/team/*", pattern)
		}
		if slices.Contains(users, "") || slices.Contains(users, "@") {
			return fmt.Errorf(`%s: list accounts, groups as "@NAME", or "*"`, pattern)
		}
	}
	return nil
}

// allow goes by the names that the engine has for the image, since a job can also name it by a part of its ID.
func (r Rules) allow(ctx context.Context, image docker.Image, user account.Account) (bool, error) {
	var listed []string
	for pattern, users := range r {
		if slices.ContainsFunc(slices.Concat(image.Tags, image.Digests), func(name string) bool {
			whole, _ := path.Match(pattern, name) // Validate has seen the pattern.
			untagged, _ := path.Match(pattern, repository(name))
			return whole || untagged
		}) {
			listed = append(listed, users...)
		}
	}
	if slices.Contains(listed, "*") || slices.Contains(listed, user.Name) {
		return true, nil
	}
	if !slices.ContainsFunc(listed, func(name string) bool { return strings.HasPrefix(name, "@") }) {
		return false, nil
	}
	groups, err := account.GroupNames(ctx, user.Name)
	return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(listed, "@"+group) }), err
}

// repository cuts the digest or tag from a name that has one of them.
func repository(name string) string {
	if before, _, found := strings.Cut(name, "@"); found {
		return before
	}
	return name[:max(strings.LastIndexByte(name, ':'), 0)]
}
