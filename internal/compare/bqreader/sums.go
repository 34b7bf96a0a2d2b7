package bqreader

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/sketch"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/schema"
)

const (
	// A row of the result has the cells of 2^blockBits positions, since BigQuery sends rows slowly however short.
	blockBits = 8
	// sumsPageRows has the first level and shows its end, so a table with few differences takes one page.
	sumsPageRows = 2 << (sketch.FirstBits - blockBits)
)

// Sum runs one query, whose result has every level of the sketch. It fetches only as many as emit takes.
func (r *Reader) Sum(ctx context.Context, q compare.SumQuery, emit func(sketch.Cell) error) error {
	query, err := SumsQuery(r.table, q)
	if err != nil {
		return err
	}
	job, err := r.run(ctx, query)
	if errors.Is(err, errQueryFailed) || datastream.AsCallError(err).HasKind(datastream.Invalid) {
		return fmt.Errorf("%w: %w", compare.ErrCannotSum, err)
	} else if err != nil {
		return fmt.Errorf("reading %s: %w", r.table.ID, err)
	}
	var cell sketch.Cell
	for row, err := range r.result(ctx, job, sumsPageRows) {
		if err == nil && len(row) != 1 {
			err = fmt.Errorf("BigQuery sent a row of %d values, where one was asked for", len(row))
		}
		if err != nil {
			return fmt.Errorf("fetching the sums of %s: %w", r.table.ID, err)
		}
		for text := range strings.SplitSeq(row[0].Text, ",") {
			if err := cell.Parse(text); err != nil {
				return err
			}
			if err := emit(cell); err != nil {
				return err
			}
		}
	}
	return nil
}

// sumsSQL does what package sketch does. From the inside out, it hashes each row, sums the rows in the cells of the
// largest level, folds those to each level below, and prints them in blocks.
const sumsSQL = `SELECT
  STRING_AGG(FORMAT('%x %x %x %x %x{formats}', part, place, n, checksum, digest{words}), ',') AS cells
FROM (
  SELECT part, cell & ((1 << bits) - 1) AS place, SUM(n) AS n, {sums}
  FROM (
    SELECT part, (checksum >> ({maxBits} * MOD(part, {parts}))) & IF(part < {parts}, {mask}, {firstMask}) AS cell,
      COUNT(*) AS n, {sumsOfRows}
    FROM (
      SELECT digest, FARM_FINGERPRINT(CAST(digest AS STRING) || digits) & {unsigned} AS checksum,
        (FARM_FINGERPRINT(key_text) & {sampleMask}) = 0 AS sampled{splitKey}
      FROM (
        SELECT key_text, SUBSTR(TO_HEX(CAST(key_text AS BYTES)), 1, {maxDigits}) AS digits,
          FARM_FINGERPRINT({prefix} || key_text || value_text) & {unsigned} AS digest
        FROM (SELECT {key} AS key_text, {values} AS value_text FROM ({rows}))
      )
    ) AS r CROSS JOIN UNNEST([0, 1, 2, 3, 4, 5]) AS part
    WHERE part < {parts} OR sampled
    GROUP BY part, cell
  ) CROSS JOIN UNNEST([{levels}]) AS bits
  WHERE bits = {firstBits} OR ((cell >> (bits - 1)) & 1) = 1
  GROUP BY part, place
)
GROUP BY place >> {blockBits}
ORDER BY MIN(place)`

// SumsQuery returns the query for a table's sketch. It reads the table once.
func SumsQuery(table destination.Table, q compare.SumQuery) (destination.Query, error) {
	scan, err := scanWithTexts(table, q.Query)
	if err != nil {
		return destination.Query{}, err
	}
	scan.Columns = nil
	query, err := selectWhere(scan, q.Query)
	if err != nil {
		return query, err
	}
	var formats, words, sumsOfWords, splitKey strings.Builder
	const digits = 2 * sketch.WordBytes
	for i := range keyWords(q.All[:q.Key]) {
		formats.WriteString(" %x")
		fmt.Fprintf(&words, ", w%d", i)
		fmt.Fprintf(&sumsOfWords, ", BIT_XOR({of}w%[1]d) AS w%[1]d", i)
		fmt.Fprintf(&splitKey, ",\n        CAST('0x' || RPAD(SUBSTR(digits, %d, %d), %[2]d, '0') AS INT64) AS w%d",
			1+i*digits, digits, i)
	}
	sums := "BIT_XOR({of}checksum) AS checksum, BIT_XOR({of}digest) AS digest" + sumsOfWords.String()
	var levels []string
	for bits := sketch.FirstBits; bits <= q.Shape.Bits; bits++ {
		levels = append(levels, strconv.Itoa(bits))
	}
	key, values := rowTexts(q)
	mask := func(bits int) string { return strconv.FormatUint(1<<bits-1, 10) }
	query.SQL = strings.NewReplacer(
		"{formats}", formats.String(), "{words}", words.String(), "{splitKey}", splitKey.String(),
		"{sums}", strings.ReplaceAll(sums, "{of}", ""), "{sumsOfRows}", strings.ReplaceAll(sums, "{of}", "r."),
		"{key}", key, "{values}", values, "{rows}", query.SQL, "{prefix}", destination.QuoteText(q.Prefix),
		"{levels}", strings.Join(levels, ", "), "{mask}", mask(q.Shape.Bits),
		"{sampleMask}", mask(q.Shape.SampleBits), "{firstMask}", mask(sketch.FirstBits), "{unsigned}", mask(63),
		"{parts}", strconv.Itoa(sketch.Parts), "{firstBits}", strconv.Itoa(sketch.FirstBits),
		"{maxBits}", strconv.Itoa(sketch.MaxBits), "{maxDigits}", strconv.Itoa(2*sketch.MaxKeyBytes),
		"{blockBits}", strconv.Itoa(blockBits),
	).Replace(sumsSQL)
	return query, nil
}

// rowTexts returns the SQL for the texts of a row's key and of its values, which package compare defines.
func rowTexts(q compare.SumQuery) (key, values string) {
	var texts []string
	column := 0
	for _, f := range q.All {
		text := destination.QuoteText(compare.NullText)
		if f.Name != "" {
			text = fmt.Sprintf("IFNULL(c%[1]d || ':' || CAST(BYTE_LENGTH(c%[1]d) AS STRING) || ';', %s)", column, text)
			column++
		}
		texts = append(texts, text)
	}
	concat := func(texts []string) string {
		return "CONCAT(''" + strings.Join(append([]string{""}, texts...), ", ") + ")"
	}
	return concat(texts[:q.Key]), concat(texts[q.Key:])
}

// keyWords returns how many words the longest key can fill.
func keyWords(key []compare.Field) int {
	const longestInteger = len("-9223372036854775808:20;")
	bytes := 0
	for _, f := range key {
		if f.Type.Kind == schema.Integer {
			bytes += longestInteger
		} else {
			bytes += sketch.MaxKeyBytes
		}
	}
	return (min(bytes, sketch.MaxKeyBytes) + sketch.WordBytes - 1) / sketch.WordBytes
}
