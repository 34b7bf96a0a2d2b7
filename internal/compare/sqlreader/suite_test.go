package sqlreader

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/compare/readertest"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestSuite(t *testing.T) {
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			run := readertest.Run
			if newFixture(t, engine).is(testenv.MySQL57) {
				run = readertest.RunPadded
			}
			run(t, func(t *testing.T, table readertest.Table) compare.Reader {
				f := newFixture(t, engine)
				return f.reader(f.load(table), Options{MaxChunkRows: 4})
			})
		})
	}
}

func (f fixture) load(table readertest.Table) string {
	mysqlTypes := map[readertest.Type]string{
		readertest.Text: "varchar(100) COLLATE utf8mb4_0900_bin", readertest.Instant: "timestamp(6)",
		readertest.Bytes: "blob",
	}
	definitions := each(table.Columns, func(c readertest.Column) string {
		if own, ok := mysqlTypes[c.Type]; ok && f.engine == schema.MySQL {
			return dialect.QuoteName(c.Name) + " " + own
		}
		return dialect.QuoteName(c.Name) + " " + string(c.Type)
	})
	key := strings.Join(table.KeyNames(), ", ")
	name := f.create(fmt.Sprintf("CREATE TABLE @ (%s, PRIMARY KEY (%s))", strings.Join(definitions, ", "), key))
	for _, row := range table.Rows {
		var args []any
		var places []string
		for i, value := range row {
			place := "?"
			if f.engine == schema.PostgreSQL {
				place = fmt.Sprint("$", i+1)
			}
			var arg any = literalText(value)
			switch typ := table.Columns[i].Type; {
			case value.Kind() == events.KindNull:
				arg = nil
			case typ == readertest.Bytes && f.engine != schema.PostgreSQL:
				place, arg = "unhex(?)", value.String()[2:]
			}
			args, places = append(args, arg), append(places, place)
		}
		f.exec("INSERT INTO "+name+" VALUES ("+strings.Join(places, ", ")+")", args...)
	}
	return name
}
