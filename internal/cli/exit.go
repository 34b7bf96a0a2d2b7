package cli

import (
	"errors"
	"fmt"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
)

// exitCode is promised to scripts: see docs/cli.md.
type exitCode int

const (
	exitDone         exitCode = 0
	exitNotDone      exitCode = 1
	exitMisuse       exitCode = 2
	exitTimedOut     exitCode = 3
	exitTargetOnly   exitCode = 4
	exitServiceError exitCode = 5
	exitUnconfirmed  exitCode = 6
	exitUndecided    exitCode = 7
	exitInterrupted  exitCode = 130
)

type exitError struct {
	code exitCode
	error
}

func (e exitError) Unwrap() error { return e.error }

// exit returns an error that ends the program with a code.
func exit(code exitCode, format string, args ...any) error {
	return exitError{code, fmt.Errorf(format, args...)}
}

func misuse(format string, args ...any) error { return exit(exitMisuse, format, args...) }

// asMisuse takes an error, unless it is nil, for a mistake in the command line or its input.
func asMisuse(err error) error {
	if err == nil {
		return nil
	}
	return exitError{exitMisuse, err}
}

// withExitCode takes a command's error for trouble with a service or a file, unless it has a code.
func withExitCode(err error) error {
	if _, known := exitCodeOf(err); !known {
		return exitError{exitServiceError, err}
	}
	return err
}

func exitCodeOf(err error) (code exitCode, known bool) {
	if e, ok := errors.AsType[exitError](err); ok {
		return e.code, true
	}
	_, refused := errors.AsType[*backfill.Refusal](err)
	switch {
	case err == nil:
		return exitDone, true
	case client.IsNotDone(err):
		return exitNotDone, true
	default:
		return exitMisuse, refused || errors.Is(err, runner.ErrNoMatch) || errors.Is(err, sqlreader.ErrURL)
	}
}

// withAdvice says what to do after trouble with a service. Any other error has its own advice.
func withAdvice(err error, advice string) error {
	if _, known := exitCodeOf(err); known {
		return err
	}
	return exit(exitServiceError, "%w\n%s", err, advice)
}
