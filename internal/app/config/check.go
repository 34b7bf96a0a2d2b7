package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	prefix = "BACKFILLER_"
	// lettersPerSlip is how many letters of a name excuse one wrong letter in a near miss.
	lettersPerSlip = 4
	maxSlips       = 2
	// datastreamQuota is the calls a minute that Datastream allows a project, unless it was raised.
	datastreamQuota = 1200
)

// read sets each variable from environ. It returns a problem for each one that is missing, not
// allowed or misspelt.
func read(environ []string, variables []variable) error {
	values := map[string]string{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	var problems []error
	for _, v := range variables {
		text := cmp.Or(values[v.name], v.byDefault)
		if (text != "" || v.required) && !v.set(text) {
			problems = append(problems, fmt.Errorf("%s is %q: set it to %s", v.name, text, v.allowed))
		}
	}
	return errors.Join(append(problems, nearMisses(values, variables))...)
}

// settleQuota gives the quota its default, or checks it against the budget. The default grows with
// the budget, so that a deployment which only raised its budget still has calls left for starts.
func (c *Config) settleQuota() error {
	if c.APIQuota == 0 {
		c.APIQuota = max(datastreamQuota, 2*c.APIBudget)
	}
	if c.APIQuota <= c.APIBudget {
		return fmt.Errorf(`BACKFILLER_API_QUOTA is "%d", which leaves no calls for starting jobs: `+
			`set it above BACKFILLER_API_BUDGET, which is %d, or lower that`,
			c.APIQuota, c.APIBudget)
	}
	return nil
}

// nearMisses reports misspelt names, which would leave a default in force unnoticed. Other
// unknown names pass: the command line and the tests have variables with the same prefix.
func nearMisses(values map[string]string, known []variable) error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, v := range known {
			if nearMiss(name, v.name) {
				problems = append(problems, fmt.Errorf("%s is not a setting: did you mean %s?", name, v.name))
			}
		}
	}
	return errors.Join(problems...)
}

// nearMiss needs the first letter to be right: BATCH is another word, not a slip for WATCH.
func nearMiss(name, known string) bool {
	written, ours := strings.CutPrefix(strings.ToUpper(name), prefix)
	meant, prefixed := strings.CutPrefix(known, prefix)
	return ours && prefixed && name != known && strings.HasPrefix(written, meant[:1]) &&
		levenshtein.ComputeDistance(written, meant) <= min(len(meant)/lettersPerSlip, maxSlips)
}
