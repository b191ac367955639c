package config

import (
	"encoding/json"
	"strings"
	"testing"
)

func advised(t *testing.T, edits string) string {
	t.Helper()
	target, problems := Assembly(edited(t, edits), nil)
	if problems != nil {
		t.Fatal(problems)
	}
	return Advise(target).String()
}

func runs(transition, script string) string {
	text, _ := json.Marshal(script)
	return "types/" + strings.Replace(transition, ".", "/transitions/", 1) + "/run=" + string(text)
}

func TestLikelyMistakesDrawAWarning(t *testing.T) {
	for edits, want := range map[string]string{
		runs("db.start", "true\nif [[ SCRIPT ]]; then :; fi"):   "types.db.transitions.start.run, line 2: [[ ]]",
		runs("db.start", "  cat <<E\n  SCRIPT\n  E\n  [[ a ]]"): "line 4: [[ ]]",
		runs("db.start", "set -euo pipefail"):                   "pipefail",
		runs("db.start", "source SCRIPT"):                       "source",
		runs("db.start", "SCRIPT &>log"):                        "&>",
		runs("db.start", "cat <<<SCRIPT"):                       "<<<",
		runs("db.start", "a=(SCRIPT)"):                          "an array",
		runs("db.start", "echo ${a/SCRIPT/}"):                   "only bash has",
		runs("db.start", "[ a == SCRIPT ]"):                     "== in a test",
		runs("db.start", "for i in {1..3}; do :; done"):         "a range in braces",
		`types/db/checks/running/run="(( 1 ))"`:                 "types.db.checks.running.run, line 1",
		`groups/g={"members":[],"last":"echo $RANDOM"}`:         "groups.g.last, line 1: $RANDOM",

		runs("db.start", "echo $PARAM_PROT"):                                                                              "PARAM_PROT is not set. Did you mean PARAM_PORT?",
		runs("db.start", "#!/bin/bash\nf() { echo $OUTPUT_TOKN; }"):                                                       "line 2: OUTPUT_TOKN is not set. Did you mean OUTPUT_TOKEN?",
		runs("web.start", "cat <<E\n${USE_DB_PROT}\nE"):                                                                   "Did you mean USE_DB_PORT?",
		runs("web.stop", "f() { echo $USE_DB; }; echo SCRIPT $USE_DB"):                                                    "USE_DB is set only within the use port db",
		`types/db/params/f={"kind":"upload","applied_by":["install"],"default":"f"} & ` + runs("db.stop", "cat $PARAM_F"): "apply the upload",

		`types/db/transitions/stop/to="instaled"`: `types.db.transitions.stop.to: nothing leads out of "instaled". Did you mean "installed"?`,
	} {
		if got := advised(t, edits); !strings.Contains(got, want) || strings.Contains(got, "SCRIPT") {
			t.Errorf("%s:\n got %s\nwant %s", edits, got, want)
		}
	}
}

func TestSoundTypesDrawNoWarning(t *testing.T) {
	for _, edits := range []string{
		runs("db.start", "#!/usr/bin/env bash\n[[ -n $PARAM_PORT ]]"),
		runs("db.start", "\n    #!/bin/bash\n    [[ -n $PARAM_PORT ]]\n"),
		runs("db.start", "\uFEFF#!/bin/bash\r\n[[ -n $PARAM_PORT ]]\r\n"),
		runs("db.start", "  #!/usr/bin/perl\n  print $PARAM_X;\n"),
		runs("db.start", "#!/usr/bin/python3\nprint('$PARAM_X [[')"),
		runs("db.start", `grep '[[:space:]]' f; bash -c '[[ a ]]'; f() { local x=$((1 + 2)); export y=1; }; echo '$PARAM_X' # [[`),
		runs("db.start", `echo ${PARAM_X:-} ${USE_X+a}; [ -z "${PARAM_Y-}" ] || echo $PARAM_Y; OUTPUT_DIR=1; read USE_IT; echo $OUTPUT_DIR $USE_IT`),
		runs("web.start", "echo $USE_DB $USE_DB_ADDRESS $USE_DB_TOKEN"),
		runs("web.start", "echo $USE_DB_ANYTHING") + ` & instances/web/connections/db=[]`,
		runs("web.stop", "unused() { echo $USE_DB_PORT; }"),
		`types/db/transitions/stop/to="retired"`,
		`types/db/transitions/stop/to="uninstalled"`,
	} {
		if got := advised(t, edits); got != "" {
			t.Errorf("%s: %s", edits, got)
		}
	}
}
