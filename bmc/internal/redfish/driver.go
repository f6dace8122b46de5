// Package redfish drives BMCs over Redfish, through gofish. It finds every resource by following links, and acts on one
// system at a time. Queueing and back-off belong to package bmc.
package redfish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/stmcginnis/gofish"

	"github.com/heporcloud/hepor/bmc/internal/driver"
)

// Driver implements driver.Driver.
type Driver struct {
	session  session
	resolved map[string]systemRef
	layouts  map[link]*layout
}

// New returns a driver, and sends nothing.
func New(config driver.Config) *Driver {
	return &Driver{
		session:  session{username: config.Username, password: config.Password, transport: newTransport(config)},
		resolved: map[string]systemRef{},
		layouts:  map[link]*layout{},
	}
}

// Close ends the session.
func (d *Driver) Close(ctx context.Context) error { return d.session.close(ctx) }

// Certificate returns the fingerprint that the BMC last presented, or nil.
func (d *Driver) Certificate() *driver.Fingerprint { return d.session.transport.certificate.Load() }

// Service returns the vendor and the Redfish version, once any call has reached the BMC.
func (d *Driver) Service() (vendor, version string) {
	return string(d.session.root.Vendor), string(d.session.root.RedfishVersion)
}

// fetch decodes a resource and returns its ETag. A property of an unexpected type is left out.
func fetch[T any](api *gofish.APIClient, uri link, into *T) (string, error) {
	response, err := api.Get(string(uri))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(into)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mistyped {
		return "", &statusError{status: response.StatusCode, message: "not JSON"}
	}
	return response.Header.Get("ETag"), nil
}

func getTagged[T any](ctx context.Context, d *Driver, uri link) (resource T, etag string, err error) {
	if uri == "" {
		return resource, "", &statusError{status: http.StatusNotFound, message: "a link is missing"}
	}
	err = d.session.do(ctx, func() (err error) {
		etag, err = fetch(d.session.api, uri, &resource)
		return err
	})
	if answered(err) {
		err = fmt.Errorf("%s: %w", uri, err)
	}
	return resource, etag, err
}

func get[T any](ctx context.Context, d *Driver, uri link) (T, error) {
	resource, _, err := getTagged[T](ctx, d, uri)
	return resource, err
}

const (
	maxMembers = 1024
	maxPages   = 64
)

// members returns the links in a collection, across its pages.
func (d *Driver) members(ctx context.Context, uri link) ([]link, error) {
	var all []link
	for next, pages := uri, 0; next != ""; pages++ {
		page, err := get[collection](ctx, d, next)
		if err != nil {
			return nil, err
		}
		all, next = append(all, page.Members...), page.Next
		if len(all) > maxMembers || pages == maxPages {
			return nil, fmt.Errorf("%s has more than %d members or %d pages", uri, maxMembers, maxPages)
		}
	}
	return all, nil
}

// write sends a POST or a PATCH.
func (d *Driver) write(ctx context.Context, request func(*gofish.APIClient) (*http.Response, error)) error {
	return d.session.do(ctx, func() error {
		response, err := request(d.session.api)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}
