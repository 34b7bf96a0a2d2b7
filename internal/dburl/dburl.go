// Package dburl reads the URL of a database server, and keeps its password out of messages.
package dburl

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
)

const connectTimeout = 10 * time.Second

// Server says how to connect to a database. It has one of the three configurations.
type Server struct {
	// Name is the URL without its password and parameters.
	Name       string
	PostgreSQL *pgx.ConnConfig
	// MySQL is also for MariaDB.
	MySQL *mysql.Config
	// Spanner is the full name of a database.
	Spanner string
}

// Parse checks a URL without connecting. Its errors never quote the URL.
func Parse(text string) (Server, error) {
	u, err := url.Parse(text)
	// A password with a bare / ? or # can parse, with parts of it in the host and what follows.
	if err != nil || u.Opaque != "" || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return Server{}, errors.New("the URL is not of the form SCHEME://USER:PASSWORD@HOST:PORT/DATABASE: " +
			"percent-encode any / ? # % @ or space in the password")
	}
	if _, err := url.ParseQuery(u.RawQuery); err != nil { // Otherwise a parameter such as tls would be dropped in silence.
		return Server{}, errors.New("the URL's parameters are malformed: put & between them, and percent-encode any ; or %")
	}
	shown := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
	if user := u.User.Username(); user != "" {
		shown.User = url.User(user)
	}
	s := Server{Name: shown.String()}
	switch u.Scheme {
	case "postgres", "postgresql":
		s.PostgreSQL, err = postgresConfig(u)
	case "mysql", "mariadb":
		s.MySQL, err = mysqlConfig(u)
	case "spanner":
		s.Spanner, err = spannerName(u)
	default:
		err = errors.New("the URL must begin with postgres://, mysql://, mariadb:// or spanner://")
	}
	if err != nil {
		return Server{}, err
	}
	return s, nil
}

var spannerDatabase = regexp.MustCompile(`^spanner://(projects/[\w.:-]+/instances/[\w-]+/databases/[\w-]+)/?$`)

func spannerName(u *url.URL) (string, error) {
	name := spannerDatabase.FindStringSubmatch(u.String())
	if name == nil {
		return "", errors.New("the URL is not of the form spanner://projects/P/instances/I/databases/D")
	}
	return name[1], nil
}

func postgresConfig(u *url.URL) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		return nil,
			errors.New(
				"the URL has a port or a parameter that PostgreSQL's driver refuses: check sslmode and any certificate files")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	return config, nil
}
