package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/internal/cli/demo"
)

func (p *program) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", GroupID: groupTry, Args: cobra.NoArgs,
		Short: "Find and repair the damage in a sample table, and watch it heal itself, with no account and no network",
		Long: `Compares a sample table with its damaged copy, publishes a request for the wrong rows twice,
and compares them again. Datastream, Pub/Sub and BigQuery are emulated.
It exits 1 if the tables still differ, or the repair is not confirmed.`,
		Example: "  backfiller demo",
		RunE:    func(c *cobra.Command, _ []string) error { return p.demo(c.Context()) },
	}
}

func (p *program) demo(ctx context.Context) error {
	story := *p.Console
	story.JSON = false
	if p.JSON {
		story.Out = p.Err
	}
	ctx, cancel := waiting{timeout: time.Minute}.limit(ctx)
	defer cancel()
	result, err := demo.Run(ctx, &story)
	if result == nil {
		return err
	}
	if errors.Is(err, demo.ErrNotHealed) {
		err = exitError{exitNotDone, err}
	}
	return cmp.Or(p.Result(result, nil), context.Cause(ctx), err)
}
