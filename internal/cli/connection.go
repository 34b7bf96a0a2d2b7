package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/selection"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/firestore"
	"github.com/backfiller/backfiller/internal/store/sqlitestore"
	"github.com/backfiller/backfiller/internal/store/status"
)

// connection says where a deployment is, and makes its clients. They are closed as the program ends.
type connection struct {
	// project is that of the streams, and of the deployment unless deploymentProject is set.
	project, deploymentProject  string
	requestsTopic, controlTopic string
	database                    string

	clients []io.Closer
	// sender is nil until a command has asked for a client.
	sender *sender
}

// connectionFlags adds the flags that find a deployment.
func (c *connection) connectionFlags(command *cobra.Command) {
	envFlag(command, &c.project, "project", "GOOGLE_CLOUD_PROJECT", "", "project of the stream, and of Backfiller")
	envFlag(command, &c.deploymentProject, "deployment-project", "BACKFILLER_DEPLOYMENT_PROJECT", "",
		"project of Backfiller, if it is another")
	envFlag(command, &c.requestsTopic, "requests-topic", "BACKFILLER_REQUESTS_TOPIC", "backfiller-requests",
		"topic ID or full name")
	envFlag(command, &c.controlTopic, "control-topic", "BACKFILLER_CONTROL_TOPIC", "backfiller-control",
		"topic ID or full name")
	envFlag(command, &c.database, "database", "BACKFILLER_DATABASE", "(default)", "Firestore database")
}

// home returns the project that Backfiller is deployed in.
func (c *connection) home() (string, error) {
	if project := cmp.Or(c.deploymentProject, c.project); project != "" {
		return project, nil
	}
	return "", misuse("which project is Backfiller in? Give --project, or set GOOGLE_CLOUD_PROJECT. " +
		"For a local one, run the export line that backfiller dev prints")
}

// topic returns the full name of a topic.
func (c *connection) topic(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	project, err := c.home()
	return "projects/" + project + "/topics/" + name, err
}

// sender is a run's one Pub/Sub client. It connects for the first message, so a command that sends
// nothing needs no Pub/Sub.
type sender struct {
	connection *connection

	mu     sync.Mutex
	pubSub *gcp.Sender
}

func (s *sender) connect(ctx context.Context) (*gcp.Sender, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pubSub != nil {
		return s.pubSub, nil
	}
	host, err := pubSubHost()
	if err != nil {
		return nil, err
	}
	s.pubSub, err = gcp.NewSender(context.WithoutCancel(ctx), gcp.ClientOptions(host)...)
	if err != nil {
		return nil, withLoginHint(err)
	}
	return s.pubSub, nil
}

// Send takes a topic's ID or its full name.
func (s *sender) Send(ctx context.Context, topic string, messages ...[]byte) ([]string, error) {
	topic, err := s.connection.topic(topic)
	if err != nil {
		return nil, err
	}
	pubSub, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := pubSub.Send(ctx, topic, messages...)
	if host := os.Getenv(pubSubEmulatorVariable); err != nil && host != "" {
		err = fmt.Errorf("%w\n%s is %s: check that backfiller dev, or your emulator, runs there and has the topic",
			err, pubSubEmulatorVariable, host)
	}
	return ids, err
}

// mayHaveSent is for the end of a run, when nothing is being sent any more.
func (c *connection) mayHaveSent() bool { return c.sender != nil && c.sender.pubSub != nil }

// openStore opens the deployment's Firestore database, or the SQLite file of backfiller dev.
func (c *connection) openStore(ctx context.Context) (store.Store, error) {
	if path := os.Getenv(localStoreVariable); path != "" {
		if _, err := os.Stat(path); err != nil {
			return nil, misuse("%s names no store; start backfiller dev first: %w", localStoreVariable, err)
		}
		s, err := sqlitestore.Open(ctx, path)
		if err != nil {
			return nil, err
		}
		c.clients = append(c.clients, s)
		return s, nil
	}
	project, err := c.home()
	if err == nil && os.Getenv(firestoreEmulatorVariable) == "" {
		_, err = pubSubHost()
	}
	if err != nil {
		return nil, err
	}
	s, err := firestore.Open(context.WithoutCancel(ctx), project, c.database,
		gcp.FirestoreOptions(os.Getenv(firestoreEmulatorVariable))...)
	if err != nil {
		return nil, withLoginHint(err)
	}
	c.clients = append(c.clients, s)
	return s, nil
}

func withLoginHint(err error) error {
	return fmt.Errorf("%w\nIf you have no credentials, run: gcloud auth application-default login", err)
}

func (c *connection) disconnect() {
	if c.mayHaveSent() {
		c.clients = append(c.clients, c.sender.pubSub)
	}
	for _, open := range c.clients {
		_ = open.Close() // Every call has had its answer.
	}
}

func (p *program) reader(ctx context.Context) (status.Reader, error) {
	s, err := p.openStore(ctx)
	return status.Reader{Store: s, Now: p.Now, Log: p.Log()}, err
}

func (p *program) client(ctx context.Context) (*client.Client, error) {
	reader, err := p.reader(ctx)
	return p.clientOf(reader), err
}

// clientOf returns a client that reads a store which is open already. All clients share one sender.
func (c *connection) clientOf(store status.Reader) *client.Client {
	if c.sender == nil {
		c.sender = &sender{connection: c}
	}
	return &client.Client{Sender: c.sender, RequestsTopic: c.requestsTopic, ControlTopic: c.controlTopic, Store: store}
}

func (p *program) openCatalog(ctx context.Context) (*client.Catalog, error) {
	host, err := emulatorHost(datastreamEmulatorVariable, "Datastream")
	if err != nil {
		return nil, err
	}
	catalog, err := client.OpenCatalog(ctx, p.Now, host)
	if err != nil {
		return nil, withLoginHint(err)
	}
	p.clients = append(p.clients, catalog)
	return catalog, nil
}

var errNoStream = misuse("which stream? Give --stream, or set %s", defaultStreamVariable)

// streamName completes and checks the name of a message's stream, as for a request.
func (p *program) streamName(m events.Message) (string, error) {
	m = p.defaults().Complete(events.Message{Stream: m.Stream, Location: m.Location, Table: selection.Unnamed, Full: true})
	if m.Stream == "" {
		return "", errNoStream
	}
	r, err := client.Read(m, p.Now(), 0)
	return r.Ref.Stream, err
}
