// Package emulator is a local Datastream, for tests, the demo and local development. It serves
// the gRPC and REST APIs on loopback, checks filters against the documented grammar with a parser
// of its own, and copies the matching rows to a SQLite file: from another one, or from a
// PostgreSQL or MySQL server.
//
// It only encodes assumptions. It was written from Google's documentation and has never been
// compared with the real service: a test that passes here shows that the code agrees with them.
//
// # From the documentation
//
//   - A missing or empty filter reloads the whole table.
//   - An object shows only its latest job, and takes no start while that is PENDING or ACTIVE.
//   - A stop ends whichever job runs.
//   - Only SQL sources take a filter.
//   - A backfill deletes nothing. Append-only destinations, and tables without a primary key,
//     get another copy of each row.
//   - Lists give 50 items a page by default, and 1,000 at most.
//   - Discovery of one schema and table, with the full hierarchy, gives each column's name, type,
//     sizes, nullability and key flag. Spanner's columns have no sizes or nullability.
//
// # Assumed, with a switch
//
// [Unknowns] has a field for each point on which the documentation is silent.
//
// # Assumed, without a switch
//
//   - The answer to a start shows the new job, as PENDING.
//   - Each job of a table starts later than the one before, even if the clock stands still.
//   - A filter of white space is empty. An IN list holds at most 1,000 items.
//   - A stop with no job running is FAILED_PRECONDITION.
//   - A job goes on when its stream is paused, and does not wait for other tables' jobs.
//   - Project ID and number both work in names. Any other project is NOT_FOUND.
//   - A stream shows its connection profiles' names as they were stored, however it was asked for.
//   - A job reads its rows as it becomes ACTIVE. Their source_timestamp is in the column
//     datastream_metadata, which the job adds if need be. From MySQL it is cut to the whole second.
//   - A job on a table that others inherit from reads only its own rows.
//   - A reserved word needs no quotes after a dot.
//   - A filter that fits the grammar reaches a server as it stands, in a session with the server's
//     own modes and time zone. If the server refuses it, the job fails.
//   - Discovery writes a type as the source's information_schema does, in upper case and without
//     sizes. A PostgreSQL enum is ENUM, and an unsigned MySQL type ends in UNSIGNED.
//   - Discovery respects the case of names, and leaves a table that does not exist out of its answer.
//     It is UNAVAILABLE while the source cannot be read.
//
// # Gaps
//
//   - There is no authentication, quota or long-running operation. Change capture is only what
//     [Emulator.Capture] does, and the metrics have one point each, which is exact and appears at once.
//   - Discovery is UNIMPLEMENTED for anything but one named table, and for a table that has neither
//     data nor a [Table.Catalog].
//   - With a SQLite source, table public.orders is SQLite's table orders, and comparisons are
//     SQLite's. Names ignore case. Columns declared as dates or timestamps compare as instants, to
//     the millisecond, and in UTC where there is no offset. Those declared as booleans read 1, t,
//     true, 0, f and false. Discovery gives the declared types, except that INTEGER is BIGINT.
//   - Rows from a server are stored as the text that its client prints, except that MySQL's binary
//     values are 0x and hexadecimal, and its TIMESTAMP is in UTC. The destination's table is named
//     without the schema, unless that is a PostgreSQL schema other than public. Names there ignore
//     case, so two tables whose names differ only in case share one.
//   - A table that the destination's file already has with a key gets its rows replaced, in any mode.
//   - Time moves jobs only when the emulator is called. A job copies its rows as it completes,
//     in one transaction, and other calls wait for that. A server gets a minute for it.
package emulator
