package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/internal/prose"
)

// warnOfUnusedFlags names the flags that were given, but that the rest of the command line leaves
// without effect. They are not refused, so that one set of flags can serve several commands.
func (p *program) warnOfUnusedFlags(c *cobra.Command, args []string) {
	command := strings.Fields(c.CommandPath() + " help")[1]
	is := func(names ...string) bool { return slices.Contains(names, command) }
	given := c.Flags().Changed
	value := func(flag string) string {
		if f := c.Flags().Lookup(flag); f != nil {
			return f.Value.String()
		}
		return ""
	}
	for _, rule := range []struct {
		applies    bool
		flags, why string
	}{
		{is("plan"), "id batch label expires-at force priority note requested-by retry verify wait timeout requests-topic " +
			"control-topic database", "plan sends nothing"},
		{is("plan") && !given("deletes"), "observed-at", "plan sends nothing"},
		{is("diff") && given("settle"), "max-lag", "--settle replaces the wait for evidence"},
		{is("diff", "submit", "retry", "wait", "status", "list", "cancel"), "control-topic",
			command + " publishes nothing there"},
		{is("wait", "status", "list", "pause", "resume"), "requests-topic", command + " publishes nothing there"},
		{is("retry", "wait", "status", "list", "cancel") &&
			p.deploymentProject != "", "project", "the deployment's project is given apart"},
		{!is("plan") && os.Getenv(localStoreVariable) != "", "database", localStoreVariable + " names the store"},
		{is("submit") && !given("id") && !given("messages"), "retry", "without --id there is no earlier run"},
		{is("submit", "retry") && value("wait") != "true", "timeout", "without --wait it bounds only the sending"},
		{is("wait") && !p.verify.isTrue(), "verify", "it is settled when a request is sent whether it is verified"},
		{is("submit") && value("observed-at") > prose.Time(p.Now()), "observed-at", "a time in the future counts as now"},
		{!given("keys"), "keep-spaces", "only the cells of --keys are ever trimmed"},
		{is("submit", "plan") && !given("diff"), "insist max-repair-percent", "it applies only to the output of diff"},
		{is("diff") && value("repair") != "true", "priority note requested-by label force requests-topic",
			"without --repair nothing is sent"},
		{is("diff") && value("repair") != "true" && !given("deletes"), "insist max-repair-percent",
			"without --repair or --deletes nothing is done about a row"},
		{is("diff") && value("destination")+os.Getenv(destinationURLVariable) != "", "max-bytes billing-project",
			"the copy is not in BigQuery"},
		{is("status") && (len(args) > 0 || given("batch")), "limit", "it bounds only the lists of the overview"},
		{is("resume") && given("id"), "source stream location table object", "--id alone says which pause to lift"},
		{is("probe", "tables") && strings.Contains(value("stream"), "/"), "project location", "the stream has its full name"},
		{is("completion", "help"), "json", "this is not a result"},
	} {
		for flag := range strings.FieldsSeq(rule.flags) {
			if rule.applies && given(flag) {
				p.Warn("--%s has no effect here: %s.", flag, rule.why)
			}
		}
	}
}
