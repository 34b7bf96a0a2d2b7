package dburl

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// mysqlParameters have PostgreSQL's names, but for tls. The driver would run any other as a SET statement.
var mysqlParameters = []string{"tls", "sslrootcert", "sslcert", "sslkey", "host"}

func mysqlConfig(u *url.URL) (*mysql.Config, error) {
	given := u.Query()
	for name := range maps.Keys(given) {
		if !slices.Contains(mysqlParameters, name) {
			return nil, errors.New("the parameters of a MySQL URL are " + strings.Join(mysqlParameters, ", "))
		}
	}
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.Timeout, config.Logger = connectTimeout, &mysql.NopLogger{}
	socket := given.Get("host")
	switch {
	case config.DBName == "" || u.Hostname() == "" && socket == "":
		return nil, errors.New("the URL must name a host and a database, as in mysql://USER:PASSWORD@HOST/DATABASE")
	case socket != "" && (u.Host != "" || !strings.HasPrefix(socket, "/")):
		return nil,
			errors.New("host is the path of a Unix socket, as in mysql://USER:PASSWORD@/DATABASE?host=/run/mysql.sock")
	case socket != "":
		config.Net, config.Addr = "unix", socket
	}
	return config, secure(config, given)
}

// secure never falls back to a connection that is not encrypted, or not verified, once a certificate has been given.
func secure(config *mysql.Config, given url.Values) (err error) {
	mode := given.Get("tls")
	hasFiles := given.Has("sslrootcert") || given.Has("sslcert") || given.Has("sslkey")
	switch {
	case !slices.Contains([]string{"", "true", "verify-ca", "skip-verify", "preferred", "false"}, mode):
		return errors.New("tls is true, verify-ca, skip-verify, preferred or false")
	case !hasFiles && mode != "verify-ca":
		config.TLSConfig = cmp.Or(mode, map[string]string{"tcp": "preferred", "unix": "false"}[config.Net])
		return nil
	case mode == "false" || mode == "preferred" || mode == "skip-verify" && given.Has("sslrootcert"):
		return errors.New("with that value of tls, a certificate would go unused: leave tls out, or give verify-ca")
	case mode == "verify-ca" && !given.Has("sslrootcert"):
		return errors.New("tls=verify-ca needs sslrootcert, the file of the authority that signed the server's certificate")
	}
	config.TLS = &tls.Config{InsecureSkipVerify: mode == "skip-verify"}
	if given.Has("sslrootcert") {
		config.TLS.RootCAs, err = readAuthorities(given.Get("sslrootcert"))
	}
	if err == nil && (given.Has("sslcert") || given.Has("sslkey")) {
		config.TLS.Certificates, err = readCertificate(given.Get("sslcert"), given.Get("sslkey"))
	}
	if mode == "verify-ca" {
		verifyOnlyAuthority(config.TLS)
	}
	return err
}

func readAuthorities(path string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	text, err := os.ReadFile(path)
	if err != nil || !pool.AppendCertsFromPEM(text) {
		return nil, errors.New("sslrootcert must be a readable file of certificates in PEM")
	}
	return pool, nil
}

func readCertificate(certificate, key string) ([]tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(certificate, key)
	if err != nil {
		return nil, errors.New("sslcert and sslkey must be readable files, with a certificate and its key in PEM")
	}
	return []tls.Certificate{pair}, nil
}

// verifyOnlyAuthority is for a server whose certificate does not name its address, as Cloud SQL's do not.
func verifyOnlyAuthority(config *tls.Config) {
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}
