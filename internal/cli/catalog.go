package cli

import (
	"context"
	"os"

	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/gcp"
)

// emulatorHost returns a variable that names an emulator. It refuses to go without one while other
// services are local, since a rehearsal would then reach production.
func emulatorHost(variable, service string) (string, error) {
	host := os.Getenv(variable)
	if host == "" && anyEmulator() {
		return "", misuse("other services are local, but this would ask the real %s: set %s, "+
			"or unset the other emulators' variables", service, variable)
	}
	return host, nil
}

func (p *program) openCatalog(ctx context.Context) (*client.Catalog, error) {
	host, err := emulatorHost(datastreamEmulatorVariable, "Datastream")
	if err != nil {
		return nil, err
	}
	return p.catalogAt(ctx, host)
}

// catalogAt reaches an emulator or, given no host, Datastream itself.
func (p *program) catalogAt(ctx context.Context, host string) (*client.Catalog, error) {
	datastream, err := gcp.NewDatastream(context.WithoutCancel(ctx), p.now, gcp.ClientOptions(host)...)
	if err != nil {
		return nil, withLoginHint(err)
	}
	p.clients = append(p.clients, datastream)
	return &client.Catalog{Datastream: datastream, Pace: client.Pace(host)}, nil
}
