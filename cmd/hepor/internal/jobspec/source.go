// Package jobspec turns a command line into a protocol.JobSpec, and shows one. It owns the flags that override a job
// file, and all that depends on the submitter's machine: files, clock, folder and environment. It submits nothing.
package jobspec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/internal/lazy"
	"github.com/heporcloud/hepor/internal/slurm"
	"github.com/heporcloud/hepor/internal/srun"
	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
)

// Usage is the end of the usage line of a command that takes a job.
const Usage = "[flags] (FILE [ARG...] | -- COMMAND [ARG...])"

// Source builds a job from a command line: a file, a script or a command, and the flags that override it.
type Source struct {
	// overrides are the flags that stand for keys of the job file, in the order in which they were given.
	overrides []func(*protocol.JobFile) error
	env       []string
	cleanEnv  bool
	scratch   bool
	// Slurm is set once the job is known to be a Slurm job.
	Slurm *SlurmSource
}

// keyFlags are the flags of the plain keys that JobSpec has outside protocol.Queueing. Declare a new field in
// protocol.Queueing, which needs no line here.
var keyFlags = []struct{ name, unit, help string }{
	{"cores", "number", "cores for each task, such as 4 or 0.5 (default 1)"},
	{"memory", "size", "memory for each task, such as 4GiB (default: neither reserved nor limited)"},
	{"tasks", "count", "how many tasks to run, each told its number in $HEPOR_TASK (default 1)"},
	{"gang", "bool", "start all tasks together, and end the others when one fails"},
	{"exclusive", "bool", "keep other jobs off the job's hosts"},
	{"time-limit", "duration", "end a task that runs longer, such as 90m or 2d"},
	{"estimate", "duration", "how long you expect a task to run; it ends nothing"},
	{"priority", "number", "order among waiting jobs, highest first; above 0 for administrators only"},
	{"interactive", "bool", "keep the job's cores from being oversubscribed"},
	{"arch", "list", "architectures to run on: amd64, arm64 or both (default: this machine's)"},
	{"hosts", "list", "the only hosts to run on"},
	{"retries", "count", "how often to run a task again after its host failed (default 3)"},
	{"lease", "duration", "have a task stop itself when cut off for this long, so that it can run elsewhere"},
	{"duplicates", "bool", "run a task again as soon as its host falls silent, though it may live on"},
}

// NewSource gives cmd all job flags, and the check of its arguments.
func NewSource(cmd *cobra.Command) *Source {
	source, flags := &Source{}, cmd.Flags()
	flags.SortFlags = false
	job := source.Flags(cmd)
	job.add("name", "text", "the job's name (default: that of its file or program)",
		func(f *protocol.JobFile, text string) error { f.Name = text; return nil })
	for _, key := range keyFlags {
		job.Key(key.name, key.unit, key.help)
	}
	addContractFlags(job)
	job.Options()
	addServiceFlags(job)
	addSizingFlags(job)
	addPlatformFlags(job)
	job.add("workdir", "folder", "where the tasks start (default: the current folder)",
		func(f *protocol.JobFile, text string) error { f.Workdir = text; return nil })
	flags.BoolVar(&source.scratch, "scratch", false, "start each task in an empty folder, removed when it ends")
	flags.StringArrayVar(&source.env, "env", nil, "set a variable as `NAME=VALUE`, or pass one on by its NAME")
	flags.BoolVar(&source.cleanEnv, "clean-env", false, "do not pass on your environment")
	cmd.MarkFlagsMutuallyExclusive("workdir", "scratch")
	cmd.SetFlagErrorFunc(suggestDashes)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 && !slices.ContainsFunc([]string{"image", "disk", "kernel"}, flags.Changed) {
			return errors.New("give a job file, a script, or a command after --")
		}
		return nil
	}
	return source
}

// suggestDashes explains an unknown flag that follows a program or a script, as in "hepor run ls -l".
func suggestDashes(cmd *cobra.Command, err error) error {
	if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown && cmd.Flags().NArg() > 0 {
		err = fmt.Errorf("%w; if it is the job's own, put -- before the command, or before a script's arguments", err)
	}
	return cli.UsageError(cmd, err)
}

// Read returns the job as the file and the flags describe it, validated and with its defaults.
func (s *Source) Read(cmd *cobra.Command, args []string) (protocol.JobSpec, error) {
	file, arguments, place := protocol.JobFile{Command: args}, []string(nil), "the job"
	if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
		var err error
		file, err = s.readJobFile(cmd, args)
		if err != nil {
			return protocol.JobSpec{}, err
		}
		arguments, place = args[1:], args[0]
	}
	return s.SpecOf(cmd, file, arguments, place)
}

