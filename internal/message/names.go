package message

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// The parts of resource names. None can hold a slash or be a dot segment. Their lengths are checked
// apart, because counted repeats are slow to compile, and that would delay every cold start.
const (
	projectID  = `(?P<project>(?:[a-z0-9][a-z0-9.-]*:)?[a-z0-9][a-z0-9-]*)`
	locationID = `(?P<location>[a-z][a-z0-9-]*)`
	streamID   = `(?P<stream>\w[\w-]*)`
	objectID   = `(?P<object>\w[\w.-]*)`
	sourceID   = `(?P<source>\w[\w-]*)`
	parent     = `projects/` + projectID + `/locations/` + locationID
	fullParent = "projects/PROJECT/locations/LOCATION"
)

// nameForm is how one field may be written.
type nameForm struct {
	field       string
	pattern     *regexp.Regexp
	description string
}

var (
	objectForm = newForm("object", `(?:`+parent+`/streams/`+streamID+`/objects/)?`+objectID,
		"an ID, or "+fullParent+"/streams/STREAM/objects/ID")
	streamForm = newForm("stream", `(?:`+parent+`/streams/)?`+streamID, "an ID, or "+fullParent+"/streams/ID")
	sourceForm = newForm("source", `(?:`+parent+`/connectionProfiles/)?`+sourceID,
		"an ID, or "+fullParent+"/connectionProfiles/ID")
	locationForm = newForm("location", locationID, "a region, such as us-central1")
	projectForm  = newForm("project", projectID, "a project's ID or number")
)

func newForm(field, pattern, description string) nameForm {
	return nameForm{field, regexp.MustCompile(`^` + pattern + `$`), description}
}

// names is the parts of the resource names that a message gives, from whichever field.
type names struct{ project, location, stream, object, source string }

// readNames takes the fullest names first, so that the project keeps its name from them.
func readNames(m events.Message) (names, *refusal) {
	var n names
	r := cmp.Or(
		n.add(objectForm, m.Object), n.add(streamForm, m.Stream), n.add(sourceForm, m.Source),
		n.add(locationForm, m.Location), n.add(projectForm, m.Project),
	)
	return n, r
}

func (n *names) add(form nameForm, written string) *refusal {
	if written == "" {
		return nil
	}
	match := form.pattern.FindStringSubmatch(written)
	if match == nil {
		return invalid("%s must be %s", form.field, form.description)
	}
	parts := map[string]struct {
		known    *string
		maxBytes int
	}{
		"project": {&n.project, 164}, "location": {&n.location, 63},
		"stream": {&n.stream, 128}, "object": {&n.object, 256}, "source": {&n.source, 128},
	}
	for i, part := range form.pattern.SubexpNames() {
		if part == "" || match[i] == "" {
			continue
		}
		if len(match[i]) > parts[part].maxBytes {
			return invalid("%s must be %s, with at most %d bytes for the %s", form.field, form.description,
				parts[part].maxBytes, part)
		}
		known := parts[part].known
		*known = cmp.Or(*known, match[i])
		// Only Google can tell whether a project's ID and a number are the same project.
		if *known != match[i] && (part != "project" || isNumber(*known) == isNumber(match[i])) {
			return invalid("%s gives the %s %q, but a full name in the message gives %q", form.field, part, match[i], *known)
		}
	}
	return nil
}

func isNumber(s string) bool { return strings.Trim(s, "0123456789") == "" }

// fullName is empty unless every part is known.
func (n names) fullName(collection, id string) string {
	if n.project == "" || n.location == "" || id == "" {
		return ""
	}
	return "projects/" + n.project + "/locations/" + n.location + "/" + collection + "/" + id
}

// locate returns the stream, table or source that a message names, as far as it is well formed.
func locate(m events.Message, ownProject string) (ref datastream.Ref, source string, r *refusal) {
	n, r := readNames(m)
	if r != nil {
		return datastream.Ref{Table: m.Table}, "", r
	}
	n.project = cmp.Or(n.project, ownProject)
	ref = datastream.Ref{Stream: n.fullName("streams", n.stream), Table: m.Table, Object: n.object}
	source = cmp.Or(n.fullName("connectionProfiles", n.source), n.source)
	return ref, source, cmp.Or(checkTable(m, n), checkPlace(m, n))
}

func checkTable(m events.Message, n names) *refusal {
	switch {
	case m.Table != "" && m.Object != "":
		return invalid("table and object both name the table: give one of them")
	case slices.ContainsFunc(m.Tables, cannotNameTable):
		return invalid("a name in tables is blank or holds a control character: write schema.table as Datastream shows it")
	case m.Table != "" && cannotNameTable(m.Table):
		return invalid("table is blank or holds a control character: write schema.table as Datastream shows it")
	case n.source != "" && (n.stream != "" || m.Table != "" || m.Object != ""):
		return invalid("source does not go with stream, table or object: give one scope")
	case n.stream == "" && (m.Table != "" || m.Object != ""):
		return invalid("stream is missing: a table, or an object's ID, needs its stream")
	default:
		return nil
	}
}

func cannotNameTable(name string) bool {
	return strings.TrimSpace(name) == "" || strings.ContainsFunc(name, unicode.IsControl)
}

func checkPlace(m events.Message, n names) *refusal {
	switch {
	case n.stream == "" && n.source == "" && (m.Location != "" || m.Project != ""):
		return invalid("stream is missing: location and project only complete the ID of a stream or a source")
	case n.location == "" && (n.stream != "" || m.Project != ""):
		return invalid("location is missing: give it, or write the full name")
	case n.location != "" && n.project == "":
		return invalid("project is missing: give it, or write the full name")
	default:
		return nil
	}
}
