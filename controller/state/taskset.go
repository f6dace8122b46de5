package state

import (
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"sort"
)

// TaskSet is some of a job's tasks. Its size follows the runs of neighbouring tasks in it, not their number.
type TaskSet struct {
	// runs are sorted, not empty, and have gaps between them.
	runs []taskRun
	// compact has JSON list the runs. Otherwise it lists each task, as Format1 does.
	compact bool
}

// taskRun is a first task and the one after the last.
type taskRun [2]int32

type storedRuns struct {
	Runs []taskRun `json:"runs"`
}

func allTasks(count int, compact bool) *TaskSet {
	return &TaskSet{runs: []taskRun{{0, int32(count)}}, compact: compact}
}

func (t *TaskSet) empty() bool { return len(t.runs) == 0 }

func (t *TaskSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, run := range t.runs {
			for task := run[0]; task < run[1]; task++ {
				if !yield(int(task)) {
					return
				}
			}
		}
	}
}

func (t *TaskSet) find(task int) (at int, found bool) {
	at = sort.Search(len(t.runs), func(i int) bool { return int(t.runs[i][1]) > task })
	return at, at < len(t.runs) && int(t.runs[at][0]) <= task
}

func (t *TaskSet) has(task int) bool {
	_, found := t.find(task)
	return found
}

// push adds a task that is later than all the others.
func (t *TaskSet) push(task int32) {
	if last := len(t.runs) - 1; last >= 0 && t.runs[last][1] == task {
		t.runs[last][1]++
	} else {
		t.runs = append(t.runs, taskRun{task, task + 1})
	}
}

// delete takes out a task that t has.
func (t *TaskSet) delete(task int) {
	at, _ := t.find(task)
	parts := []taskRun{{t.runs[at][0], int32(task)}, {int32(task) + 1, t.runs[at][1]}}
	t.runs = slices.Replace(t.runs, at, at+1, slices.DeleteFunc(parts, func(r taskRun) bool { return r[0] == r[1] })...)
}

// deleteFunc calls gone for each task in rising order, and removes those for which it returns true.
func (t *TaskSet) deleteFunc(gone func(task int) bool) {
	var kept TaskSet
	for task := range t.all() {
		if !gone(task) {
			kept.push(int32(task))
		}
	}
	t.runs = kept.runs
}

// MarshalJSON writes the runs or the tasks.
func (t *TaskSet) MarshalJSON() ([]byte, error) {
	if t.compact {
		return json.Marshal(storedRuns{t.runs})
	}
	return json.Marshal(slices.Collect(t.all()))
}

// UnmarshalJSON reads either form, and keeps to it.
func (t *TaskSet) UnmarshalJSON(data []byte) error {
	*t = TaskSet{compact: data[0] == '{'}
	if t.compact {
		var stored storedRuns
		err := json.Unmarshal(data, &stored)
		t.runs = stored.Runs
		return err
	}
	var tasks []int32
	if err := json.Unmarshal(data, &tasks); err != nil {
		return err
	}
	if !slices.IsSorted(tasks) {
		return errors.New("the tasks of a dependency are out of order")
	}
	for _, task := range tasks {
		t.push(task)
	}
	return nil
}
