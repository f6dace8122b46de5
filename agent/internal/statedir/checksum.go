package statedir

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
)

// ErrDamaged means that a file is not as it was written.
var ErrDamaged = errors.New("it is damaged or cut short")

// A JSON object gets a first member that holds the checksum of all after it, and so stays plain JSON.
const (
	sumKey  = `{"crc32":`
	sumSize = len(sumKey + `"00000000",`)
)

func sumOf(rest []byte) []byte {
	return fmt.Appendf(nil, `%s"%08x",`, sumKey, crc32.ChecksumIEEE(rest))
}

func addChecksum(text []byte) []byte {
	if !bytes.HasPrefix(text, []byte(`{"`)) {
		return text
	}
	return append(sumOf(text[1:]), text[1:]...)
}

// stripChecksum takes the checksum out of an intact text, for a map would take it for an entry.
func stripChecksum(text []byte) []byte {
	if !bytes.HasPrefix(text, []byte(sumKey)) {
		return text
	}
	return append([]byte("{"), text[sumSize:]...)
}

// intact is true also of a text that has no checksum.
func intact(text []byte) bool {
	return !bytes.HasPrefix(text, []byte(sumKey)) || len(text) > sumSize && bytes.HasPrefix(text, sumOf(text[sumSize:]))
}
