// Package yamlfile decodes the YAML files that people write: jobs, fleets and configuration.
//
// It is strict about meaning and lenient about spelling. An unknown or repeated key, a wrong unit and a second document
// are errors that name the line. A key's letter case, - for _, a byte order mark, CRLF and a lone value where a list is
// expected make no difference. It is pure: callers open the files.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a file. The count of values, and the bytes of their text, include each use of an alias.
const (
	MaxBytes     = 4 << 20
	maxValues    = 500_000
	maxTextBytes = 2 * MaxBytes
	maxDepth     = 32
	// maxMerges bounds the mappings that are merged into one, each of which may set the same keys again.
	maxMerges = 32
)

// Error is a fault at one place in a file.
type Error struct {
	Line int
	// Key is the path to the value, such as "hosts[2].boot.time". It is empty at the top of the file.
	Key string
	Err error
}

func (e *Error) Error() string {
	if e.Key == "" {
		return fmt.Sprintf("line %d: %v", e.Line, e.Err)
	}
	return fmt.Sprintf("line %d: %s: %v", e.Line, e.Key, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Read decodes all of source, as Decode does. It stops reading at the size limit.
func Read[T any](source io.Reader, into *T) error {
	data, err := io.ReadAll(io.LimitReader(source, MaxBytes+1))
	if err != nil {
		return err
	}
	return Decode(data, into)
}

// Decode fills a struct by its yaml tags. What the file leaves out or leaves empty keeps its value, so defaults can be
// set beforehand. The error does not name the file.
func Decode[T any](data []byte, into *T) error {
	root, err := parse(data)
	if err != nil || root == nil {
		return err
	}
	return new(decoder).value(root, reflect.ValueOf(into).Elem(), "")
}

// Set assigns one value, written as in a file, to a key such as "boot.time". An empty value clears the key.
func Set[T any](into *T, key, value string) error {
	target := reflect.ValueOf(into).Elem()
	for part := range strings.SplitSeq(key, ".") {
		target = allocated(target)
		if target.Kind() != reflect.Struct {
			return fmt.Errorf("unknown key %q", key)
		}
		found, err := fieldsOf(target.Type()).find(part)
		if err != nil {
			return err
		}
		target = target.FieldByIndex(found.index)
	}
	target.SetZero()
	root, err := parse([]byte(value))
	if err == nil && root != nil {
		err = new(decoder).value(root, target, "")
	}
	if located, ok := errors.AsType[*Error](err); ok {
		err = located.Err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// parse returns the one document in data, or nil if there is none.
func parse(data []byte) (*yaml.Node, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", MaxBytes>>20)
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := documents.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err, data)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, &Error{Line: document.Line, Err: errors.New("a second document begins; give each its own file")}
		default:
			root = document.Content[0]
		}
	}
}

func syntaxError(err error, data []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	for _, hint := range [][2]string{
		{"\n\t", "YAML is indented with spaces, not tabs"},
		{"\u00a0", "the file has no-break spaces, as text from a web page may; replace them with plain ones"},
		{"```", "remove the lines with ```"},
	} {
		if bytes.Contains(data, []byte(hint[0])) {
			return fmt.Errorf("%s (%s)", message, hint[1])
		}
	}
	return fmt.Errorf("%s (this is not valid YAML)", message)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