// SpecOf applies the flags to a job file, and returns the validated job. The arguments go to its script or command, and
// place names the file in errors.
func (s *Source) SpecOf(cmd *cobra.Command, file protocol.JobFile, arguments []string, place string,
) (protocol.JobSpec, error) {
	if err := s.override(&file); err != nil {
		return protocol.JobSpec{}, err
	}
	if err := resolve(cmd, &file); err != nil {
		return protocol.JobSpec{}, fmt.Errorf("%s: %w", place, err)
	}
	spec, err := file.Spec(protocol.Arch(runtime.GOARCH), arguments...)
	if err == nil && s.Slurm != nil {
		err = s.Slurm.addTo(&spec)
	}
	if err != nil {
		return spec, fmt.Errorf("%s: %w", place, err)
	}
	if s.Slurm == nil && strings.Contains("\n"+file.Script, "\n#SBATCH") {
		console.Progress(cmd, "warning: %s: #SBATCH lines are ignored; give sizes as flags, such as --cores 4 --memory 8GiB",
			place)
	}
	return spec, nil
}

func (s *Source) override(file *protocol.JobFile) error {
	for _, override := range s.overrides {
		if err := override(file); err != nil {
			return err
		}
	}
	for _, setting := range s.env {
		name, value, given := strings.Cut(setting, "=")
		if !given {
			value, given = os.LookupEnv(name)
			if !given {
				return fmt.Errorf("--env %s: that variable is not set here; write NAME=VALUE", name)
			}
		}
		if file.Env == nil {
			file.Env = map[string]string{}
		}
		file.Env[name] = value
	}
	if s.scratch {
		file.Workdir = ""
	}
	return nil
}

// ReadForSubmit is Read and then Inherit. A job that may run in a container or VM inherits nothing, since the
// submitter's folder and environment describe another system.
func (s *Source) ReadForSubmit(cmd *cobra.Command, args []string) (protocol.JobSpec, error) {
	spec, err := s.Read(cmd, args)
	if err != nil || !slices.Equal(spec.Platforms, []protocol.Platform{protocol.Process}) {
		return spec, err
	}
	return s.Inherit(spec)
}

// Inherit gives a job the submitter's folder and environment, where it does not set its own.
func (s *Source) Inherit(spec protocol.JobSpec) (_ protocol.JobSpec, err error) {
	config, _ := client.Find() // A missing client file is reported on connecting.
	if spec.Workdir == "" && !s.scratch && !config.Scratch {
		spec.Workdir, err = os.Getwd()
		if err != nil {
			return spec, fmt.Errorf("find the current folder: %w; give --workdir or --scratch", err)
		}
	}
	env := map[string]string{}
	if !s.cleanEnv {
		env = InheritedEnv()
	}
	if s.Slurm != nil {
		env = s.Slurm.Variables(env)
	}
	maps.Copy(env, spec.Env)
	spec.Env = env
	return spec, spec.Validate()
}

// InheritedEnv returns this process's environment, without the variables that describe a job in which it may be
// running.
func InheritedEnv() map[string]string {
	env := srun.Environment()
	for _, name := range []string{srun.FolderVariable, "HEPOR_HOSTS", "HEPOR_HOST_TASKS", "HEPOR_HOST_TASK"} {
		delete(env, name)
	}
	return env
}

func (s *Source) readJobFile(cmd *cobra.Command, args []string) (file protocol.JobFile, err error) {
	path, asCommand := args[0], cmd.CommandPath()+" -- "+console.ShellQuote(args)
	text, err := ReadText(cmd, path, `to run it as a command, write "`+asCommand+`"`)
	if err != nil {
		return file, err
	}
	base := filepath.Base(path)
	if path == "-" {
		base = ""
	}
	asYAML := isYAML(path, text)
	if asYAML {
		if err := yamlfile.Decode(text, &file); err != nil {
			return file, fmt.Errorf("%s: %w", path, err)
		}
	} else {
		file = protocol.ScriptFile(string(text))
	}
	if !asYAML && slurm.IsScript(file.Script) {
		s.Slurm, err = ReadSlurmScript(cmd, path, base, file.Script, nil)
		if err != nil {
			return file, err
		}
		return s.Slurm.File(), nil
	}
	file.Name = cmp.Or(file.Name, strings.TrimSuffix(base, filepath.Ext(base)))
	return file, nil
}

// ReadText reads a job file or a script. If the path looks like a program's, the error ends with advice.
func ReadText(cmd *cobra.Command, path, advice string) ([]byte, error) {
	text, err := cli.ReadText(cmd, path, 2*protocol.MaxJobBytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no job file or script %s; %s", path, advice)
	case bytes.ContainsRune(text, 0):
		return nil, fmt.Errorf("%s is neither a job file nor a script; %s", path, advice)
	case err != nil:
		return nil, err
	case !utf8.Valid(text):
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as that", path)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, fmt.Errorf("%s is empty", path)
	}
	return text, nil
}

// yamlStart matches a text whose first line that is not a comment opens a YAML mapping.
var yamlStart = lazy.Regexp(`\A(\s*#.*\n)*\s*(---|\{\s*"?\w+"?\s*:|[\w-]+ *:\s)`)

func isYAML(path string, text []byte) bool {
	if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) {
		return true
	}
	return !bytes.HasPrefix(text, []byte("#!")) && yamlStart().Match(text)
}
