package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/internal/version"
	"github.com/heporcloud/hepor/protocol"
)

const documentPath = "/v1/openapi"

// router maps requests to handlers, checks the caller's role, and builds the OpenAPI document from the routes.
type router struct {
	mux  *http.ServeMux
	api  huma.API
	errs errorWriter
}

func newRouter(log *slog.Logger) *router {
	mux, errs := http.NewServeMux(), errorWriter{log}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		errs.write(w, protocol.NotFound.Errorf("there is no route %s %.100q; %s.json lists them",
			r.Method, r.URL.Path, documentPath))
	})
	return &router{mux: mux, api: newHuma(mux), errs: errs}
}

func newHuma(mux *http.ServeMux) huma.API {
	config := huma.DefaultConfig("Hepor", version.String())
	config.OpenAPIPath = documentPath
	// The stock page would load scripts from another site, and the stock hook would add "$schema" to every answer.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.FieldsOptionalByDefault, config.RejectUnknownQueryParameters = true, true
	config.Formats = map[string]huma.Format{
		"application/json": {Marshal: encodeAnswer, Unmarshal: decodeStrictly},
	}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	// These types implement encoding.TextUnmarshaler for YAML and flags, so huma would describe them as strings. In JSON
	// they are numbers.
	for unit, inJSON := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[protocol.CPU]():      reflect.TypeFor[float64](),
		reflect.TypeFor[protocol.Duration](): reflect.TypeFor[float64](),
		reflect.TypeFor[protocol.Bytes]():    reflect.TypeFor[int64](),
	} {
		config.Components.Schemas.RegisterTypeAlias(unit, inJSON)
	}
	return humago.New(mux, config)
}

func decodeStrictly(data []byte, into any) error {
	if err := checkShape(data); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("text follows the JSON value")
	}
	return nil
}

// open is the role of a route that needs no token. Such a route must also be listed in needsToken.
const open protocol.Role = ""

// route serves a pattern such as "GET /v1/jobs" to callers with at least this role. The action, such as "listing jobs",
// names the operation in the OpenAPI document and begins the refusal "... needs the role admin". I and O are huma's
// input and output structs.
func route[I, O any](r *router, pattern string, role protocol.Role, action string, handle func(call, *I) (*O, error)) {
	method, path, _ := strings.Cut(pattern, " ")
	operation := huma.Operation{
		Method: method, Path: path, Summary: strings.ToUpper(action[:1]) + action[1:],
		OperationID: strings.NewReplacer(" ", "-", "'", "").Replace(action),
		// limits.bufferBody has bounded the body, and the types check their own values, with better messages.
		MaxBodyBytes: -1, BodyReadTimeout: -1, SkipValidateBody: true,
	}
	if role != open {
		operation.Description = "Needs the role " + string(role) + "."
		operation.Security = []map[string][]string{{"token": {}}}
	}
	// The role is checked first, so that nobody can have a body decoded that they may not send.
	operation.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		caller, _ := ctx.Context().Value(callerKey{}).(*auth.Caller)
		if err := caller.Require(role, action); err != nil {
			_, w := humago.Unwrap(ctx)
			r.errs.write(w, err)
			return
		}
		next(ctx)
	}}
	huma.Register(r.api, operation, func(ctx context.Context, input *I) (*O, error) {
		if err := protocol.ClampRanges(input); err != nil {
			return nil, r.errs.refusal(err)
		}
		caller, _ := ctx.Value(callerKey{}).(*auth.Caller)
		output, err := handle(call{Context: ctx, Caller: caller}, input)
		if err != nil {
			return nil, r.errs.refusal(err)
		}
		return output, nil
	})
}
