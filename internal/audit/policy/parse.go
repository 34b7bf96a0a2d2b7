package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no zones of its own.

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
)

const (
	maxFileBytes = 1 << 20
	maxStreams   = 100
	// BigQuery bills this much for any query.
	leastBilled = 10 << 20
)

// Read returns a policy, or an error that has a line for each mistake.
func Read(r io.Reader) (*Policy, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > maxFileBytes {
		return nil, errors.New("it is over 1 MiB. Cover many tables with a pattern, such as public.order*")
	}
	root, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	d := &decoder{}
	p := d.policy(root)
	if len(d.mistakes) > 0 {
		return nil, errors.Join(d.mistakes...)
	}
	return p, nil
}

var bareStar = regexp.MustCompile(`match: *\*`)

func parseYAML(text []byte) (*yaml.Node, error) {
	var first, second yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(text))
	switch err := documents.Decode(&first); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("it is empty. A policy begins with a list of streams")
	case err != nil && bareStar.Match(text):
		line := 1 + bytes.Count(text[:bareStar.FindIndex(text)[0]], []byte("\n"))
		return nil, fmt.Errorf(`line %d: a pattern that begins with * needs quotes, as in match: "*"`, line)
	case err != nil:
		return nil,
			fmt.Errorf("%s. It must be YAML in UTF-8, indented with spaces", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if err := documents.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return nil, errors.New("it has a second document, after ---. List every stream in the first")
	}
	return first.Content[0], nil
}

func (d *decoder) policy(n *yaml.Node) *Policy {
	p := &Policy{MaxBytesPerDay: DefaultMaxBytesPerDay, KeepResults: DefaultKeepResults}
	given := d.object("the policy", n, map[string]setter{
		"maxBytesPerDay": d.size(&p.MaxBytesPerDay),
		"keepResults":    d.duration(&p.KeepResults, time.Second),
		"streams": d.list(func(n *yaml.Node) {
			s := d.stream(n)
			if s.Name != "" && slices.ContainsFunc(p.Streams, func(other *Stream) bool { return other.Name == s.Name }) {
				d.failf(n, "this stream is listed already. Put all its rules under one entry")
			}
			p.Streams = append(p.Streams, s)
		}),
	})
	d.require("the policy", n, given, "streams")
	if len(p.Streams) > maxStreams {
		d.failf(n, "a policy may have %d streams", maxStreams)
	}
	return p
}

