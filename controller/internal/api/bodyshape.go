package api

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Limits on the shape of a JSON body. Decoding takes hundreds of bytes for a "{}", and a short array stands for many
// tasks each time that its key is repeated, so a body's size alone does not bound the work.
const (
	// maxBodyValues is above the arguments that protocol.MaxJobBytes can hold.
	maxBodyValues  = 600_000
	maxBodyObjects = 200_000
	maxBodyKeys    = 200
)

// checkShape refuses a body that would cost far more to decode than to read. It leaves syntax to the decoder.
func checkShape(data []byte) error {
	var keys []string
	var lastString []byte
	values, objects, depth := 0, 0, 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			lastString = leadingString(data[i:])
			i += len(lastString) - 1
		case '{':
			objects, depth = objects+1, depth+1
		case '[':
			depth++
		case '}', ']':
			depth--
		case ',':
			values++
		case ':':
			if depth != 1 {
				continue
			}
			var key string
			if err := json.Unmarshal(lastString, &key); err != nil {
				return err
			}
			// The outermost object is a struct, whose keys are matched in any letter case.
			if slices.ContainsFunc(keys, func(earlier string) bool { return strings.EqualFold(earlier, key) }) {
				return fmt.Errorf("the key %.40q is given twice", key)
			}
			keys = append(keys, key)
		}
		if values > maxBodyValues || objects > maxBodyObjects || len(keys) > maxBodyKeys {
			return fmt.Errorf("it is over the limit of %d values, %d objects or %d outermost keys",
				maxBodyValues, maxBodyObjects, maxBodyKeys)
		}
	}
	return nil
}

// leadingString returns the string that data begins with, quotes included, or all of data if it is not closed.
func leadingString(data []byte) []byte {
	for i := 1; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '"':
			return data[:i+1]
		}
	}
	return data
}
