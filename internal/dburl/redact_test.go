package dburl_test

import (
	"testing"

	"github.com/backfiller/backfiller/internal/dburl"
)

func TestRedact(t *testing.T) {
	for _, c := range []struct{ url, text, want string }{
		{"postgres://me:s3cret!@db/shop", "at postgres://me:s3cret!@db/shop: s3cret!", "at postgres://me@db/shop: xxxxx"},
		{"postgres://me:table@db/shop", "no table in postgres://me:table@db/shop or me:table@db",
			"no table in postgres://me@db/shop or me:xxxxx@db"},
		{"postgres://postgres:postgres@db/shop", "postgres://postgres:postgres@db/shop", "postgres://postgres@db/shop"},
		{"mysql://me:a%2Fb%40c-d@db/shop", "a/b@c-d or a%2Fb%40c-d", "xxxxx or xxxxx"},
		{"postgres://db/shop?password=open+sesame", "open sesame, password=open+sesame", "xxxxx, password=xxxxx"},
		{"postgres://me:p@ss/w0rd@db/shop", "postgres://me:p@ss/w0rd@db/shop has p@ss/w0rd", "(a malformed URL) has xxxxx"},
		{`postgres://me:a"b@db/shop`, `invalid "postgres://me:a\"b@db/shop"`, `invalid "(a malformed URL)"`},
		{"host=db password='a b c d'", "stat host=db password='a b c d'", "stat (a malformed URL)"},
		{"me:pw@tcp(db)/shop", "stat me:pw@tcp(db)/shop", "stat (a malformed URL)"},
		{"shop.db", "reading shop.db", "reading shop.db"},
		{"", "nothing", "nothing"},
	} {
		if got := dburl.Redact(c.text, c.url); got != c.want {
			t.Errorf("Redact(%q, %q) = %q, want %q", c.text, c.url, got, c.want)
		}
	}
}
