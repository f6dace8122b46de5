package initramfs

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// ModuleList is the file in an archive that names its kernel modules, one a line, in an order in which they load.
const ModuleList = "/modules/order"

// Packages are Debian packages, unpacked in a temporary folder.
type Packages struct {
	root *os.Root
	// paths lists the files of each base name.
	paths map[string][]string
}

// KernelPackage returns the name of Debian's current kernel for VMs.
func KernelPackage(ctx context.Context) (string, error) {
	meta := "linux-image-cloud-" + runtime.GOARCH
	text, err := run(ctx, "", "apt-cache", "depends", meta)
	name := regexp.MustCompile(`linux-image-\d\S+`).Find(text)
	if name == nil {
		return "", errors.Join(fmt.Errorf(`find the package %s; this needs Debian, after "apt-get update"`, meta), err)
	}
	return string(name), nil
}

// Fetch downloads packages with apt, which checks their signatures.
func Fetch(ctx context.Context, names ...string) (*Packages, error) {
	dir, err := os.MkdirTemp("", "hepor-packages")
	if err != nil {
		return nil, err
	}
	p := &Packages{paths: map[string][]string{}}
	if err := p.unpack(ctx, dir, names); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return p, nil
}

func (p *Packages) unpack(ctx context.Context, dir string, names []string) (err error) {
	if _, err := run(ctx, dir, "apt-get", append([]string{"download", "-q"}, names...)...); err != nil {
		return fmt.Errorf(`%w; try "apt-get update" first`, err)
	}
	files, _ := fs.Glob(os.DirFS(dir), "*.deb")
	for _, file := range files {
		if _, err := run(ctx, dir, "dpkg-deb", "-x", file, "tree"); err != nil {
			return err
		}
	}
	p.root, err = os.OpenRoot(filepath.Join(dir, "tree"))
	if err != nil {
		return err
	}
	return fs.WalkDir(p.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(name, "usr/share/") {
			p.paths[entry.Name()] = append(p.paths[entry.Name()], name)
		}
		return err
	})
}

func run(ctx context.Context, dir, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Stderr = dir, &stderr
	text, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("run %s %s: %w: %s", program, args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return text, nil
}

// Close deletes the folder.
func (p *Packages) Close() {
	_ = p.root.Close()
	_ = os.RemoveAll(filepath.Dir(p.root.Name()))
}

// Read returns the file whose base name matches a pattern.
func (p *Packages) Read(pattern string) ([]byte, error) {
	for base, paths := range p.paths {
		if matches, _ := path.Match(pattern, base); !matches {
			continue
		}
		for _, name := range paths {
			if content, err := p.root.ReadFile(name); err == nil {
				return content, nil
			}
		}
	}
	return nil, fmt.Errorf("find %s in the packages: %w", pattern, fs.ErrNotExist)
}

// AddProgram copies a program or library to a path in the archive, with the loader and libraries that it needs.
func (p *Packages) AddProgram(archive *Archive, target string) error {
	if archive.has(target) {
		return nil
	}
	content, err := p.Read(path.Base(target))
	if err != nil {
		return err
	}
	archive.File(target, content)
	needs, err := Needs(content)
	for _, need := range needs {
		err = errors.Join(err, p.AddProgram(archive, need))
	}
	return err
}

// Needs returns the paths of a program's loader and libraries. A static one has none.
func Needs(program []byte) ([]string, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return nil, err
	}
	needs, err := file.ImportedLibraries()
	for i := range needs {
		needs[i] = "/lib/" + needs[i]
	}
	if loader := section(file, ".interp"); loader != "" {
		needs = append(needs, strings.TrimRight(loader, "\x00"))
	}
	return needs, err
}

func section(file *elf.File, name string) string {
	if found := file.Section(name); found != nil {
		text, _ := io.ReadAll(found.Open())
		return string(text)
	}
	return ""
}

// AddModules copies kernel modules and those that they need, and writes ModuleList.
func (p *Packages) AddModules(ctx context.Context, archive *Archive, names ...string) error {
	var order bytes.Buffer
	err := p.addModules(ctx, archive, &order, names)
	archive.File(ModuleList, order.Bytes())
	return err
}

func (p *Packages) addModules(ctx context.Context, archive *Archive, order io.Writer, names []string) error {
	builtIn, _ := p.Read("modules.builtin")
	for _, name := range names {
		target := "/modules/" + name + ".ko"
		if name == "" || archive.has(target) || bytes.Contains(builtIn, []byte("/"+name+".ko\n")) {
			continue
		}
		content, err := p.Read(name + ".ko")
		if packed := p.paths[name+".ko.xz"]; len(packed) > 0 {
			content, err = run(ctx, p.root.Name(), "xz", "-dc", packed[0])
		}
		if err != nil {
			return err
		}
		file, err := elf.NewFile(bytes.NewReader(content))
		if err != nil {
			return fmt.Errorf("read the module %s: %w", name, err)
		}
		_, needs, _ := strings.Cut("\x00"+section(file, ".modinfo"), "\x00depends=")
		needs, _, _ = strings.Cut(needs, "\x00")
		archive.File(target, content)
		if err := p.addModules(ctx, archive, order, strings.Split(needs, ",")); err != nil {
			return err
		}
		fmt.Fprintln(order, target)
	}
	return nil
}
