package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/internal/version"
	"github.com/heporcloud/hepor/protocol"
)

const documentPath = "/v1/openapi"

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
	// These read text in YAML and flags, for which huma would take them to be strings in JSON too.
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

// call is a request's context, with who made it. On an open route that is nobody.
type call struct {
	context.Context
	*auth.Caller
}

// open is the role of a route that needsToken leaves out.
const open protocol.Role = ""

// body is a request or an answer with nothing but a body.
type body[T any] struct{ Body T }

func answer[T any](value T, err error) (*body[T], error) { return &body[T]{Body: value}, err }

// route serves a pattern such as "GET /v1/jobs" to callers with at least this role. The action completes "... needs
// the role admin", and names the operation.
func route[I, O any](s *Server, pattern string, role protocol.Role, action string, handle func(call, *I) (*O, error)) {
	method, path, _ := strings.Cut(pattern, " ")
	operation := huma.Operation{
		Method: method, Path: path, Summary: strings.ToUpper(action[:1]) + action[1:],
		OperationID: strings.NewReplacer(" ", "-", "'", "").Replace(action),
		// Server.buffer has bounded the body, and the types check their own values, with better messages.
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
			s.refuse(w, err)
			return
		}
		next(ctx)
	}}
	huma.Register(s.api, operation, func(ctx context.Context, input *I) (*O, error) {
		if err := protocol.ClampRanges(input); err != nil {
			return nil, s.refusal(err)
		}
		caller, _ := ctx.Value(callerKey{}).(*auth.Caller)
		output, err := handle(call{Context: ctx, Caller: caller}, input)
		if err != nil {
			return nil, s.refusal(err)
		}
		return output, nil
	})
}

// LongPoll is the parameter of a request that waits for a change. Huma reads only exported embedded types.
type LongPoll struct {
	Seconds float64 `query:"wait_s" minimum:"0" maximum:"30" doc:"How long to wait for a change before answering."`
}

func (p LongPoll) patience() time.Duration { return time.Duration(p.Seconds * float64(time.Second)) }
