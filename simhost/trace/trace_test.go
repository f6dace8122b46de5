package trace

import (
	"bytes"
	"compress/gzip"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

const (
	swfSample = `; Version: 2.2
;   UnixStartTime: 843480031
;  TimeZoneString: Europe/Stockholm

 1  50  5  -1   4 -1 -1  4  600 -1 1  7 1 -1 -1 -1 -1 -1
 2 110  5  90.5 4 -1  3  2  600  8 1  7 1 12  3 -1 -1 -1
 3 100 -1  30  -1 -1 -1  8   -1 -1 1 -1 1 -1 -1 -1 -1 -1
 4 110  0  30  -1 -1 -1 -1   -1 -1 1  7 1 -1 -1 -1 -1 -1
 5 110  0  10   1  1  1  1 4294967295 1 1 8 1 1 -1 1 1 1 {1241} q_2d 1:ppn=1
`
	sacctSample = `JobID|User|JobName|Submit|Start|Elapsed|Timelimit|State|NCPUS|ReqMem|SubmitLine|NNodes
7|u1|"a|b|2024-02-01T10:00:00|2024-02-01T10:00:30|1-00:00:05|2-00:00:00|CANCELLED by 5|4|2Gn|sbatch --wrap=x | y|2
7.0||bash|2024-02-01T10:00:30|2024-02-01T10:00:30|00:00:05||COMPLETED|4||srun if a
  then b | c

  fi|2
8_1|u2|c|2024-02-01T10:01:00|2024-02-01T10:01:00|01:30|Partition_Limit|PREEMPTED|2|2147484648Mn|sbatch|1
8_1|u2|c|2024-02-01T10:01:00|2024-02-01T10:01:00|01:30|Partition_Limit|PREEMPTED|2|2147484648Mn|sbatch|1
8_1|u2|c|2024-02-01T10:03:00|2024-02-01T10:04:00|00:02:00|UNLIMITED|COMPLETED|1K|100Mc|sbatch|1
9|u2|c|2024-02-01T10:05:00|None|00:00:00|10:00|CANCELLED|1|1G|sbatch|1
10|u2|c|2024-02-01T10:05:00|2024-02-01T10:05:00|00:09:00|10:00|RUNNING|1|1G|sbatch|1
`
	googleSample = `0,,5,0,,0,u,0,2,0.125,0.25,0,0
0,,5,0,9,1,u,0,2,0.125,0.25,0,0
601000000,,6,1,,0,u,0,9,0.125,0.25,0,0
603000000,,6,1,9,1,u,0,9,0.125,0.25,0,0
604000000,,5,0,9,4,u,0,2,0.125,0.25,0,0
613000000,,6,1,9,2,u,0,9,0.125,0.25,0,0
613000000,,6,1,,0,u,0,9,0.125,0.25,0,0
614000000,,6,1,9,1,u,0,9,0.125,0.25,0,0
614500000,,6,1,9,4,u,0,9,0.125,0.25,0,0
615000000,,7,0,,0,u,0,9,,,,
9223372036854775807,,7,0,,5,u,0,9,,,,
`
	alibabaSample = `20,50,3,4,15,Terminated,50,0.125
10,15,3,5,1,Failed,200,
-5,15,4,6,1,Terminated,50,0.125
30,0,5,7,393,Waiting,,
`
	nativeSample = "Runtime (s);Submit (s);Cores\n90,5;10;0,5\n30;0;\n"
)

const second = time.Second

func need(cpu protocol.CPU, memory protocol.Bytes) protocol.Resources {
	return protocol.Resources{CPU: cpu, Memory: memory}
}

func read(t *testing.T, text string, options Options) *Trace {
	t.Helper()
	log, err := Read(strings.NewReader(text), options)
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func expect(t *testing.T, got *Trace, format string, skipped map[Reason]int, jobs ...Job) {
	t.Helper()
	if got.Format != format || !maps.Equal(got.Skipped, skipped) || !reflect.DeepEqual(got.Jobs, jobs) {
		t.Errorf("got %s, skipping %v:\n%+v\nwant %s, skipping %v:\n%+v",
			got.Format, got.Skipped, got.Jobs, format, skipped, jobs)
	}
}

func zipped(t *testing.T, text string) string {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if _, err := writer.Write([]byte(text)); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func TestSWF(t *testing.T) {
	core := need(protocol.Core, 0)
	windows := "\ufeff" + strings.ReplaceAll(swfSample, "\n", "\r\n")
	for _, text := range []string{swfSample, zipped(t, swfSample), windows} {
		log := read(t, text, Options{})
		expect(t, log, "swf", map[Reason]int{NoRuntime: 1, NoProcessors: 1},
			Job{ID: "3", Runtime: 30 * second, Tasks: 8, Each: core, Gang: true},
			Job{
				ID: "2", Submit: 10 * second, Wait: 5 * second, Runtime: 90500 * time.Millisecond,
				Requested: 600 * second, Tasks: 4, Each: core, Gang: true, User: "7", Name: "12@3",
				AskedMemory: 8 * protocol.KiB, UsedMemory: 3 * protocol.KiB,
			},
			Job{
				ID: "5", Submit: 10 * second, Runtime: 10 * second, Tasks: 1, Each: core, Gang: true, User: "8",
				Name: "1@q_2d",
			},
		)
		if got := log.Start.Format(time.RFC3339); got != "1996-09-23T14:02:11+02:00" {
			t.Errorf("it starts at %s", got)
		}
	}
}

func TestSacct(t *testing.T) {
	header, body, _ := strings.Cut(sacctSample, "\n")
	for text, options := range map[string]Options{
		sacctSample: {},
		body:        {Columns: strings.Split(header, "|")},
		strings.ReplaceAll(sacctSample, "2024-02-01T", "2/1/2024 "): {DateOrder: "mdy"},
	} {
		log := read(t, text, options)
		expect(t, log, "sacct", map[Reason]int{jobStep: 1, repeated: 1, neverStarted: 1, Unfinished: 1},
			Job{
				ID: "7", Wait: 30 * second, Runtime: 86405 * second, Requested: 48 * time.Hour, Tasks: 4,
				Each: need(protocol.Core, protocol.GiB), Gang: true, User: "u1", Name: `"a|b`,
			},
			Job{
				ID: "8_1", Submit: 60 * second, Runtime: 90 * second, Tasks: 2,
				Each: need(protocol.Core, 1000*protocol.MiB), Gang: true, User: "u2", Name: "c",
			},
			Job{
				ID: "8_1#2", Submit: 180 * second, Wait: 60 * second, Runtime: 120 * second, Tasks: 1024,
				Each: need(protocol.Core, 100*protocol.MiB), Gang: true, User: "u2", Name: "c",
			},
		)
		if got := log.Start.Format(time.DateTime); got != "2024-02-01 10:00:00" {
			t.Errorf("it starts at %s", got)
		}
	}
}

func TestSacctWithOnlyCPUTime(t *testing.T) {
	log := read(t, "CPUTimeRAW|ReqCPUS|ResvCPURAW|Submit|TimelimitRaw\n"+
		"1200|4|40|2024-06-24T12:00:00|60\n"+
		"173280|1|0|2024-06-24T12:00:00|60\n", Options{})
	core := need(protocol.Core, 0)
	expect(t, log, "sacct", nil,
		Job{ID: "1", Wait: 10 * second, Runtime: 300 * second, Requested: time.Hour, Tasks: 4, Each: core, Gang: true},
		Job{ID: "2", Runtime: 3610 * second, Requested: time.Hour, Tasks: 48, Each: core, Gang: true},
	)
}

func TestSacctWithAScriptInItsLastColumn(t *testing.T) {
	log := read(t, "JobID,Submit,Start,End,AllocTRES,SubmitLine\n"+
		"1,1700000000,1700000010,1700000070,\"cpu=2,mem=1G\",sbatch\nls, wc\n", Options{})
	expect(t, log, "sacct", nil,
		Job{ID: "1", Wait: 10 * second, Runtime: time.Minute, Tasks: 2, Each: need(1000, protocol.GiB/2), Gang: true})
}

func TestGoogleInAFolderOfParts(t *testing.T) {
	folder, cut := t.TempDir(), strings.Index(googleSample, "613000000")
	parts := map[string]string{"part-0.csv.gz": zipped(t, googleSample[:cut]), "part-1.csv": googleSample[cut:]}
	for name, text := range parts {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	log, err := Open(folder, Options{Machine: protocol.Resources{CPU: 8 * protocol.Core}})
	if err != nil {
		t.Fatal(err)
	}
	first := Job{
		ID: "6.1.1", Wait: 2 * second, Runtime: 10 * second, Tasks: 1, Each: need(protocol.Core, 8*protocol.GiB),
		User: "u", Name: "6", Priority: 9,
	}
	again := first
	again.ID, again.Submit, again.Wait, again.Runtime = "6.1.2", 12*second, second, second/2
	expect(t, log, "google2011", map[Reason]int{BeforeLog: 1, Unfinished: 1}, first, again)
}

func TestAlibaba(t *testing.T) {
	expect(t, read(t, alibabaSample, Options{}), "alibaba2017", map[Reason]int{BeforeLog: 1, Unfinished: 1},
		Job{ID: "3.5", Runtime: 5 * second, Tasks: 1, Each: need(2000, 0), Name: "3"},
		Job{ID: "3.4", Submit: 10 * second, Runtime: 30 * second, Tasks: 15, Each: need(500, 4<<30), Name: "3"},
	)
}

func TestNativeNeedsOnlyTwoColumns(t *testing.T) {
	expect(t, read(t, nativeSample, Options{}), "csv", nil,
		Job{ID: "2", Runtime: 30 * second, Tasks: 1, Each: need(1000, 0)},
		Job{ID: "1", Submit: 10 * second, Runtime: 90500 * time.Millisecond, Tasks: 1, Each: need(500, 0)},
	)
}

func TestWriteKeepsEverything(t *testing.T) {
	for _, text := range []string{swfSample, sacctSample, googleSample, alibabaSample} {
		log := read(t, text, Options{})
		log.Jobs[0].Name = "=cmd|' /C calc'!A0"
		var written strings.Builder
		if err := log.Write(&written); err != nil {
			t.Fatal(err)
		}
		again := read(t, written.String(), Options{})
		expect(t, again, "csv", nil, log.Jobs...)
		if again.Start.Format(time.RFC3339) != log.Start.Format(time.RFC3339) ||
			strings.Contains(written.String(), ",=") {
			t.Errorf("%v became %v in\n%s", log.Start, again.Start, &written)
		}
	}
}

func TestErrorsNameThePlaceAndTheCause(t *testing.T) {
	swf := func(old, replacement string) string { return strings.Replace(swfSample, old, replacement, 1) }
	sacct := func(old, replacement string) string { return strings.ReplaceAll(sacctSample, old, replacement) }
	whole := zipped(t, swfSample)
	for _, c := range [][2]string{
		{"", "it is empty"},
		{"hello\n", "fit no known format"},
		{"PK\x03\x04\x00", "not text"},
		{strings.ReplaceAll(swfSample, "\n", "\r"), "carriage return"},
		{"7|u1|2024-02-01T10:00:00\n", "or name them with --trace-columns"},
		{"; only a comment\n", "holds no jobs"},
		{"1 0 0 -1 1 1 1 1 1 1 1 1 1 1 1 1 1 1\n", "skipped: 1 no runtime"},
		{whole[:len(whole)-20], "cut short"},
		{swf("90.5", "9x"), `line 6, field 4 (runtime): "9x" is not a number`},
		{swf("90.5", "NaN"), `"NaN" is not a number`},
		{swf("90.5", "1e999"), `"1e999" is too large`},
		{swf("90.5", "4e9"), "line 6: job \"2\" waits or runs for over 50 years"},
		{swf(" 3 100", " 3 4e9"), "over 50 years apart"},
		{swf("90.5 4", "90.5 1e9"), "has over 16777216 tasks"},
		{swf(" 90.5 ", ""), "line 6 has 17 fields"},
		{swf(" 5 110", " 2 110"), `line 9: job "2" is already on line 6`},
		{swfSample + strings.Repeat("1", 2*maxLine), "line 10 is longer than 1 MiB"},
		{sacct("2024-02-01T", "01/02/2024 "), "line 2: a date could be 1 February 2024 or 2 January 2024"},
		{sacct("T10:03:00", "T10:63:00"), `line 9, column "Submit"`},
		{sacct("|01:30|", "|1:3:0:0|"), `line 7, column "Elapsed"`},
		{sacct("|Elapsed|", "|Other|"), "no column Elapsed"},
		{sacct("|100Mc|sbatch|1", "|100Mc"), "line 9 has 10 cells for 12 columns"},
		{sacct("|100Mc|sbatch|1", "|100Mc|sbatch"), "line 9 has 11 cells for 12 columns"},
		{sacct("|100Mc|sbatch|1", "|100Mc|sbatch|x|y"), "line 9 has 13 cells for 12 columns"},
		{googleSample + "616000000,,8\n", `line 12, column "task index": the cell is empty`},
		{alibabaSample + "1,2,9,9,1,Done,50,0.1\n", `line 5, column "status"`},
		{nativeSample + "x;0\n", `line 4, column "Runtime (s)": "x" is not a number`},
	} {
		path := filepath.Join(t.TempDir(), "log")
		if err := os.WriteFile(path, []byte(c[0]), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(path, Options{}); err == nil || !strings.Contains(err.Error(), c[1]) ||
			!strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q", err, c[1])
		}
	}
}

const xdmodColumns = "JobID,JobIDRaw,Cluster,Partition,QOS,Account,Group,GID,User,UID,Submit,Eligible,Start,End," +
	"Elapsed,ExitCode,State,NNodes,NCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,Timelimit,NodeList,JobName"

// TestPublicLogs checks that every row of a log is either a job or counted as skipped.
func TestPublicLogs(t *testing.T) {
	for _, c := range []struct {
		name       string
		rows, jobs int
		options    Options
	}{
		{name: "swf/KTH-SP2-1996-2.1-cln.swf.gz", rows: 28476, jobs: 28467},
		{name: "swf/metacentrum-wagap-2013.swf.gz", rows: 17900, jobs: 17898},
		{
			name: "sacct/xdmod-pozidriv.log.gz", rows: 11704, jobs: 10673,
			options: Options{Columns: strings.Split(xdmodColumns, ",")},
		},
		{name: "sacct/kabre.psv.gz", rows: 30376, jobs: 29418},
		{name: "sacct/sacct_dump2110.log", rows: 7, jobs: 1},
		{name: "sacct/sacct_submitline_multiline.log", rows: 13, jobs: 2},
		{name: "alibaba/batch_task-2017.csv.gz", rows: 80553, jobs: 67937},
	} {
		t.Run(c.name, func(t *testing.T) {
			log, err := Open(testenv.Shared(t, "data/"+c.name), c.options)
			if err != nil {
				t.Fatal(err)
			}
			rows := len(log.Jobs)
			for _, count := range log.Skipped {
				rows += count
			}
			if rows != c.rows || len(log.Jobs) != c.jobs {
				t.Errorf("%d jobs in %d rows, want %d in %d; skipped %v",
					len(log.Jobs), rows, c.jobs, c.rows, log.Skipped)
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range []string{
		swfSample, sacctSample, googleSample, alibabaSample, nativeSample, bitbrainsSample, azureSample, planetLabVM("7"),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		log, err := Read(strings.NewReader(text), Options{})
		if err != nil {
			return
		}
		ids, last := map[string]bool{}, time.Duration(0)
		for _, job := range log.Jobs {
			sound := job.Submit >= last && job.Runtime > 0 && job.Wait >= 0 && job.Requested >= 0 &&
				job.Submit+job.Wait+job.Runtime > 0 && job.Tasks > 0 && job.Each.CPU > 0 && job.Each.Memory >= 0
			if !sound || ids[job.ID] || log.Jobs[0].Submit != 0 {
				t.Fatalf("after %v came %+v", last, job)
			}
			ids[job.ID], last = true, job.Submit
		}
	})
}

func BenchmarkOpen(b *testing.B) {
	for _, name := range []string{
		"swf/LPC-EGEE-2004-1.2-cln.swf.gz", "sacct/kabre.psv.gz", "google/task_events", "planetlab/20110322.tar.gz",
	} {
		b.Run(filepath.Base(name), func(b *testing.B) {
			path := testenv.Shared(b, "data/"+name)
			b.ReportAllocs()
			for b.Loop() {
				log, err := Open(path, Options{})
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(len(log.Jobs)), "jobs")
			}
		})
	}
}
