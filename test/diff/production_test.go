package diff

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math/big"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestTheLeastGrantsAreEnoughToRepair(t *testing.T) {
	t.Parallel()
	for _, e := range engines {
		t.Run(string(e), func(t *testing.T) {
			t.Parallel()
			s := newStreamed(t, e, hundredRows[e]...)
			execute(t, s.copied, "DELETE FROM t WHERE id = 7")
			reader := s.source.asReader(t)
			if got := s.diff(t, "t", "--source", reader.String(), "--repair"); got.Result != "match" ||
				got.Counts.Repaired != 1 {
				t.Errorf("got %+v", got)
			}
		})
	}
}

// The pooler has two connections for the four readers, and for a client whose settings they must not change.
func TestThroughPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	both := newDatabases(t, pair{postgres, postgres})
	for _, db := range both {
		db.run(t, "CREATE TABLE t (id int PRIMARY KEY, at timestamptz)",
			"INSERT INTO t SELECT i, timestamptz '2026-11-01 08:00Z' + i * interval '1s' FROM generate_series(1, 20000) i")
	}
	both[copySide].run(t, "UPDATE t SET at = at + interval '1h' WHERE id = 77")
	pooled := withDatabase(t, testenv.PgBouncer(t), strings.TrimPrefix(both[sourceSide].url.Path, "/"))
	other := open(t, "pgx", pooled.String()+"&default_query_exec_mode=simple_protocol")
	repeat(t, time.Millisecond, func() error {
		var settings string
		err := other.QueryRow("SELECT concat_ws(' ', current_setting('TimeZone'), current_setting('statement_timeout'), " +
			"current_setting('transaction_read_only'))").Scan(&settings)
		if err == nil && settings != testenv.Zone+" 0 off" {
			t.Errorf("another client was left with %s", settings)
		}
		return err
	})
	for _, method := range []string{"rows", "sums"} {
		r := runDiff(t, nil, "--source", pooled.String(), "--destination", both[copySide].url.String(),
			"--table=public.t", "--settle=1ms", "--readers=4", "--method", method)
		wantRows(t, r.tables["t"], "differ", []wrongRow{changed(keyOf("id", 77), "at")})
	}
}

// It is not parallel, since another test pauses the standby.
func TestOnAStandbyWhoseRecoveryCancelsQueries(t *testing.T) {
	primaryURL, standbyURL := testenv.PostgresWithStandby(t)
	source, copied := newPostgres(t, primaryURL), newDatabase(t, postgres)
	source.run(t, hundredRows[postgres]...)
	source.run(t, `CREATE FUNCTION passes(id int) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
			WHILE id = 50 AND NOT pg_try_advisory_xact_lock_shared(1) LOOP PERFORM pg_sleep(0.01); END LOOP;
			RETURN true;
		END $$`, "CREATE VIEW held AS SELECT * FROM t WHERE passes(id)")
	copied.run(t, hundredRows[postgres]...)
	copied.run(t, "UPDATE t SET n = 1 WHERE id = 77", "ALTER TABLE t RENAME TO held")
	standby := withDatabase(t, standbyURL, strings.TrimPrefix(source.url.Path, "/"))
	control := open(t, "pgx", standbyURL)
	replay := func() error {
		var written string
		if err := source.QueryRow("SELECT pg_current_wal_lsn()").Scan(&written); err != nil {
			return err
		}
		_, err := control.Exec(until("pg_last_wal_replay_lsn() >= '" + written + "'"))
		return err
	}
	must(t, replay())
	holder := open(t, "pgx", standby.String())
	execute(t, holder, "SELECT pg_advisory_lock(1)")

	// The scan is held at row 50, so the standby can replay this lock only by cancelling it.
	cancelled := make(chan error, 1)
	go func() {
		defer holder.Close()
		_, notHeld := control.Exec(until("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')"))
		_, notLocked := source.Exec("ALTER TABLE t ADD later int")
		cancelled <- errors.Join(notHeld, notLocked, replay())
	}()
	r := runDiff(t, nil, "--source", standby.String(), "--destination", copied.url.String(),
		"--table=public.held", "--key-columns=id", "--settle=1ms")
	wantRows(t, r.tables["held"], "differ", []wrongRow{changed(keyOf("id", 77), "n")})
	must(t, <-cancelled)
	execute(t, control, until("(SELECT sum(confl_lock) > 0 FROM pg_stat_database_conflicts)"))
}

