package trace

import (
	"archive/tar"
	"bytes"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

const (
	bitbrainsHeader = "Timestamp [ms];\tCPU cores;\tCPU capacity provisioned [MHZ];\tCPU usage [MHZ];\t" +
		"CPU usage [%];\tMemory capacity provisioned [KB]\r\n"
	bitbrainsSample = bitbrainsHeader +
		"1375308176;\t2;\t4000.0;\t500.000;\t12.5;\t1024.0\r\n" +
		"1375308477;\t2;\t4000.0;\t4400;\t110;\t1024.0\r\n" +
		"1375309210;\t2;\t4000.0;\t1000;\t25;\t2048.0\r\n" +
		"1375309499;\t2;\t4000.0;\t3000;\t75;\t1024.0\r\n"
	azureSample = "a/1,sub,dep,300,1800,99,25,50,Interactive,2,1.75\r\n" +
		"b+2,sub,dep,600,900,99,50,50,Unknown,>24,>64\r\nc,sub,dep,600,600,1,1,1,Unknown,1,1\r\n"
	azureReadings = "600,a/1,1,99,75\n0,a/1,1,99,10\n600,other,1,2,1.5\n"
)

func planetLabVM(percent string) string { return strings.Repeat(percent+"\n", planetLabSteps) }

// file is a name and a content.
type file [2]string

func folderOf(t *testing.T, files ...file) string {
	t.Helper()
	folder := t.TempDir()
	for _, f := range files {
		if err := os.WriteFile(filepath.Join(folder, f[0]), []byte(f[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func archiveOf(t *testing.T, files ...file) string {
	t.Helper()
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: "day/" + f[0], Size: int64(len(f[1]))}); err != nil {
			t.Fatal(err)
		}
		if _, err := io.WriteString(archive, f[1]); err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return zipped(t, packed.String())
}

// expectVMs reads the files both as a folder and as an archive.
func expectVMs(t *testing.T, files []file, format, note string, jobs ...Job) {
	t.Helper()
	unpacked, err := Open(folderOf(t, files...), Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, log := range []*Trace{unpacked, read(t, archiveOf(t, files...), Options{})} {
		if log.Format != format || !strings.Contains(strings.Join(log.Notes, ""), note) || len(log.Jobs) != len(jobs) {
			t.Fatalf("got %d jobs of %s, noting %q", len(log.Jobs), log.Format, log.Notes)
		}
		for i, job := range log.Jobs {
			if !reflect.DeepEqual(job, jobs[i]) {
				t.Errorf("got %+v %+v\nwant %+v %+v", job, job.Profile, jobs[i], jobs[i].Profile)
			}
		}
		if err := log.Write(io.Discard); err == nil {
			t.Error("Write dropped the VMs' use")
		}
	}
}

func TestPlanetLabGivesSizesInNameOrder(t *testing.T) {
	vm := func(id string, use float32, clock protocol.MHz, mebibytes protocol.Bytes) Job {
		return Job{
			ID: id, Runtime: 24 * time.Hour, Tasks: 1, Each: need(protocol.Core, mebibytes*protocol.MiB),
			Profile: vmProfile(slices.Repeat([]float32{use}, 288), clock),
		}
	}
	files := []file{
		{"e", planetLabVM("100")}, {"._e", "\x00"}, {"a", planetLabVM("0")}, {"d", planetLabVM("12,5")},
		{"B", "\ufeff" + planetLabVM("25\r") + "\r\n"}, {"c", zipped(t, planetLabVM("50"))},
	}
	expectVMs(t, files, "planetlab", "", vm("B", 0.25, 2500, 870), vm("a", 0, 2500, 870), vm("c", 0.5, 2000, 1740),
		vm("d", 0.125, 2000, 1740), vm("e", 1, 1000, 1740))
}

func TestBitbrainsIsResampled(t *testing.T) {
	files := []file{
		{"1.csv", bitbrainsSample}, {"2.csv", bitbrainsHeader + "1375308500000;\t1;\t2000;\t500;\t25;\t1024\n"},
		{"off.csv", bitbrainsHeader + "1375308176;\t0;\t0;\t0;\t0;\t0\n"},
	}
	expectVMs(t, files, "bitbrains", "1 readings over 100%",
		Job{
			ID: "1", Runtime: 5 * UseStep, Tasks: 1, Each: need(2000, 2*protocol.MiB),
			Profile: vmProfile([]float32{0.125, 1, 1, 1, 0.5}, 2000),
		},
		Job{
			ID: "2", Submit: UseStep, Runtime: UseStep, Tasks: 1, Each: need(1000, protocol.MiB),
			Profile: vmProfile([]float32{0.25}, 2000),
		})
}

func TestAzureUsesTheMeanWhereItHasNoReading(t *testing.T) {
	a := Job{
		ID: "a/1", User: "sub", Name: "dep", Runtime: 5 * UseStep, Tasks: 1, Each: need(2000, 1792*protocol.MiB),
		Profile: vmProfile([]float32{0.25}, 0),
	}
	b := Job{
		ID: "b+2", User: "sub", Name: "dep", Submit: UseStep, Runtime: UseStep, Tasks: 1,
		Each: need(24000, 64*protocol.GiB), Profile: vmProfile([]float32{0.5}, 0),
	}
	vms := file{"vmtable.csv", azureSample}
	expectVMs(t, []file{vms}, "azure", "without CPU readings", a, b)
	a.Profile.Use = []float32{0.25, 0.75, 0.25}
	expectVMs(t, []file{vms, {"vm_cpu_readings.csv", azureReadings}}, "azure", "5 of 6 steps have no CPU reading", a, b)
}

func TestErrorsInVMsNameTheFileAndTheLine(t *testing.T) {
	good := file{"good", planetLabVM("1")}
	whole := archiveOf(t, good, file{"more", planetLabVM("2")})
	for want, text := range map[string]string{
		`"day/bad": line 2: "x" is not a percentage`: archiveOf(t, good, file{"bad", "1\nx\n"}),
		`line 1: "101" is not a percentage`:          planetLabVM("101"),
		`"day/bad": it has 2 percentages`:            archiveOf(t, good, file{"bad", "1\n2\n"}),
		"over 64 KiB":                                strings.Repeat("1\n", headSize),
		"one PlanetLab day at a time":                archiveOf(t, good, file{"next/good", good[1]}),
		"cut short":                                  whole[:len(whole)-4],
		"holds no files":                             archiveOf(t, file{".hidden", "1"}),
		`line 3, column "CPU usage [MHZ]": "-1" is`:  strings.Replace(bitbrainsSample, "4400", "-1", 1),
		"over 50 years apart":                        strings.Replace(bitbrainsSample, "1375308477", "4e9", 1),
		"also holds the VM table":                    azureReadings,
		`line 2, column "vm deleted": "soon"`:        strings.Replace(azureSample, "900", "soon", 1),
		`line 4, column "vm deleted": the cell is`:   azureSample + "d,sub,dep,0\n",
	} {
		if _, err := Read(strings.NewReader(text), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPublicVMs(t *testing.T) {
	for name, want := range map[string]int{
		"planetlab/20110303.tar.gz": 1052, "bitbrains/rnd-2013-8.tar.gz": 30, "azure": 10,
	} {
		log, err := Open(testenv.Shared(t, "data/"+name), Options{})
		if err != nil {
			t.Fatal(err)
		}
		sum, count := 0.0, 0.0
		for _, job := range log.Jobs {
			if job.Submit%UseStep != 0 || slices.Min(job.Profile.Use) < 0 || slices.Max(job.Profile.Use) > 1 {
				t.Errorf("%s: VM %s starts between steps, or uses what it does not have", name, job.ID)
			}
			for _, use := range job.Profile.Use {
				sum, count = sum+float64(use), count+1
			}
		}
		const published = 12.31 // Beloglazov and Buyya, Table II
		if mean := 100 * sum / count; len(log.Jobs) != want || log.Format == "planetlab" && math.Abs(mean-published) > 0.005 {
			t.Errorf("%s has %d VMs that use %.3f%%; skipped %v", name, len(log.Jobs), mean, log.Skipped)
		}
	}
}
