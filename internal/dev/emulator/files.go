package emulator

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // The driver.
)

// files keeps SQLite files open between uses, since opening one reads its whole schema. It holds no
// lock on them meanwhile, and notices a file that has been replaced. It is for one goroutine at a time.
type files map[string]openFile

type openFile struct {
	db   *sql.DB
	info os.FileInfo
}

func (f files) with(path, mode string, use func(context.Context, *sql.DB) error) error {
	uri, err := fileURI(path, mode)
	if err != nil {
		return err
	}
	open := f[uri]
	if info, _ := os.Stat(path); open.db == nil || !os.SameFile(info, open.info) {
		if open.db != nil {
			_ = open.db.Close() // Its file is gone.
		}
		delete(f, uri)
		open.db, err = sql.Open("sqlite", uri+"&_pragma=busy_timeout(3000)&_pragma=synchronous(OFF)")
		if err != nil {
			return err
		}
		open.db.SetMaxOpenConns(1)
	}
	err = use(context.Background(), open.db)
	open.info, _ = os.Stat(path) // Without it, the file is opened again.
	f[uri] = open
	return err
}

func (f files) close() (err error) {
	for _, open := range f {
		err = errors.Join(err, open.db.Close())
	}
	clear(f)
	return err
}

func fileURI(path, mode string) (string, error) {
	path, err := filepath.Abs(path)
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "mode=" + mode}
	return uri.String(), err
}
