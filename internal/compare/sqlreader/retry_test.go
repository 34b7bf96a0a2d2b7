package sqlreader

import (
	"context"
	"io"
	"math"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/compare/readertest"
	"github.com/backfiller/backfiller/internal/schema"
)

// proxy stands before a server, and cuts each connection once it has passed on limit bytes of answers.
type proxy struct {
	url                string
	limit, connections atomic.Int64
}

func newProxy(f fixture) *proxy {
	u, err := url.Parse(f.url)
	f.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	f.Cleanup(func() { listener.Close() })
	p := &proxy{url: strings.Replace(f.url, u.Host, listener.Addr().String(), 1)}
	p.limit.Store(math.MaxInt64)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.connections.Add(1)
			go p.serve(client, u.Host)
		}
	}()
	return p
}

func (p *proxy) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.CopyN(client, server, p.limit.Load())
}

func TestABrokenConnectionGivesEachRowOnce(t *testing.T) {
	forEach(t, servers, func(t *testing.T, f fixture) {
		name, ids := f.numbers(4000)
		p := newProxy(f)
		f.url = p.url
		p.limit.Store(14_000)
		for _, name := range []string{name, f.create("CREATE VIEW @ AS SELECT * FROM " + name)} {
			r := f.reader(name, Options{MaxChunkRows: 300})
			before := p.connections.Load()
			f.equal(name, ids, f.sorted(r, query(r, "id")))
			if p.connections.Load() < before+2 {
				t.Error("the connection was not cut")
			}
		}

		r := f.reader(name, Options{MaxChunkRows: 300})
		q := query(r, "id")
		var keys [][]events.Value
		for _, id := range ids {
			keys = append(keys, []events.Value{events.Text(id)})
		}
		q.Keys = readertest.Keys(keys...)
		f.equal("by keys", ids, slices.Compact(f.sorted(r, q)))

		var warnings []string
		r = f.reader(name, Options{Warn: func(w string) { warnings = append(warnings, w) }})
		p.limit.Store(0)
		if _, err := read(t.Context(), r, query(r, "id")); err == nil ||
			!strings.Contains(err.Error(), "giving up") || len(warnings) != 1 {
			t.Errorf("without a server, the error is %v and the warnings are %q", err, warnings)
		}
	})
}

func TestASlowStretchOfAConditionIsReadInWindows(t *testing.T) {
	forEach(t, servers, func(t *testing.T, f fixture) {
		// Testing each of the first rows takes 5 ms or more, so no page gets past them in its time to search.
		const rows, chunk = 4000, 60
		name, _ := f.numbers(rows)
		script := "CREATE FUNCTION @_slow(n int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN IF n < 250 THEN PERFORM " +
			"pg_sleep(0.005); END IF; RETURN n; END'"
		if f.engine == schema.MySQL {
			script = "CREATE FUNCTION @_slow(n int) RETURNS int DETERMINISTIC RETURN IF(n < 250, n + SLEEP(0.005), n)"
		}
		view := f.create(script + "; CREATE VIEW @ AS SELECT id, @_slow(n) AS n FROM " + name)
		var counts []int
		r := f.recording(view, Options{MaxChunkRows: chunk}, &counts)
		r.table.Unique = []dialect.Index{{Primary: true, Columns: r.table.Columns[:1]}} // The view is as unique as its table.
		f.equal("rows", []string{"2", "250", "4000"}, f.sorted(r, f.where(query(r, "id"), "n IN (2, 250, 4000)")))
		// A window takes two statements, and counts all its rows. Pages take over again.
		if len(counts) < 2*firstDetour || len(counts) >= 2*rows/chunk || slices.Max(counts) < chunk/2 {
			t.Errorf("the statements read %v rows", counts)
		}
	})
}

func TestALockedTableTimesOut(t *testing.T) {
	forEach(t, servers, func(t *testing.T, f fixture) {
		name, ids := f.numbers(3)
		lock, unlock := "BEGIN; LOCK TABLE "+name, "ROLLBACK"
		if f.engine == schema.MySQL {
			lock, unlock = "LOCK TABLES "+name+" WRITE", "UNLOCK TABLES"
		}
		r := f.reader(name, Options{StatementTimeout: 150 * time.Millisecond})
		conn, err := f.admin.Conn(t.Context())
		f.must(err)
		defer conn.Close()
		_, err = conn.ExecContext(t.Context(), lock)
		f.must(err)
		ctx, cancel := context.WithTimeout(t.Context(), dialect.SilenceMargin) // It is the server that must give up.
		defer cancel()
		if _, err := read(ctx, r, query(r, "id")); err == nil || !strings.Contains(err.Error(), "took over 150ms") {
			t.Errorf("got %v", err)
		}
		_, err = conn.ExecContext(t.Context(), unlock)
		f.must(err)
		f.equal("afterwards", ids, f.sorted(r, query(r, "id")))
	})
}
