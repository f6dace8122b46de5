package protocol

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/lazy"
)

const (
	maxDependencies = 1000
	// maxDependencyBytes is ample for that many of the longest form.
	maxDependencyBytes = 64 * maxDependencies
)

// DependencyKind is what a job waits for of another.
type DependencyKind string

// The kinds, named as in Slurm.
const (
	// AfterStart waits until the other job has started or been cancelled.
	AfterStart DependencyKind = "after"
	AfterAny   DependencyKind = "afterany"
	AfterOK    DependencyKind = "afterok"
	AfterNotOK DependencyKind = "afternotok"
	// AfterCorresponding has each task wait for the success of the other job's task with the same index.
	AfterCorresponding DependencyKind = "aftercorr"
	// Singleton waits until the owner's earlier jobs of the same name have ended. It names no job.
	Singleton DependencyKind = "singleton"
)

// Dependency is one thing that a job waits for.
type Dependency struct {
	Kind DependencyKind `json:"kind"`
	Job  JobID          `json:"job"`
	// Index, if set, narrows it to one task of an array.
	Index *int `json:"index,omitempty"`
	// Delay goes with AfterStart, in whole minutes.
	Delay Duration `json:"delay_s,omitempty"`
}

func (d Dependency) String() string {
	if d.Kind == Singleton {
		return string(d.Kind)
	}
	text := fmt.Sprintf("%s:%d", d.Kind, d.Job)
	if d.Index != nil {
		text += fmt.Sprintf("_%d", *d.Index)
	}
	if d.Delay > 0 {
		text += fmt.Sprintf("+%d", d.Delay.Std()/time.Minute)
	}
	return text
}

// Dependencies are written as in Slurm, such as afterok:12:13,afterany:14_2, with ? for commas if one is enough. A bare
// job ID means afterok.
type Dependencies struct {
	List []Dependency
	// Any is set if one of them is enough.
	Any bool
}

// IsZero reports whether there are none.
func (d Dependencies) IsZero() bool { return len(d.List) == 0 }

func (d Dependencies) String() string {
	parts := make([]string, len(d.List))
	for i, one := range d.List {
		parts[i] = one.String()
	}
	if d.Any {
		return strings.Join(parts, "?")
	}
	return strings.Join(parts, ",")
}

// MarshalText writes what String does.
func (d Dependencies) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

var dependencyTarget = lazy.Regexp(`^(\d{1,18})(?:_(\d{1,9}|\*))?(?:\+(\d{1,6}))?$`)

// UnmarshalText reads a list, in any letter case.
func (d *Dependencies) UnmarshalText(text []byte) error {
	if len(text) > maxDependencyBytes {
		return tooManyDependencies()
	}
	list := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	read := Dependencies{Any: strings.Contains(list, "?")}
	if read.Any && strings.Contains(list, ",") {
		return Invalid.Errorf("%.60q mixes , (all of them) with ? (one of them)", text)
	}
	for part := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == '?' }) {
		if !read.add(part) {
			return Invalid.Errorf("%.60q is not a dependency; write one such as 12, afterany:12:13 or singleton", part)
		}
		if len(read.List) > maxDependencies {
			return tooManyDependencies()
		}
	}
	*d = read
	return nil
}

func tooManyDependencies() error {
	return TooLarge.Errorf("a job can depend on at most %d others", maxDependencies)
}

// distinct returns d without its repeats.
func (d Dependencies) distinct() Dependencies {
	if len(d.List) < 2 {
		return d
	}
	seen := make(map[string]bool, len(d.List))
	d.List = slices.DeleteFunc(slices.Clone(d.List), func(one Dependency) bool {
		text := one.String()
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
	return d
}

// add parses one kind with its jobs, such as afterok:12:13, and reports whether it is well formed. It stops once the
// list is over its limit.
func (d *Dependencies) add(part string) bool {
	if part == string(Singleton) {
		d.List = append(d.List, Dependency{Kind: Singleton})
		return true
	}
	name, targets, _ := strings.Cut(part, ":")
	kind := DependencyKind(name)
	if !slices.Contains([]DependencyKind{AfterStart, AfterAny, AfterOK, AfterNotOK, AfterCorresponding}, kind) {
		kind, targets = AfterOK, part
	}
	for target := range strings.SplitSeq(targets, ":") {
		match := dependencyTarget().FindStringSubmatch(target)
		if match == nil || match[3] != "" && kind != AfterStart {
			return false
		}
		one := Dependency{
			Kind: kind, Job: JobID(numberOr(match[1], 0)), Delay: Duration(numberOr(match[3], 0)) * Duration(time.Minute),
		}
		if index := numberOr(match[2], -1); index >= 0 {
			one.Index = &index
		}
		d.List = append(d.List, one)
		if len(d.List) > maxDependencies {
			break
		}
	}
	return true
}
