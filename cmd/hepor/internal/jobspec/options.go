package jobspec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/when"
	"github.com/heporcloud/hepor/protocol"
)

// Options adds the flags that the tags of protocol.Queueing declare: those of these keys, or all if none is named.
func (j Flags) Options(keys ...string) {
	for field := range reflect.TypeFor[protocol.Queueing]().Fields() {
		key, unit, help := optionKey(field), field.Tag.Get("flag"), field.Tag.Get("help")
		if len(keys) > 0 && !slices.Contains(keys, key) {
			continue
		}
		if unit == "time" {
			help += ", such as " + when.Examples
		}
		switch name := strings.ReplaceAll(key, "_", "-"); field.Type {
		case reflect.TypeFor[protocol.Dependencies]():
			j.add(name, unit, help, setAfter)
		case reflect.TypeFor[protocol.Constraint]():
			j.add(name, unit, help, setConstraint)
		default:
			j.Key(name, unit, help)
		}
	}
}

// optionKey returns a field's key in the job file. A field that the file writes in another form, and so hides from
// YAML, has its JSON name as its key.
func optionKey(field reflect.StructField) string {
	key := field.Tag.Get("yaml")
	if key == "-" {
		key, _, _ = strings.Cut(field.Tag.Get("json"), ",")
	}
	return key
}

// setAfter refuses an empty text. A failed submit leaves one in a shell's variable, and the job would start at once.
func setAfter(file *protocol.JobFile, text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("give a job's ID; if it comes from an earlier submit, that has failed")
	}
	return file.After.UnmarshalText([]byte(text))
}

// setConstraint does not read the text as YAML, in which ! and & have other meanings.
func setConstraint(file *protocol.JobFile, text string) error {
	file.Constraint = protocol.Constraint(text)
	return nil
}

// showOptions writes a row for each field of the job's protocol.Queueing that is not zero.
func showOptions(out *console.Table, spec *protocol.JobSpec) {
	var rows [][2]string
	for field, value := range reflect.ValueOf(spec.Queueing).Fields() {
		if !value.IsZero() {
			rows = append(rows, [2]string{optionKey(field) + ":", formatOption(value)})
		}
	}
	out.RowsIfSet(rows)
}

func formatOption(field reflect.Value) string {
	switch value := reflect.Indirect(field).Interface().(type) {
	case time.Time:
		return console.Time(value)
	case []string:
		return strings.Join(value, ",")
	case protocol.Warning:
		return fmt.Sprintf("%s, %v before the time limit", value.Signal, value.Before)
	default:
		return fmt.Sprint(value)
	}
}
