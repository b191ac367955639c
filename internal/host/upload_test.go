package host_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/host"
)

func TestLargeUploadsArriveWhole(t *testing.T) {
	t.Parallel()
	m, _ := distant(t)
	for _, size := range []int{0, 4 << 20, 4<<20 + 1, 8 << 20, 13<<20 + 7} {
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		file, a := upload(t, string(content)), action(`sha256sum <"$U"`)
		a.Uploads = map[string]host.Upload{"U": file}
		equal(t, fmt.Sprint(size, " ", strings.Fields(logOf(t, m, a))[0]), fmt.Sprint(size, " ", file.SHA256))
	}
}

func TestSpacesShareAnUploadWhileItIsIntact(t *testing.T) {
	t.Parallel()
	m := newPool(t, host.Settings{LocalDir: t.TempDir()}).Machine(host.Target{Local: true})
	file := upload(t, "release")
	gone := host.Upload{Path: filepath.Join(t.TempDir(), "renamed"), SHA256: file.SHA256}
	run := func(space, script string, u host.Upload, want host.Outcome) string {
		a := action(script)
		a.Space, a.Uploads = space, map[string]host.Upload{"U": u}
		return string(expect(t, m, a, want).Log)
	}
	stat := func(space string, u host.Upload) os.FileInfo {
		info, err := os.Stat(run(space, `printf %s "$U"`, u, host.Succeeded))
		must(t, err)
		return info
	}
	equal(t, os.SameFile(stat("one", file), stat("two", gone)), true)
	run("two", `echo edited >>"$U"`, gone, host.Succeeded)
	run("three", "true", gone, host.Refused)
	equal(t, run("one", `cat "$U"`, file, host.Succeeded), "release")
	equal(t, run("two", `cat "$U"`, gone, host.Succeeded), "release")
	must(t, m.Clear(t.Context(), "one"))
	equal(t, run("two", `cat "$U"`, gone, host.Succeeded), "release")
}
