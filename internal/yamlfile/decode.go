package yamlfile

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decoder walks the nodes itself because the library's errors for a unit name neither line nor key.
type decoder struct {
	values, textBytes, depth int
	// merges counts the mappings that have been merged into the value in hand.
	merges int
}

var errExpansion = errors.New("the file nests too deeply, or its aliases expand too far")

// count adds a node to the totals, and fails if that passes a limit. Call it before any work on the node.
func (d *decoder) count(node *yaml.Node) error {
	d.values, d.textBytes = d.values+1, d.textBytes+len(node.Value)
	if d.values > maxValues || d.textBytes > maxTextBytes || d.depth > maxDepth || d.merges > maxMerges {
		return errExpansion
	}
	return nil
}

// value decodes a node into a new target, whose count of merges starts at zero.
func (d *decoder) value(node *yaml.Node, target reflect.Value, path string) error {
	defer func(outer int) { d.merges = outer }(d.merges)
	d.merges = 0
	return d.overlay(node, target, path)
}

// overlay decodes a node into a target that other nodes may be merged into.
func (d *decoder) overlay(node *yaml.Node, target reflect.Value, path string) error {
	d.depth++
	defer func() { d.depth-- }()
	err := d.count(node)
	switch {
	case err != nil:
	case node.Kind == yaml.AliasNode:
		err = d.overlay(node.Alias, target, path)
	case !isNull(node):
		err = d.fill(node, allocated(target), path)
	}
	if _, located := errors.AsType[*Error](err); err == nil || located {
		return err
	}
	return &Error{Line: node.Line, Key: path, Err: err}
}

func allocated(target reflect.Value) reflect.Value {
	for target.Kind() == reflect.Pointer {
		if target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		target = target.Elem()
	}
	return target
}

func (d *decoder) fill(node *yaml.Node, target reflect.Value, path string) error {
	if custom, ok := target.Addr().Interface().(yaml.Unmarshaler); ok {
		return custom.UnmarshalYAML(node)
	}
	text, isText := target.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := target.Kind(); {
	case isText && node.Kind == yaml.ScalarNode:
		return text.UnmarshalText([]byte(node.Value))
	case kind == reflect.Slice:
		return d.list(node, target, path)
	case !isText && (kind == reflect.Struct || kind == reflect.Map), hasLongForm(target.Type()):
		return d.mapping(node, target, path)
	case node.Kind != yaml.ScalarNode:
		return fmt.Errorf("expected one value, found %s", describe(node))
	default:
		return scalar(node, target)
	}
}

// hasLongForm reports whether a type that parses itself from text may also be written as a mapping. Such a type has a
// yaml tag on its first field.
func hasLongForm(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).Tag.Get("yaml") != ""
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.SequenceNode:
		return "a list"
	case yaml.MappingNode:
		return `keys; put text that contains ": " in quotes`
	default:
		return fmt.Sprintf("%.60q", node.Value)
	}
}

func (d *decoder) list(node *yaml.Node, target reflect.Value, path string) error {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		place := path
		if node.Kind == yaml.SequenceNode {
			place = fmt.Sprintf("%s[%d]", path, i+1)
		}
		if err := d.element(item, target.Index(i), place); err != nil {
			return err
		}
	}
	return nil
}

// element decodes an item of a list or map. Where a string is expected, as in a command's arguments, null and ~ are
// kept as text.
func (d *decoder) element(node *yaml.Node, target reflect.Value, path string) error {
	if isNull(node) && target.Type() == reflect.TypeFor[string]() {
		target.SetString(node.Value)
		return d.count(node)
	}
	return d.value(node, target, path)
}

func (d *decoder) mapping(node *yaml.Node, target reflect.Value, path string) error {
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf(`expected "key: value" lines, found %s`, describe(node))
	}
	if err := d.merge(node, target, path); err != nil {
		return err
	}
	lines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if isMerge(key) {
			continue
		}
		name, err := d.entry(key, value, target, path)
		if first, repeated := lines[name]; err == nil && repeated {
			err = fmt.Errorf("%q is set again; it was set on line %d", name, first)
		}
		if _, located := errors.AsType[*Error](err); located {
			return err
		} else if err != nil {
			return &Error{Line: key.Line, Key: path, Err: err}
		}
		lines[name] = key.Line
	}
	return nil
}

func isMerge(key *yaml.Node) bool { return key.ShortTag() == "!!merge" }

// merge applies a mapping's << entries, the earliest last so that it wins.
func (d *decoder) merge(node *yaml.Node, target reflect.Value, path string) error {
	for i := 0; i < len(node.Content); i += 2 {
		if !isMerge(node.Content[i]) {
			continue
		}
		sources := node.Content[i+1 : i+2]
		if sources[0].Kind == yaml.SequenceNode {
			sources = sources[0].Content
		}
		for j := len(sources) - 1; j >= 0; j-- {
			d.merges++
			if err := d.overlay(sources[j], target, path); err != nil {
				return err
			}
		}
	}
	return nil
}

// entry decodes one key's value into a struct or map, and returns the key's proper name.
func (d *decoder) entry(key, value *yaml.Node, target reflect.Value, path string) (string, error) {
	if key.Kind != yaml.ScalarNode {
		return "", errors.New("a key must be a plain word")
	}
	below := func(name string) string { return strings.TrimPrefix(fmt.Sprintf("%s.%.64s", path, name), ".") }
	if target.Kind() == reflect.Struct {
		d.textBytes += len(key.Value)
		found, err := fieldsOf(target.Type()).find(key.Value)
		if err != nil {
			return "", err
		}
		return found.key, d.value(value, target.FieldByIndex(found.index), below(found.key))
	}
	if target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	name, element := reflect.New(target.Type().Key()).Elem(), reflect.New(target.Type().Elem()).Elem()
	if err := d.element(key, name, path); err != nil {
		return "", err
	}
	if err := d.element(value, element, below(key.Value)); err != nil {
		return "", err
	}
	target.SetMapIndex(name, element)
	return key.Value, nil
}

func scalar(node *yaml.Node, target reflect.Value) error {
	text := strings.TrimSpace(node.Value)
	switch {
	case target.Kind() == reflect.String:
		target.SetString(node.Value)
	case target.Kind() == reflect.Bool:
		return boolean(text, target)
	case target.CanFloat():
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return fmt.Errorf("%s is not a plain number, such as 12 or 0.5", describe(node))
		}
		target.SetFloat(number)
	case target.Type().PkgPath() != "time" && target.CanInt():
		number, err := strconv.ParseInt(text, 10, target.Type().Bits())
		if err != nil {
			return fmt.Errorf("%s is not a whole number, or is too large", describe(node))
		}
		target.SetInt(number)
	case node.Decode(target.Addr().Interface()) != nil:
		return fmt.Errorf("%s is not a valid %s", describe(node), strings.ToLower(target.Type().Name()))
	}
	return nil
}

func boolean(text string, target reflect.Value) error {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "y", "1":
		target.SetBool(true)
	case "false", "no", "off", "n", "0":
		target.SetBool(false)
	default:
		return fmt.Errorf("%.60q is neither true nor false", text)
	}
	return nil
}