var (
	streamName   = regexp.MustCompile(`^projects/[^/\s]+/locations/[^/\s]+/streams/[^/\s]+$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func (d *decoder) stream(n *yaml.Node) *Stream {
	s := &Stream{Readers: 1, MaxRowsPerSecond: DefaultMaxRowsPerSecond, Hours: Hours{zone: time.UTC}}
	var settle time.Duration
	given := d.object("a stream", n, map[string]setter{
		"stream": d.text(&s.Name, streamName,
			"write its full name, such as projects/acme/locations/us-central1/streams/shop"),
		"sourceUrlEnv": d.text(&s.SourceURLEnv, variableName,
			"write the name of the variable that holds the URL, such as SHOP_URL. A policy holds no secret"),
		"readers":          d.whole(&s.Readers, compare.MaxReaders),
		"maxRowsPerSecond": d.whole(&s.MaxRowsPerSecond, math.MaxInt32),
		"hours":            d.scalar(s.Hours.parse),
		"timeZone": d.scalar(func(text string) (err error) {
			s.Hours.zone, err = time.LoadLocation(text)
			if err != nil || text == "Local" {
				return errors.New("write a zone's name as the tz database has it, such as Europe/Berlin or UTC")
			}
			return nil
		}),
		"settle": d.duration(&settle, 0),
		"tables": d.list(func(n *yaml.Node) { s.Rules = append(s.Rules, d.rule(n)) }),
	})
	d.require("a stream", n, given, "stream", "tables")
	if given["settle"] {
		s.Settle = &settle
	}
	if s.MaxRowsPerSecond < s.Readers {
		d.failf(n, "maxRowsPerSecond is for all readers together, so it must be no less than their number")
	}
	return s
}

var anyText = regexp.MustCompile(`^.{1,500}$`)

func (d *decoder) rule(n *yaml.Node) *Rule {
	r := &Rule{Line: n.Line, MaxRepairPercent: DefaultMaxRepairPercent}
	given := d.object("a rule", n, map[string]setter{
		"match": d.text(&r.Match, anyText, "write a table's name or a pattern, such as public.order*"),
		"skip":  d.text(&r.Skip, anyText, "write one line that says why"),
		"every": d.duration(&r.Every, time.Second),
		"recent": func(_ string, n *yaml.Node) {
			r.Recent = d.recent(n)
		},
		"repair": func(name string, n *yaml.Node) {
			if n.Decode(&r.Repair) != nil {
				d.failf(n, "%s must be true or false", name)
			}
		},
		"maxRepairPercent": d.percent(&r.MaxRepairPercent),
		"skipColumns":      d.names(&r.SkipColumns),
		"keyColumns":       d.names(&r.KeyColumns),
		"destinationTable": d.scalar(func(text string) error {
			r.DestinationTable = text
			_, err := destination.ParseTableID(text)
			return err
		}),
	})
	d.require("a rule", n, given, "match")
	delete(given, "")
	switch skip := strings.ToLower(r.Skip); {
	case skip == "false" || skip == "no":
		d.failf(n, "skip takes the reason for skipping. To compare the tables, leave it out")
	case given["skip"] && given["match"] && len(given) > 2:
		d.failf(n, "a rule with skip takes only match besides")
	case given != nil && !given["skip"] && !given["every"]:
		d.failf(n, "a rule needs every, such as every: 7d, or else skip with a reason")
	case r.DestinationTable != "" && datastream.IsPattern(r.Match):
		d.failf(n, "destinationTable names the copy of one table, so match cannot be a pattern")
	}
	r.matches = datastream.Matcher(r.Match)
	return r
}

func (d *decoder) recent(n *yaml.Node) *Recent {
	r := &Recent{}
	given := d.object("recent", n, map[string]setter{
		"columns": d.names(&r.Columns), "last": d.duration(&r.Last, time.Second), "every": d.duration(&r.Every, time.Second),
	})
	if given != nil && len(r.Columns) == 0 {
		d.failf(n, "recent needs columns, such as [updated_at]")
	}
	if given["last"] != given["every"] {
		d.failf(n, "recent takes last and every together, such as last: 2d and every: 1d")
	}
	return r
}

func (d *decoder) text(into *string, form *regexp.Regexp, advice string) setter {
	return d.scalar(func(text string) error {
		if !form.MatchString(text) {
			return errors.New(advice)
		}
		*into = text
		return nil
	})
}

func (d *decoder) duration(into *time.Duration, least time.Duration) setter {
	const longest = 100 * 365 * 24 * time.Hour
	return d.scalar(func(text string) error {
		value, ok := config.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if !ok || value < least || value > longest {
			return errors.New("write a number and its unit, which is s, m, h or d, such as 12h or 7d")
		}
		*into = value
		return nil
	})
}

var groupedDigits = regexp.MustCompile(`^\d{1,3}([,_ ]\d{3})+$`)

func (d *decoder) whole(into *int, most int) setter {
	return d.scalar(func(text string) error {
		if groupedDigits.MatchString(text) {
			text = strings.NewReplacer(",", "", "_", "", " ", "").Replace(text)
		}
		value, err := strconv.Atoi(text)
		if err != nil || value < 1 || value > most {
			return fmt.Errorf("write a whole number from 1 to %d", most)
		}
		*into = value
		return nil
	})
}

func (d *decoder) size(into *int64) setter {
	return d.scalar(func(text string) error {
		value, err := humanize.ParseBytes(text)
		// The library drops commas, and would take 1,5TiB for ten times that.
		if err != nil || value < leastBilled || value > 1<<60 || strings.Contains(text, ",") {
			return errors.New("write a size from 10MiB, such as 500GiB or 1.5TiB")
		}
		*into = int64(value)
		return nil
	})
}

func (d *decoder) percent(into *float64) setter {
	return d.scalar(func(text string) error {
		value, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "%")), 64)
		if err != nil || !(value > 0 && value <= 100) {
			return errors.New("write a number above 0 and up to 100, such as 0.5")
		}
		*into = value
		return nil
	})
}
