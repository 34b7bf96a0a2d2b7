// Package cli is the backfiller command line.
//
// It has the flags and the text. What a command does is in package client, compare/runner or audit, or in a package
// below this one. A command gets its clients and its console from a program, and chooses its exit code by its error.
package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/dburl"
	"github.com/backfiller/backfiller/internal/store/status"
)

// program is what the commands share.
type program struct {
	*console.Console
	connection
	// flags are those of the command that runs.
	flags *pflag.FlagSet
	// verify is --verify, if that command has it.
	verify optionalBool
	// secrets are URLs that no error may show whole.
	secrets []string
}

// The groups in the help.
const (
	groupRepair  = "repair"
	groupOperate = "operate"
	groupTry     = "try"
)

func (p *program) commands() []*cobra.Command {
	return []*cobra.Command{
		p.auditCommand(), p.diffCommand(), p.submitCommand(), p.planCommand(), p.waitCommand(), p.retryCommand(),
		p.statusCommand(), p.listCommand(), p.tablesCommand(), p.cancelCommand(), p.pauseCommand(), p.resumeCommand(),
		p.doctorCommand(), p.probeCommand(),
		p.demoCommand(), p.devCommand(),
		p.versionCommand(),
	}
}

// Main runs the command line of this process, and returns its exit code.
func Main() int {
	ending := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // To listen for it would undo nohup.
		ending = append(ending, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), ending...)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	p := &program{Console: console.New()}
	return int(p.run(ctx, os.Args[1:]))
}

func (p *program) run(ctx context.Context, line []string) exitCode {
	defer p.disconnect()
	root := p.root()
	root.SetArgs(line)
	root.PersistentPreRunE = func(c *cobra.Command, args []string) error {
		if c.DisableFlagParsing { // The shell is asking for completions.
			return nil
		}
		if err := checkLine(c, line); err != nil {
			return err
		}
		p.warnOfUnusedFlags(c, args)
		return nil
	}
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	// The parser stops at the first bad flag, which may come before --json.
	p.JSON = p.JSON || slices.Contains(line, "--json") || slices.Contains(line, "--json=true")
	code, known := exitCodeOf(err)
	message := dburl.Redact(err.Error(), append(databaseURLs(line), p.secrets...)...)
	switch {
	case ctx.Err() != nil && p.mayHaveSent():
		return p.fail(exitInterrupted, "interrupted. What was sent goes on.")
	case ctx.Err() != nil:
		return p.fail(exitInterrupted, "interrupted.")
	case known:
		return p.fail(code, message)
	default: // Only cobra's own errors have no code. It indents its suggestions with tabs.
		defer p.Note("See %s --help.", command.CommandPath())
		return p.fail(code, strings.ReplaceAll(message, "\t", "  "))
	}
}

// databaseURLs returns whatever may hold a password. A mistyped command line has a URL where none
// belongs, and its error quotes it.
func databaseURLs(line []string) []string {
	urls := []string{os.Getenv(sourceURLVariable), os.Getenv(destinationURLVariable)}
	for i, arg := range line {
		flag, value, joined := strings.Cut(arg, "=")
		if !joined || !strings.HasPrefix(flag, "-") {
			flag, value = line[max(0, i-1)], arg
		}
		if flag == "--source" || flag == "--destination" || strings.Contains(value, "://") {
			urls = append(urls, value)
		}
	}
	return urls
}

// failure is what --json prints in place of a result.
type failure struct {
	Error struct {
		ExitCode exitCode `json:"exitCode"`
		Message  string   `json:"message"`
	} `json:"error"`
}

// fail reports an error, and returns its code. With --json the error also goes to standard output,
// unless a result is there already: scripts read that output as one JSON value.
func (p *program) fail(code exitCode, message string) exitCode {
	p.Note("backfiller: %s", console.Lines(message))
	if !p.HasResult {
		var f failure
		f.Error.ExitCode, f.Error.Message = code, strings.TrimSpace(message)
		_ = p.Result(f, nil) // Standard error and the exit code have told of it.
	}
	return code
}

func (p *program) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "backfiller",
		Short: "Find the rows that Datastream copied wrongly, and repair them with partial backfills",
		Example: `  backfiller demo
  backfiller diff --source postgres://reader@db.internal/shop --stream shop --table public.orders --repair
  backfiller submit --stream shop --location us-central1 --dvt report.csv --wait`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(p.Out)
	root.SetFlagErrorFunc(explainFlagError)
	root.SetVersionTemplate("backfiller {{.Version}}\n")
	root.PersistentFlags().BoolVar(&p.JSON, "json", false, "print JSON on standard output")
	root.AddGroup(
		&cobra.Group{ID: groupRepair, Title: "Repair:"},
		&cobra.Group{ID: groupOperate, Title: "Operate:"},
		&cobra.Group{ID: groupTry, Title: "Try it locally:"},
	)
	for _, command := range p.commands() {
		p.prepare(command)
		root.AddCommand(command)
	}
	addCompletion(root)
	return root
}

// prepare gives a command, and those below it, what they all share.
func (p *program) prepare(command *cobra.Command) {
	run := command.RunE
	command.RunE = func(c *cobra.Command, args []string) error {
		p.flags = c.Flags()
		return withExitCode(run(c, args))
	}
	command.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Value.Type() == "duration" {
			f.Value = duration{f.Value}
		}
	})
	if command.ValidArgsFunction == nil {
		command.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, below := range command.Commands() {
		p.prepare(below)
	}
}

// addCompletion refuses an unknown shell, for which cobra would write its help into the user's script.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if c, _, err := root.Find([]string{"completion"}); err == nil {
		c.RunE = func(*cobra.Command, []string) error { return misuse("name a shell: bash, zsh, fish or powershell") }
	}
}

// commandLine writes a command to paste into a shell. It finds the same deployment as this run did.
func (p *program) commandLine(command string, args ...string) string {
	line := []string{command}
	for _, flag := range []string{"project", "deployment-project", "database", "requests-topic"} {
		if f := p.flags.Lookup(flag); f != nil && f.Changed &&
			(flag != "requests-topic" || command == "retry" || command == "submit") {
			line = append(line, "--"+flag, f.Value.String())
		}
	}
	return status.CommandLine(append(line, args...))
}

// interruptible gives up on a read of standard input, which nothing can interrupt, when the context ends.
func interruptible[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case err := <-done:
		return value, err
	}
}
