package emulator

import "database/sql"

// QueryServer runs a statement by the route that every query to a server takes. No filter that
// fits the grammar can write, so this is the only way to see that a write would be refused.
func QueryServer(sourceURL, statement string) error {
	s, err := newServerSource(sourceURL)
	if err != nil {
		return err
	}
	s.db = sql.OpenDB(s.connector)
	defer s.db.Close()
	return s.query(func(*sql.Rows) error { return nil }, statement)
}
