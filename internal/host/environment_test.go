package host_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

// crowded has 7 MB of variables, which is more than any kernel passes on.
func crowded(script string) host.Action {
	a := action(script)
	a.Env = map[string]string{"SMALL": "small"}
	for i := range 60 {
		a.Env[fmt.Sprint("V", i)] = strings.Repeat("x", 120_000)
	}
	return a
}

func TestNoVariableBlocksATeardown(t *testing.T) {
	t.Parallel()
	for _, sh := range []string{"dash", "bash", "busybox"} {
		t.Run(sh, func(t *testing.T) {
			t.Parallel()
			m := machine(t, targetOf(sshtest.Start(t, sshtest.Options{Sh: sh})))
			a := crowded(`echo "${#V0} ${#V9} ${#LONG} $NUL $# ${0##*/}"; env | grep ^SMALL; printf %s "$LONG" | tail -c 6`)
			a.Env["LONG"], a.Env["NUL"] = strings.Repeat("x", 199_994)+"'$(:)\n", "a\x00b"
			a.Teardown = true
			contains(t, logOf(t, m, a), "120000 120000 200000 ab 0 script\nSMALL=small\n'$(:)\n",
				"but not the programs that it starts: LONG, V10", "NUL lacks the NUL bytes")
			a.ID, a.Script = "fails", "false; echo on"
			expect(t, m, a, host.Failed)
		})
	}
}

func TestVariablesThatDoNotFitAreRefusedOnlyWhereTheyAreNeeded(t *testing.T) {
	t.Parallel()
	m := stranger(t, 0)
	contains(t, expect(t, m, crowded("true"), host.Refused).Problem, "KB together", "V10", "kind file")

	const awk = "#!/usr/bin/awk -f\nBEGIN { print length(ENVIRON[\"%s\"]) }"
	a := crowded(fmt.Sprintf(awk, "V0"))
	a.Teardown = true
	contains(t, logOf(t, m, a), "are not set: V10, ", "\n120000\n")

	stored := func(script, value string) host.Action {
		a := action(script)
		a.Env, a.Stored = map[string]string{"OLD": value}, []string{"OLD"}
		return a
	}
	long := strings.Repeat("x", 200_000)
	contains(t, logOf(t, m, stored("#!/usr/bin/env bash\necho ${#OLD}", long)), "\n200000\n")
	contains(t, logOf(t, m, stored("true", "a\x00b")), "OLD is not set")
	contains(t, expect(t, m, stored("echo $OLD", "a\x00b"), host.Refused).Problem, "OLD holds a NUL byte")
	contains(t, expect(t, m, stored(fmt.Sprintf(awk, "OLD"), long), host.Refused).Problem, "OLD is longer")
}
