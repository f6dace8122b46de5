package table

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
)

// Unpacked returns source, unpacked if it is gzipped. Reading more than limit bytes from it fails.
func Unpacked(source io.Reader, limit int) (io.Reader, error) {
	raw := bufio.NewReader(source)
	source = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" { // an error returns with the next read
		var err error
		source, err = gzip.NewReader(raw)
		if err != nil {
			return nil, fmt.Errorf("unpack it: %w", err)
		}
	}
	tooLong := fmt.Errorf("it holds over %d MiB of text; pass a part of it", limit>>20)
	return &limitedReader{Reader: source, left: limit + 1, err: tooLong}, nil
}
