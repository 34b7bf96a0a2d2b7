package diff

import (
	"strings"
	"testing"
)

func TestABusyRowIsJudgedByTheColumnsThatRest(t *testing.T) {
	t.Parallel()
	const settle = "--settle=600ms"
	var everyRow []wrongRow
	for id := range 100 {
		everyRow = append(everyRow, changed(keyOf("id", id+1), "email"))
	}
	cases := map[string]func(*testing.T, streamed){
		"one row": func(t *testing.T, s streamed) {
			s.keepBusy(t, "id = 7", "n = N - 1, email = NULL")
			wantRows(t, s.diff(t, "t", settle), "differ", []wrongRow{changed(keyOf("id", 7), "email")})
		},
		"every row": func(t *testing.T, s streamed) {
			s.keepBusy(t, "TRUE", "n = N - 1, email = NULL")
			wantRows(t, s.diff(t, "t", settle), "differ", everyRow)
		},
		"every row, and none is judged": func(t *testing.T, s streamed) {
			s.keepBusy(t, "TRUE", "n = N - 1")
			if got := s.diff(t, "t", settle); got.Result != "unknown" || got.Counts.Changing != 100 {
				t.Errorf("got %+v", got)
			}
		},
		"a row that vanishes": func(t *testing.T, s streamed) {
			s.keepBusy(t, "id = 7", "n = N - 1")
			r := watchDiff(t, s.env, func(note string) {
				if strings.Contains(note, "letting the copy settle") {
					execute(t, s.copied, "DELETE FROM t WHERE id = 7")
				}
			}, s.line("t", settle)...)
			wantRows(t, r.tables["t"], "differ", []wrongRow{{Key: keyOf("id", 7), Kind: "missing"}})
		},
	}
	runs := map[string]func(*testing.T){}
	for name, run := range cases {
		runs[name] = func(t *testing.T) { run(t, newStreamed(t, postgres, hundredRows[postgres]...)) }
	}
	atOnce(t, runs)
}
