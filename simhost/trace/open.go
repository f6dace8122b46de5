package trace

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// Options say how to read a log. The zero value suits any log that describes itself.
type Options struct {
	// Format is one of Formats, or empty to recognise it from the content.
	Format string
	// Columns names the columns of sacct output that has no header, as its --format did.
	Columns []string
	// DateOrder is "dmy" or "mdy", for a log whose dates, such as 01/02/2024, do not show their order.
	DateOrder string
	// Machine is the size that 1.0 stands for in a log of normalised resources. Zero parts mean 16 cores and 32 GiB.
	Machine protocol.Resources
}

func (o Options) machine() protocol.Resources {
	if o.Machine.CPU <= 0 {
		o.Machine.CPU = 16 * protocol.Core
	}
	if o.Machine.Memory <= 0 {
		o.Machine.Memory = 32 * protocol.GiB
	}
	return o.Machine
}

// A reader turns the text of one log into jobs, which it passes to builder.add. read is called for each file of the log
// in order, and then end once.
type reader interface {
	read(text io.Reader) error
	end() error
}

type format struct {
	name string
	// matches recognises the format by the first 64 KiB of a log.
	matches func(head []byte) bool
	open    func(*builder, Options) reader
}

// formats registers the formats. They are tried in this order, so the lenient ones come last.
var formats = []format{
	{"csv", isNative, newNative},
	{"sacct", isSacct, newSacct},
	{"alibaba2017", isAlibaba, newAlibaba},
	{"google2011", isGoogle, newGoogle},
	{"bitbrains", isBitbrains, newBitbrains},
	{"borg2019", isBorg, newBorg},
	{"google-usage", isGoogleUsage, newGoogleUsage},
	{"azure", isAzure, newAzure},
	{"planetlab", isPlanetLab, newPlanetLab},
	{"swf", isSWF, newSWF},
}

// Formats lists the names that Options.Format takes.
func Formats() []string {
	var names []string
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

// Open reads the log in a file, or in the files of a folder in name order. Each may be gzipped, and may be a tar
// archive, whose files are read in its own order.
func Open(path string, options Options) (*Trace, error) {
	parts, err := partsOf(path)
	if err != nil {
		return nil, fmt.Errorf("read trace: %w", err)
	}
	log := newLog(options)
	for _, part := range parts {
		if err := log.readFile(part); err != nil {
			return nil, fmt.Errorf("read trace %s: %w", part, err)
		}
	}
	trace, err := log.finish()
	if err != nil {
		return nil, fmt.Errorf("read trace %s: %w", path, err)
	}
	return trace, nil
}

// Read reads a log from a stream, which may be gzipped.
func Read(source io.Reader, options Options) (*Trace, error) {
	log := newLog(options)
	if err := log.readStream("vm", source); err != nil {
		return nil, err
	}
	return log.finish()
}

func partsOf(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var parts []string
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			parts = append(parts, filepath.Join(path, entry.Name()))
		}
	}
	if len(parts) == 0 {
		return nil, fmt.Errorf("the folder %s holds no files", path)
	}
	return parts, nil
}

// log is a log being read. Its first part decides the format.
type log struct {
	options Options
	builder *builder
	format  string
	reader  reader
	// text serves each part in turn, for a log may have thousands.
	text *bufio.Reader
}

func newLog(options Options) *log {
	return &log{options: options, builder: newBuilder(), text: bufio.NewReaderSize(nil, headSize)}
}

const headSize = 64 << 10

var gzipMagic = []byte{0x1f, 0x8b}

func (l *log) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return l.readStream(filepath.Base(path), file)
}

// readStream reads one part, or a tar archive of parts.
func (l *log) readStream(name string, source io.Reader) error {
	content, err := unzip(source)
	if err != nil {
		return err
	}
	const magicAt, magic = 257, "ustar"
	head, err := content.Peek(magicAt + len(magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return explainCut(err)
	}
	if len(head) > magicAt && string(head[magicAt:]) == magic && bytes.IndexByte(head, 0) >= 0 {
		return l.readArchive(content)
	}
	return l.readPart(name, content)
}

func (l *log) readArchive(source io.Reader) error {
	archive := tar.NewReader(source)
	for {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, source) // gzip compares its checksum only at the very end
			return explainCut(err)
		}
		if err != nil {
			return explainCut(err)
		}
		name := path.Base(member.Name)
		if member.Typeflag != tar.TypeReg || strings.HasPrefix(name, ".") {
			continue
		}
		content, err := unzip(archive)
		if err == nil {
			err = l.readPart(name, content)
		}
		if err != nil {
			return fmt.Errorf("file %.200q: %w", member.Name, err)
		}
	}
}

func unzip(source io.Reader) (*bufio.Reader, error) {
	raw := bufio.NewReader(source)
	if magic, _ := raw.Peek(len(gzipMagic)); !bytes.Equal(magic, gzipMagic) { // an error returns with the next read
		return raw, nil
	}
	unzipped, err := gzip.NewReader(raw)
	if err != nil {
		return nil, fmt.Errorf("unpack it: %w", err)
	}
	return bufio.NewReader(unzipped), nil
}

func (l *log) readPart(name string, source io.Reader) error {
	text := l.text
	text.Reset(table.Text(source))
	l.builder.part = name
	if l.reader == nil {
		head, err := text.Peek(headSize)
		if err != nil && !errors.Is(err, io.EOF) {
			return explainCut(err)
		}
		f, err := l.options.choose(head)
		if err != nil {
			return err
		}
		l.format, l.reader = f.name, f.open(l.builder, l.options)
	}
	return explainCut(l.reader.read(text))
}

func explainCut(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the packed file is cut short; copy it again: %w", err)
	}
	return err
}

func (l *log) finish() (*Trace, error) {
	if l.reader == nil {
		return nil, errors.New("the archive holds no files")
	}
	if err := l.reader.end(); err != nil {
		return nil, err
	}
	return l.builder.finish(l.format)
}

func (o Options) choose(head []byte) (format, error) {
	if order := table.Order(o.DateOrder); order != "" && order != table.DayFirst && order != table.MonthFirst {
		return format{}, fmt.Errorf("%q is not an order of dates; use dmy or mdy", o.DateOrder)
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return format{}, errors.New("it is not text; unpack a zip archive, and save a workbook as CSV")
	}
	if err := table.CheckLineEnds(head); err != nil {
		return format{}, err
	}
	name, known := strings.ToLower(o.Format), strings.Join(Formats(), ", ")
	if name == "" && len(o.Columns) > 0 {
		name = "sacct"
	}
	found := slices.IndexFunc(formats, func(f format) bool { return f.name == name || name == "" && f.matches(head) })
	switch {
	case found >= 0:
		return formats[found], nil
	case name != "":
		return format{}, fmt.Errorf("%q is not a trace format; use one of %s", o.Format, known)
	case len(bytes.TrimSpace(head)) == 0:
		return format{}, errors.New("it is empty")
	default:
		return format{}, fmt.Errorf("its first lines fit no known format; name one of %s with --trace-format, "+
			"or the columns of sacct output that has no header with --trace-columns", known)
	}
}
