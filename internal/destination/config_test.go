package destination_test

import (
	"fmt"
	"testing"

	"github.com/backfiller/backfiller/internal/destination"
)

func TestCandidates(t *testing.T) {
	single := destination.Config{Kind: destination.KindBigQuery, Project: "p", Dataset: "d"}
	bySchema := destination.Config{Kind: destination.KindBigQuery, Project: "p"}
	prefixed := destination.Config{Kind: destination.KindBigQuery, Project: "p", Prefix: "cdc"}
	for _, c := range []struct {
		config             destination.Config
		schema, name, want string
	}{
		{single, "my-shop", "a.b$c/d@e+f", "[p.d.my-shop_a_b_c_d_e_f]"},
		{single, "", "Orders", "[p.d.Orders p.d._Orders]"},
		{bySchema, "my-shop", "orders", "[p.my_shop.orders]"},
		{bySchema, "", "Orders", "[]"},
		{prefixed, "public", "orders", "[p.cdc_public.orders p.cdcpublic.orders]"},
		{destination.Config{Kind: destination.KindOther}, "public", "orders", "[]"},
	} {
		if got := fmt.Sprint(c.config.Candidates(c.schema, c.name)); got != c.want {
			t.Errorf("%+v: got %s, want %s", c, got, c.want)
		}
	}
}

func TestOverrides(t *testing.T) {
	overrides, err := destination.ParseOverrides(" public.orders = `p.d.all`,\n eu:public.orders=example.com:p:d.eu, ")
	must(t, err)
	for stream, want := range map[string]string{"us": "p.d.all", "eu": "example.com:p.d.eu",
		"projects/p/locations/l/streams/eu": "example.com:p.d.eu"} {
		if got, _ := overrides.Lookup(stream, "public.orders"); got.String() != want {
			t.Errorf("for %s: got %s, want %s", stream, got, want)
		}
	}
	if got, found := overrides.Lookup("eu", "public.customers"); found {
		t.Errorf("got %s for another table", got)
	}
	for _, text := range []string{"orders", "=p.d.t", "eu:=p.d.t", "orders=d.t", "orders=p.d.t;x", "a=p.d.t,a=p.d.u"} {
		if _, err := destination.ParseOverrides(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
