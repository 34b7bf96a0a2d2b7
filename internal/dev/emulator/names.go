package emulator

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// StreamName returns a stream's full name, with the project's ID.
func (e *Emulator) StreamName(id string) string { return e.name(e.config.Project, "streams", id) }

// ProfileName returns a connection profile's full name, with the project's ID.
func (e *Emulator) ProfileName(id string) string {
	return e.name(e.config.Project, "connectionProfiles", id)
}

func (e *Emulator) name(project string, path ...string) string {
	return "projects/" + project + "/locations/" + e.config.Location + "/" + strings.Join(path, "/")
}

// byID reformats a name that has the project's number.
func (e *Emulator) byID(name string) string {
	if rest, ok := strings.CutPrefix(name, "projects/"+e.config.ProjectNumber+"/"); ok {
		return "projects/" + e.config.Project + "/" + rest
	}
	return name
}

// projectIn is how the answer to a call about this name writes the project.
func (e *Emulator) projectIn(asked string) string {
	names := e.config.Unknowns.Names
	if names == NamesByNumber || names == NamesAsAsked && e.byID(asked) != asked {
		return e.config.ProjectNumber
	}
	return e.config.Project
}

// parse returns the IDs in a name: the location's, then one for each of the given collections.
func (e *Emulator) parse(name string, collections ...string) ([]string, error) {
	collections = append([]string{"projects", "locations"}, collections...)
	parts := strings.Split(e.byID(name), "/")
	var ids []string
	for i, collection := range collections {
		if len(parts) != 2*len(collections) || parts[2*i] != collection || parts[2*i+1] == "" {
			return nil,
				status.Errorf(codes.InvalidArgument, "%q is not of the form %s/*", name, strings.Join(collections, "/*/"))
		}
		ids = append(ids, parts[2*i+1])
	}
	if ids[0] != e.config.Project {
		return nil, notFound(name)
	}
	return ids[1:], nil
}

func (e *Emulator) findStream(name string) (*stream, error) {
	ids, err := e.parse(name, "streams")
	if err != nil {
		return nil, err
	}
	if s := e.stream(ids[1]); s != nil && ids[0] == e.config.Location {
		return s, nil
	}
	return nil, notFound(name)
}

func (e *Emulator) findObject(name string) (*Object, error) {
	ids, err := e.parse(name, "streams", "objects")
	if err != nil {
		return nil, err
	}
	if s := e.stream(ids[1]); s != nil && ids[0] == e.config.Location && s.byID[ids[2]] != nil {
		return s.byID[ids[2]], nil
	}
	return nil, notFound(name)
}

func notFound(name string) error {
	return status.Errorf(codes.NotFound, "resource %q was not found", name)
}
