package emulator

import "database/sql"

// QueryServer runs a statement by the route that every query to a server takes. No filter that
// fits the grammar can write, so this is the only way to see that a write would be refused.
func QueryServer(sourceURL, statement string) error {
	st := &stream{Stream: Stream{SourceURL: sourceURL}}
	err := st.openServer()
	s, _ := st.source.(serverSource)
	if err != nil {
		return err
	}
	defer s.db.Close()
	return s.query(func(*sql.Rows) error { return nil }, statement)
}
