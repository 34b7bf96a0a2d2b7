// Package bigquery is a local BigQuery, for tests, the demo and local development. On loopback it
// serves tables.get, jobs.insert, jobs.get, jobs.cancel and jobs.getQueryResults, on what the Datastream
// emulator has written. It goes by that emulator's clock, and is as stale as a stream's MaxStaleness and Lag.
//
// It only encodes assumptions. It was written from Google's documentation and has never been
// compared with the real service: a test that passes here shows that the code agrees with them.
//
// # From the documentation
//
//   - A job's ID can be used once. A second insert is refused as a duplicate.
//   - A request is 10 MB at most, and a query is legacy SQL unless it says otherwise.
//   - A query bills 10 MiB at least. One that would bill more than its cap fails, and bills nothing.
//   - Columns have the types of Datastream's mappings, under the API's old names, such as INTEGER.
//   - Datastream clamps an infinite date or timestamp to the year 1 or 9999. It writes NULL for a
//     numeric's NaN and for a zero date, MySQL's bytes as hexadecimal text, and an array's bytes in base64.
//   - It copies no value of a geometric type, a range, an hstore, or an array of dates, timestamps or enums.
//   - A dry run makes no job. It gives the bytes that the query would process, or the query's fault.
//   - A result comes in pages, each with the schema and the number of all rows. Every value is text:
//     bytes in base64, and a timestamp as a float of seconds unless microseconds are asked for.
//   - JSON loses its spaces and the order of its names, and keeps every digit only of 64-bit integers.
//     Of a name that is repeated, it keeps the first.
//   - datastream_metadata has change_type in append-only mode, and is_deleted in merge mode if the
//     table has no key.
//
// # Assumed
//
//   - A query's own faults, a denial of its table included, do not fail the insert. They are the job's
//     errorResult, and the error of getQueryResults.
//   - A job is found only in the location that it was given.
//   - Only a table in merge mode has a primary key. A row that no job wrote has source_timestamp 0.
//   - A query sees the table as it is when the job is inserted.
//   - A page may have no rows, and yet a token for the next.
//   - A job that is cancelled ends at once, and is billed in full.
//   - Text is written as the source prints it, with the padding of a char. So are a numeric without a
//     precision, and PostgreSQL's real, which gains no digits. A time of 24:00:00 becomes 00:00:00.
//   - An inet has its prefix length, and a time with a zone is in UTC. An interval's days become hours.
//     A bit string is the bytes of its digits, and a BIT(64) with its first bit set is negative.
//
// # Gaps
//
//   - It is no GoogleSQL engine. It rewrites the forms that package destination uses for SQLite,
//     which checks no types. That package's tests run them on Google's Spanner emulator.
//   - A value that cannot be read as its column's type is NULL.
//   - An interval has at most 290 years of days and hours.
//   - A query processes [Behaviour.TableBytes], whatever it reads. A page is not cut at 20 MB.
//   - getQueryResults never waits for a job, and no job outlives the process. Only the newest 64
//     results of several rows are kept.
//   - There is no authentication, partitioning or cache, and it holds a whole table in memory.
package bigquery
