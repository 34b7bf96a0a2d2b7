package cli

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
	"github.com/backfiller/backfiller/internal/cli/importer"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/message"
)

const maxMessagesBytes = 256 << 20

// input is what a file asks for, before the flags fill it in and it is checked and cut to size.
type input struct {
	messages   []events.Message
	targetOnly []targetOnly
	warnings   []string
}

func (s *selection) read(stdin io.Reader) (input, error) {
	path := cmp.Or(s.keys, s.diff, s.dvt, s.reladiff, s.file)
	if (path == "" || s.file != "") && len(s.keyColumns)+len(s.keyTypes) > 0 {
		return input{},
			errors.New("--key-columns and --key-type go with --keys, --dvt or --reladiff, and --key-type also with --diff")
	}
	if s.dvt == "" && len(s.runIDs) > 0 {
		return input{}, errors.New("--run-id goes with --dvt. The ID of a request is --id")
	}
	if path == "" {
		if s.where+s.from+s.to+s.step == "" && s.span == (events.Range{}) && len(s.columns) == 0 && !s.full {
			return input{}, errors.New("say which rows to read again: give --where, a range with --column, " +
				"or a file after --keys, --diff, --dvt, --reladiff or --messages")
		}
		return input{messages: make([]events.Message, 1)}, nil
	}
	name, r := "standard input", stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return input{}, err
		}
		defer file.Close()
		name, r = path, file
	}
	read := s.readReport
	if s.file != "" {
		read = readMessages
	}
	in, err := read(r)
	if err != nil {
		return input{}, fmt.Errorf("%s: %w", name, err)
	}
	return in, nil
}

func (s *selection) readReport(r io.Reader) (input, error) {
	options := importer.Options{KeepSpaces: s.keepSpaces, Table: s.table, RunIDs: s.runIDs, Insist: s.insist}
	var badColumns, badTypes error
	options.KeyColumns, badColumns = importer.ParseKeyColumns(s.keyColumns...)
	options.KeyTypes, badTypes = importer.ParseKeyTypes(s.keyTypes...)
	if err := errors.Join(badColumns, badTypes); err != nil {
		return input{}, err
	}
	read := importer.Keys
	switch {
	case s.diff != "":
		read = importer.Diff
	case s.dvt != "":
		read = importer.DVT
	case s.reladiff != "":
		read = importer.Reladiff
	}
	report, err := read(r, options)
	if err != nil {
		return input{}, err
	}
	if s.object != "" && len(report.Tables) > 1 {
		return input{},
			errors.New(
				"the report has several tables, so an object cannot stand for them: leave it out, or pick one with --table")
	}
	in := input{warnings: report.Warnings}
	for _, table := range report.Tables {
		var m events.Message
		m.Keys = &table.Keys
		if s.object == "" && len(s.tables) == 0 {
			m.Table = cmp.Or(s.table, table.Name)
			if s.diff != "" && len(table.Name) >= len(s.table) { // It is spelt as in the catalogue, and --table adds no schema.
				m.Table = table.Name
			}
		}
		if s.observedAt.at.IsZero() {
			m.ObservedAt = table.ObservedAt
		}
		if err := s.checkShare(table); err != nil {
			return input{}, err
		}
		if len(table.Keys.Values) > 0 {
			in.messages = append(in.messages, m)
		}
		if len(table.TargetOnly.Values) > 0 {
			in.targetOnly = append(in.targetOnly, s.targetOnly(cmp.Or(m.Table, table.Name), table))
		}
	}
	return in, nil
}

// checkShare holds the output of diff to the limit that diff --repair would have had.
func (s *selection) checkShare(t importer.Table) error {
	if t.Compared == nil || t.Compared.TableRows == 0 {
		return nil
	}
	rows := int64(len(t.Keys.Values))
	causes := compare.OverLimit(rows, t.Compared.TableRows, s.maxRepairPercent, compare.ToRepair)
	if causes == nil {
		return nil
	}
	return errors.New(withheldText("nothing was sent, because of "+t.Name, "To repair it all the same, add",
		causes, rows, t.Compared.TableRows))
}

// readMessages reads JSON objects, one after another or in arrays.
func readMessages(r io.Reader) (in input, err error) {
	limited := &io.LimitedReader{R: r, N: maxMessagesBytes + 1}
	decoder := json.NewDecoder(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	for err == nil {
		err = in.readValue(decoder)
	}
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case limited.N == 0:
		return input{}, fmt.Errorf("it is over %d MiB: split it", maxMessagesBytes>>20)
	case malformed || errors.Is(err, io.ErrUnexpectedEOF):
		return input{}, fmt.Errorf("message %d is cut short or not valid JSON: %w", len(in.messages)+1, err)
	case !errors.Is(err, io.EOF):
		return input{}, fmt.Errorf("message %d: %w", len(in.messages)+1, err)
	case len(in.messages) == 0:
		return input{}, errors.New("it holds no message")
	}
	return in, nil
}

func (in *input) readValue(decoder *json.Decoder) error {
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
