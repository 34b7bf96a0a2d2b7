package filter

import (
	"archive/zip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestTheZonesHoldEveryTimeThatAClockIsSetBack(t *testing.T) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	zones, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer zones.Close()
	checked := 0
	for _, file := range zones.File {
		zone, ok := loadZone(file.Name)
		if !ok || !strings.Contains(file.Name, "/") {
			continue
		}
		for _, s := range setBacksOf(zone) {
			checked++
			if ambiguity(s.at.Add(-s.step)) < s.step || ambiguity(s.at.Add(s.step-1)) < s.step {
				t.Fatalf("%s sets its clock back at %s: add it to zones.txt", file.Name, s.at)
			}
		}
	}
	if checked < 10_000 {
		t.Errorf("only %d changes were checked", checked)
	}
	if by := ambiguity(time.Date(2026, time.December, 24, 12, 0, 0, 0, time.UTC)); by != 0 {
		t.Errorf("an ordinary day is widened by %s", by)
	}
}
