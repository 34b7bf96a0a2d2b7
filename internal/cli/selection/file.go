package selection

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/cli/importer"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/message"
)

const maxMessagesBytes = 256 << 20

// contents is what a file asks for, before the flags fill it in and it is checked and cut to size.
type contents struct {
	messages   []events.Message
	targetOnly []TargetOnly
	warnings   []string
}

var importers = map[Format]func(io.Reader, importer.Options) (importer.Report, error){
	Keys: importer.Keys, Diff: importer.Diff, DVT: importer.DVT, Reladiff: importer.Reladiff,
}

// read gives one empty message if there is no file.
func (f *Flags) read(stdin io.Reader) (contents, error) {
	switch {
	case importers[f.Format] == nil && len(f.KeyColumns)+len(f.KeyTypes) > 0:
		return contents{},
			errors.New("--key-columns and --key-type go with --keys, --dvt or --reladiff, and --key-type also with --diff")
	case f.Format != DVT && len(f.RunIDs) > 0:
		return contents{}, errors.New("--run-id goes with --dvt. The ID of a request is --id")
	case f.File == "" && f.Where == "" && f.Span == (events.Range{}) && len(f.RangeColumns) == 0 && !f.Full:
		return contents{}, errors.New("say which rows to read again: give --where, a range with --column, " +
			"or a file after --keys, --diff, --dvt, --reladiff or --messages")
	case f.File == "":
		return contents{messages: make([]events.Message, 1)}, nil
	}
	name, r := "standard input", stdin
	if f.File != "-" {
		file, err := os.Open(f.File)
		if err != nil {
			return contents{}, err
		}
		defer file.Close()
		name, r = f.File, file
	}
	read := f.readReport
	if f.Format == Messages {
		read = readMessages
	}
	in, err := read(r)
	if err != nil {
		return contents{}, fmt.Errorf("%s: %w", name, err)
	}
	return in, nil
}

func (f *Flags) readReport(r io.Reader) (contents, error) {
	options := importer.Options{KeepSpaces: f.KeepSpaces, Table: f.Table, RunIDs: f.RunIDs, Insist: f.Insist}
	var badColumns, badTypes error
	options.KeyColumns, badColumns = importer.ParseKeyColumns(f.KeyColumns...)
	options.KeyTypes, badTypes = importer.ParseKeyTypes(f.KeyTypes...)
	if err := errors.Join(badColumns, badTypes); err != nil {
		return contents{}, err
	}
	report, err := importers[f.Format](r, options)
	if err != nil {
		return contents{}, err
	}
	if f.Object != "" && len(report.Tables) > 1 {
		return contents{}, errors.New(
			"the report has several tables, so an object cannot stand for them: leave it out, or pick one with --table")
	}
	in := contents{warnings: report.Warnings}
	for _, table := range report.Tables {
		var m events.Message
		m.Keys = &table.Keys
		if f.Object == "" && len(f.Tables) == 0 {
			m.Table = cmp.Or(f.Table, table.Name)
			// It is written as in the catalogue, and --table adds no schema.
			if f.Format == Diff && len(table.Name) >= len(f.Table) {
				m.Table = table.Name
			}
		}
		if f.ObservedAt.IsZero() {
			m.ObservedAt = table.ObservedAt
		}
		if err := f.checkShare(table); err != nil {
			return contents{}, err
		}
		if len(table.Keys.Values) > 0 {
			in.messages = append(in.messages, m)
		}
		if len(table.TargetOnly.Values) > 0 {
			in.targetOnly = append(in.targetOnly, f.targetOnly(cmp.Or(m.Table, table.Name), table))
		}
	}
	return in, nil
}

// checkShare holds the output of diff to the limit that diff --repair would have had.
func (f *Flags) checkShare(t importer.Table) error {
	if t.Compared == nil || t.Compared.TableRows == 0 {
		return nil
	}
	rows := int64(len(t.Keys.Values))
	causes := compare.OverLimit(rows, t.Compared.TableRows, f.MaxRepairPercent, compare.ToRepair)
	if causes == nil {
		return nil
	}
	return errors.New(describe.Withheld("nothing was sent, because of "+t.Name, "To repair it all the same, add",
		causes, rows, t.Compared.TableRows))
}

// readMessages reads JSON objects, one after another or in arrays.
func readMessages(r io.Reader) (in contents, err error) {
	limited := &io.LimitedReader{R: r, N: maxMessagesBytes + 1}
	decoder := json.NewDecoder(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	for err == nil {
		err = in.readValue(decoder)
	}
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case limited.N == 0:
		return contents{}, fmt.Errorf("it is over %d MiB: split it", maxMessagesBytes>>20)
	case malformed || errors.Is(err, io.ErrUnexpectedEOF):
		return contents{}, fmt.Errorf("message %d is cut short or not valid JSON: %w", len(in.messages)+1, err)
	case !errors.Is(err, io.EOF):
		return contents{}, fmt.Errorf("message %d: %w", len(in.messages)+1, err)
	case len(in.messages) == 0:
		return contents{}, errors.New("it holds no message")
	}
	return in, nil
}

func (in *contents) readValue(decoder *json.Decoder) error {
	values := make([]json.RawMessage, 1)
	err := decoder.Decode(&values[0])
	if err == nil && values[0][0] == '[' {
		array := values[0]
		values = nil
		err = json.Unmarshal(array, &values)
	}
	if err != nil {
		return err
	}
	for _, value := range values {
		m, err := message.Decode(value)
		if err != nil {
			return err
		}
		if m.Action != "" && m.Action != events.ActionBackfill {
			return fmt.Errorf("its action is %s, and a file may hold only backfills", m.Action)
		}
		in.messages = append(in.messages, m)
	}
	return nil
}
