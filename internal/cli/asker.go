package cli

import (
	"cmp"
	"os"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
)

const requestedByVariable = "BACKFILLER_REQUESTED_BY"

// asker holds the flags that say who sends a message, and why.
type asker struct{ requestedBy, note string }

func (a *asker) addFlags(c *cobra.Command) {
	c.Flags().StringVar(&a.note, "note", "", "why, for others to read")
	c.Flags().StringVar(&a.requestedBy, "requested-by", "", "who asks (default: your login and this machine's name) [$"+
		requestedByVariable+"]")
}

// signed returns a message with who asks and why, where it does not say so itself.
func (a asker) signed(m events.Message) events.Message {
	m.Note = cmp.Or(m.Note, a.note)
	m.RequestedBy = cmp.Or(m.RequestedBy, a.requestedBy, os.Getenv(requestedByVariable))
	if m.RequestedBy == "" {
		m.RequestedBy = login()
	}
	return m
}

// login is such as "ana@laptop". It leaves out what the system does not tell.
func login() string {
	name := cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"))
	if name == "" {
		if current, err := user.Current(); err == nil {
			name = current.Username
		}
	}
	host, _ := os.Hostname()
	return shorten(words("@", name, host), events.MaxRequestedByBytes/4) // A character has four bytes at most.
}

func addPriorityFlag(c *cobra.Command, into *string, byDefault string) {
	c.Flags().StringVar(into, "priority", "", "high, normal or low (default: "+byDefault+")")
	complete(c, "priority", string(events.PriorityHigh), string(events.PriorityNormal), string(events.PriorityLow))
}