// until is a statement that waits for a condition, for a minute at most.
func until(condition string) string {
	return `DO $$ BEGIN
		WHILE NOT ` + condition + ` LOOP
			ASSERT clock_timestamp() < now() + '1 minute';
			PERFORM pg_sleep(0.01), pg_stat_clear_snapshot();
		END LOOP;
	END $$`
}

// issue returns a certificate and its key in PEM. Without a signer it is an authority's.
func issue(t *testing.T, name string, signer *authority) authority {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(time.Now().UnixNano()), Subject: pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true,
	}
	if signer == nil {
		template.IsCA, template.KeyUsage, signer = true, x509.KeyUsageCertSign, &authority{template: template, key: key}
	} else {
		template.DNSNames = []string{name}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, signer.template, key.Public(), signer.key)
	must(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return authority{template, key,
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))}
}

type authority struct {
	template            *x509.Certificate
	key                 *ecdsa.PrivateKey
	certificate, secret string
}

func TestMySQLTakesAPrivateAuthorityAClientCertificateAndASocket(t *testing.T) {
	t.Parallel()
	dir, ours, other := t.TempDir(), issue(t, "ours", nil), issue(t, "other", nil)
	server, client := issue(t, "localhost", &ours), issue(t, "client", &ours)
	for name, text := range map[string]string{
		"ca": ours.certificate, "other": other.certificate, "server": server.certificate, "server-key": server.secret,
		"client": client.certificate, "client-key": client.secret,
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	address := testenv.OwnMySQL(t, "--ssl-ca="+dir+"/ca", "--ssl-cert="+dir+"/server", "--ssl-key="+dir+"/server-key")
	admin := database{DB: open(t, "mysql", "root@tcp("+address+")/test")}
	admin.run(t, "CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE copied (id int PRIMARY KEY)",
		"CREATE USER signed IDENTIFIED BY 'secret' REQUIRE X509", "GRANT SELECT ON test.* TO signed")
	var socket string
	must(t, admin.QueryRow("SELECT @@socket").Scan(&socket))

	byAddress := "mysql://signed:secret@" + address + "/test?"
	byName := strings.Replace(byAddress, "127.0.0.1", "localhost", 1)
	own := "&sslcert=" + dir + "/client&sslkey=" + dir + "/client-key"
	for source, want := range map[string]string{
		byName + "sslrootcert=" + dir + "/ca" + own:                     "",
		byAddress + "tls=verify-ca&sslrootcert=" + dir + "/ca" + own:    "",
		"mysql://root@/test?host=" + url.QueryEscape(socket):            "",
		byAddress + "sslrootcert=" + dir + "/ca" + own:                  "cannot validate certificate for 127.0.0.1",
		byAddress + "tls=verify-ca&sslrootcert=" + dir + "/other" + own: "unknown authority",
		byName + "sslrootcert=" + dir + "/ca":                           "Access denied",
		byName + "tls=false&sslrootcert=" + dir + "/ca":                 "would go unused",
		byName + "sslrootcert=" + dir + "/nothing":                      "sslrootcert must be a readable file",
	} {
		if testenv.KindOfMySQL() == testenv.MySQL57 && strings.HasPrefix(source, "mysql://signed") {
			continue // The build at hand does not take up TLS with these certificates.
		}
		said, err := command(t, nil, "diff", "--source", source, "--destination", "mysql://root@"+address+"/test",
			"--table=test.t", "--destination-table=copied").CombinedOutput()
		if (err == nil) != (want == "") || !strings.Contains(string(said), want) || strings.Contains(string(said), "secret") {
			t.Errorf("%s: %v: %s", source, err, said)
		}
	}
}
