package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/store/status"
)

func (p *program) listCommand() *cobra.Command {
	var s search
	var limit int
	var all bool
	var token string
	c := &cobra.Command{
		Use: "list", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "Find requests, ended or not, the latest to change first",
		Long:  "Each flag narrows the list. A run reads only so much of the history, and says so if there may be more.",
		Example: `  backfiller list --state failures --since 12h
  backfiller list --table public.orders --limit 10
  backfiller list --batch outage --state rejected,expired --all --json`,
		RunE: func(c *cobra.Command, _ []string) error {
			q, err := s.query(p.Now())
			if err != nil {
				return err
			} else if limit < 1 || limit > client.MaxFound {
				return misuse("--limit must be from 1 to %d", client.MaxFound)
			}
			q.PageToken = token
			if all {
				limit = client.MaxFound
			}
			cl, err := p.client(c.Context())
			if err != nil {
				return err
			}
			return p.list(c.Context(), cl, &s, q, limit)
		},
	}
	s.addFlags(c)
	c.Flags().StringVar(&s.verification, "verification", "",
		"only with this `result`: confirmed, partial, empty or unchecked")
	c.Flags().StringVar(&s.waiting, "waiting", "", "only those that wait for this `reason`, such as PAUSED, or for any")
	c.Flags().IntVar(&limit, "limit", status.DefaultListSize, "most requests to list")
	c.Flags().BoolVar(&all, "all", false, "read on to the end of the history")
	c.Flags().StringVar(&token, "page-token", "", "go on where an earlier run stopped")
	c.MarkFlagsMutuallyExclusive("limit", "all")
	p.connectionFlags(c)
	return c
}

func (p *program) list(ctx context.Context, c *client.Client, s *search, q status.Query, limit int) error {
	found, err := c.Find(ctx, q, limit)
	if errors.Is(err, status.ErrPageToken) {
		return misuse("--page-token: %w", status.ErrPageToken)
	} else if err != nil {
		return err
	}
	err = p.Result(found, func() { p.sayList(found.Requests) })
	if found.NextPageToken == "" {
		p.Note("%s.", prose.Count(len(found.Requests), "request"))
	} else {
		p.Note("%s so far, and there may be more%s. --all reads to the end. For the next page: %s",
			prose.Count(len(found.Requests), "request"), before(found.SearchedTo),
			p.commandLine("list", append(s.arguments(), "--page-token", found.NextPageToken)...))
	}
	if (s.batch != "" || !q.Since.IsZero()) && slices.ContainsFunc(found.Requests, awaitsRetry) {
		p.Note("To retry what is left undone: %s", p.commandLine("retry", s.arguments()...))
	}
	return err
}

func before(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return " from before " + prose.Time(t)
}

// awaitsRetry leaves out a cancelled request, which somebody meant to end.
func awaitsRetry(r events.ListedRequest) bool {
	return r.Retryable() && r.State != events.StateCancelled && r.Retry == nil
}

func (p *program) sayList(requests []events.ListedRequest) {
	rows := [][]string{{"CHANGED", "TABLE", "REQUEST", "STATE", "REASON", "VERIFICATION", "RETRIED",
		"PRIORITY", "BY", "NOTE"}}
	for _, r := range requests {
		retried := ""
		if r.Retry != nil {
			retried = "as " + prose.Join(" by ", r.Retry.ID, r.Retry.RequestedBy) + ": " + string(r.Retry.State)
		} else if r.Retryable() {
			retried = "no"
		}
		verification := prose.Tally(r.Verifications)
		if v := r.Verification; v != nil {
			verification = prose.Join(": ", string(v.Result), string(v.Reason))
		}
		by := r.RequestedBy
		if r.CancelledBy != "" {
			by = prose.Join(", ", by, "cancelled by "+r.CancelledBy)
		}
		rows = append(rows, []string{
			prose.Time(r.ChangedAt), describe.Table(r.Request), r.ID,
			prose.Join(" ", string(r.State), describe.Parts(r.Request)), string(r.Reason),
			verification, retried, string(r.Priority), by, prose.Shorten(cmp.Or(r.CancelNote, r.Note), maxNoteShown),
		})
	}
	p.List("", rows)
}
