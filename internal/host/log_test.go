package host_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

// slowCat lets the action below print between the reading of the older and of the newer part of its log.
const slowCat = `#!/bin/sh
case $1 in *log.old) ;; *) exec /bin/cat "$@" ;; esac
/bin/cat "$1"
shift
touch "$HOME/reading"
until [ -e "$HOME/printed" ]; do sleep 0.05; done
exec /bin/cat "$@"
`

func TestLongLogHasNoGapIfItGrowsWhileItIsRead(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	must(t, os.Chmod(write(t, bin+"/cat", slowCat), 0o700))
	server := sshtest.Start(t, sshtest.Options{Bin: bin})
	m := machine(t, targetOf(server))
	// It stops printing while the newer part is short, because a long one would hide a gap.
	a := action(`echo ready; until [ -e go ]; do sleep 0.05; done
		seq 1000000 1399999; touch long; until [ -e reading ]; do sleep 0.05; done
		seq 1400000 1799999; log=${0%/*}/log n=1800000
		until [ "$(cat "$log" 2>/dev/null | wc -c)" -lt 500000 ]; do seq $n $((n + 999)); n=$((n + 1000)); done
		seq $n $((n + 999)); touch printed; until [ -e end ]; do sleep 0.05; done; seq $((n + 1000)) 1999999`)
	wait := begin(t, m, a)
	write(t, server.Home+"/go", "")
	eventually(t, "a long log", func() bool { _, err := os.Stat(server.Home + "/long"); return err == nil })
	peeked, err := m.Peek(t.Context(), a)
	must(t, err)
	lastOfCount(t, peeked)
	write(t, server.Home+"/end", "")
	equal(t, lastOfCount(t, wait(host.Succeeded).Log), 1999999)
}

// lastOfCount checks that a log whose start was dropped counts on without a gap, and returns its last whole number.
func lastOfCount(t *testing.T, log []byte) int {
	t.Helper()
	lines := strings.Split(string(log), "\n")
	equal(t, lines[0], "[earlier output dropped]")
	equal(t, len(lines) > 100000, true)
	last, err := strconv.Atoi(lines[2])
	must(t, err)
	for _, line := range lines[3 : len(lines)-1] {
		last++
		equal(t, line, strconv.Itoa(last))
	}
	return last
}
