package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
)

// response holds back the status until the body begins, so that a handler that fails before then can still send an
// error in place of its answer.
type response struct {
	http.ResponseWriter
	status int
	begun  bool
}

func (r *response) WriteHeader(status int) {
	if status < http.StatusOK { // such as a switch of protocols, which is no part of the answer
		r.ResponseWriter.WriteHeader(status)
	} else if r.status == 0 {
		r.status = status
	}
}

func (r *response) begin() {
	if !r.begun && r.status != 0 {
		r.ResponseWriter.WriteHeader(r.status)
	}
	r.begun = true
}

func (r *response) Write(data []byte) (int, error) {
	r.begin()
	return r.ResponseWriter.Write(data)
}

// FlushError and Unwrap serve http.ResponseController.
func (r *response) FlushError() error {
	r.begin()
	return http.NewResponseController(r.ResponseWriter).Flush()
}

func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// ServeHTTP runs a request's handler. If that panics, the caller gets an error, or a broken connection if part of the
// answer has gone out.
func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	held := &response{ResponseWriter: w}
	defer func() {
		cause := recover()
		if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
			panic(cause)
		}
		if cause == nil {
			held.begin()
			return
		}
		failure := fmt.Errorf("%s %.200s: %v\n%s", r.Method, r.URL.Path, cause, debug.Stack())
		if held.begun {
			rt.errs.log.Error("an answer broke off", "error", failure)
			panic(http.ErrAbortHandler)
		}
		rt.errs.write(w, failure)
	}()
	rt.mux.ServeHTTP(held, r)
}

// encodeAnswer panics if the value does not encode, and router.ServeHTTP reports that. Given an error instead, huma
// would send a status of success with a line of plain text, and log nothing.
func encodeAnswer(w io.Writer, value any) error {
	to := &trackingWriter{Writer: w}
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	if err != nil && !to.begun {
		panic(fmt.Errorf("encode the answer: %w", err))
	}
	return err
}

// trackingWriter records whether anything has been written.
type trackingWriter struct {
	io.Writer
	begun bool
}

func (w *trackingWriter) Write(data []byte) (int, error) {
	w.begun = true
	return w.Writer.Write(data)
}
