package host_test

import (
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/host"
)

func TestDirectoriesMadeAheadSurvivePruningAndLeaveNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	pool := newPool(t, host.Settings{LocalDir: dir})
	m := pool.Machine(host.Target{Local: true})
	for i := range 12 {
		expect(t, m, action("true"), host.Succeeded)
		switch i {
		case 3:
			must(t, m.Prune(t.Context(), "space", nil))
		case 8:
			must(t, m.Clear(t.Context(), "space"))
		}
	}
	pool.Close()
	eventually(t, "only receipts to be left", func() bool {
		left, err := filepath.Glob(filepath.Join(dir, "spaces", "space", "*"))
		must(t, err)
		return len(left) > 0 && !strings.Contains(strings.Join(left, " "), "/work.")
	})
}
