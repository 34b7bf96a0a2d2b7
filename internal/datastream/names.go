package datastream

import (
	"path"
	"strings"
)

// SameResource reports whether two names may be of one resource. A bare ID fits any project and
// location, and a project's number fits any project ID: for a cap or a pause, it is safer to
// match too much.
func SameResource(a, b string) bool {
	projectA, restA := SplitProject(a)
	projectB, restB := SplitProject(b)
	if projectA == "" || projectB == "" {
		return path.Base(a) == path.Base(b)
	}
	return restA == restB && (projectA == projectB || numeric(projectA) != numeric(projectB))
}

// SplitProject cuts "projects/P/rest". Any other name has no project.
func SplitProject(name string) (project, rest string) {
	name, ok := strings.CutPrefix(name, "projects/")
	if !ok {
		return "", name
	}
	project, rest, _ = strings.Cut(name, "/")
	return project, rest
}

func numeric(s string) bool { return strings.Trim(s, "0123456789") == "" }

// MatchStream reports whether a stream's full name fits a pattern. One without a slash is for the ID alone.
func MatchStream(pattern, name string) bool {
	if !strings.Contains(pattern, "/") {
		name = path.Base(name)
	}
	return matcher(pattern)(name)
}
