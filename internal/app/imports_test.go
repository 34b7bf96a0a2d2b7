package app

import (
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/backfiller/backfiller/"

// layers lists the deployed packages. Each may import only those of earlier layers.
var layers = [][]string{
	{"events", "internal/store", "internal/app/logging", "internal/memory", "internal/times", "internal/prose"},
	{"internal/schema", "internal/store/firestore"},
	{"internal/filter"},
	{"internal/destination"},
	{"internal/datastream"},
	{"internal/backfill", "internal/gcp"},
	{"internal/store/records", "internal/message", "internal/app/config"},
	{"internal/store/ledger"},
	{"internal/engine", "internal/store/status"},
	{"internal/page"},
	{"handler"},
	{"internal/app"},
	{"."},
}

// imports returns what each package of the module imports, ours by their paths within it.
func imports(t *testing.T) map[string][]string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}}/ {{join .Imports " "}}`, "./...")
	list.Dir = "../.."
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		var names []string
		for name := range strings.FieldsSeq(line) {
			names = append(names, path.Clean(strings.Replace(name, module, "./", 1)))
		}
		all[names[0]] = names[1:]
	}
	return all
}

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) })
}

func TestImportsRunOneWay(t *testing.T) {
	all := imports(t)
	for _, name := range slices.Concat(layers...) {
		if len(all[name]) == 0 {
			t.Errorf("there is no package %s", name)
		}
		for _, imported := range all[name] {
			if _, ours := all[imported]; ours && (layerOf(imported) < 0 || layerOf(imported) >= layerOf(name)) {
				t.Errorf("%s imports %s, which is not below it", name, imported)
			}
		}
	}
}

func TestOnlyTheEdgesKnowTheOutsideWorld(t *testing.T) {
	const otherModule, outside = `^\w+\.\w+|`, `^(net$|net/http|os|internal/store/(firestore|sqlitestore|memstore))`
	const impure = otherModule + outside + `|^(context|log|math/rand|internal/store)`
	pure := regexp.MustCompile(`levenshtein|go-farm|go-json-experiment`) // These modules only compute.
	all := imports(t)
	for name, barred := range map[string]string{
		"events":                 impure,
		"internal/times":         impure,
		"internal/schema":        impure,
		"internal/filter":        impure,
		"internal/destination":   impure,
		"internal/datastream":    impure,
		"internal/backfill":      impure,
		"internal/store/records": otherModule + outside,
		"internal/engine":        `google|` + outside,
	} {
		all[name] = slices.DeleteFunc(all[name], pure.MatchString)
		if i := slices.IndexFunc(all[name], regexp.MustCompile(barred).MatchString); i >= 0 {
			t.Errorf("%s imports %s", name, all[name][i])
		}
	}
}

func TestTheFunctionLinksNoDatabaseDriver(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", ".")
	list.Dir = "../.."
	out, err := list.Output()
	if driver := regexp.MustCompile(`.*(pgx|mysql|sqlite|spanner).*`).Find(out); err != nil || driver != nil {
		t.Errorf("the function links %q (%v)", driver, err)
	}
}
