package trace

import (
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func TestNativeUsageSurvivesWriting(t *testing.T) {
	log := read(t, "submit_s;runtime_s;cores;memory_bytes;Used cores;used_memory_bytes;cpi;disk_bytes_per_s\r\n"+
		"0;60;4;900;0,5 2;300;1,25;\r\n1;60;4;900;;;;5000\r\n2;60;4;900;;;;\r\n", Options{})
	job := func(id string, submit time.Duration, usage ...Usage) Job {
		return Job{ID: id, Submit: submit, Runtime: time.Minute, Tasks: 1, Each: need(4000, 900), Usage: usage}
	}
	want := []Job{
		job("1", 0, Usage{Steps: []Step{{500, 300}, {2000, 300}}, CPI: 1.25}),
		job("2", second, Usage{Steps: []Step{{4000, 900}}, Disk: 5000}), job("3", 2*second),
	}
	expect(t, log, "csv", nil, want...)
	var written strings.Builder
	if err := log.Write(&written); err != nil {
		t.Fatal(err)
	}
	expect(t, read(t, written.String(), Options{}), "csv", nil, want...)
}

func TestBorgWindowsBecomeTasks(t *testing.T) {
	log := read(t, "start_s,end_s,user,name,job,cpu_asked,cpu_mean,memory_asked,memory_peak,cpi,mpi\n"+
		"600,900,u,n,7,0.5,0.25,0.5,0.125,2,0.01\n600,900,u,n,7,0.5,0.125,0.5,0.25,,\n600,600,u,n,8,1,1,1,1,,\n"+
		"900,960,u,n,7,0.25,0.5,0.25,0.5,,\n", Options{Machine: need(8000, 800)})
	expect(t, log, "borg2019", map[Reason]int{NoRuntime: 1},
		Job{ID: "7.1", User: "u", Name: "n", Runtime: 300 * second, Tasks: 2, Each: need(4000, 400), Usage: []Usage{
			{Steps: []Step{{2000, 100}}, CPI: 2, MPI: 0.01}, {Steps: []Step{{1000, 200}}},
		}},
		Job{
			ID: "7.2", User: "u", Name: "n", Submit: 300 * second, Runtime: time.Minute, Tasks: 1, Each: need(4000, 400),
			Usage: []Usage{{Steps: []Step{{4000, 400}}}},
		})
	if notes := strings.Join(log.Notes, ""); !strings.Contains(notes, "1 windows used more") {
		t.Errorf("the raised request is not noted: %q", notes)
	}
}

func TestGoogleUsageAsksForItsPeakOverAllDays(t *testing.T) {
	const gib = protocol.GiB
	log, err := Open(folderOf(t, file{"vm_12_1", "10 25\r\n\r\n5 12.5\r\n"}, file{"vm_12_10", "30\t6,25"}), Options{})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, log, "google-usage", nil,
		Job{
			ID: "vm_12_1", Name: "12", Runtime: 2 * UseStep, Tasks: 1, Each: need(5000, 8*gib),
			Usage: []Usage{{Steps: []Step{{1600, 8 * gib}, {800, 4 * gib}}}},
		},
		Job{
			ID: "vm_12_10", Name: "12", Submit: 9 * 24 * time.Hour, Runtime: UseStep, Tasks: 1, Each: need(5000, 8*gib),
			Usage: []Usage{{Steps: []Step{{4800, 2 * gib}}}},
		})
}

func TestErrorsInUsageNameTheCause(t *testing.T) {
	const native = "submit_s,runtime_s,used_cores,used_memory_bytes\n"
	for text, want := range map[string]string{
		native + "0,9,1 x,5\n":       "is not a list",
		native + "0,9,1 -2,5\n":      "is not a list",
		native + "0,9,1 2,5 6 7\n":   "another number of steps",
		"start_s,cpu_mean\n1,2\n":    `lacks the column "end_s"`,
		"10 20\n10 NaN\n":            "line 2",
		"10 20\n\n10 20 30\n10 20\n": "line 3",
	} {
		if _, err := Read(strings.NewReader(text), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
