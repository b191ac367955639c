//go:build dist

package e2e

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// TestArchiveRunsTheQuickStart needs the files of `make dist`.
func TestArchiveRunsTheQuickStart(t *testing.T) {
	platform := runtime.GOOS + "_" + runtime.GOARCH
	archives, _ := filepath.Glob(filepath.Join(tftest.Root(), "dist", "*_"+platform+".zip"))
	if len(archives) != 1 {
		t.Fatalf("want one archive for %s, found %v", platform, archives)
	}
	archive, err := zip.OpenReader(archives[0])
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	name, mirror := filepath.Base(archives[0]), t.TempDir()
	version := strings.Split(name, "_")[1]
	if err := os.CopyFS(filepath.Join(mirror, "terraform.local/concerto/concerto", version, platform), archive); err != nil {
		t.Fatal(err)
	}
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		sums := w.Read(strings.TrimSuffix(archives[0], platform+".zip") + "SHA256SUMS")
		if line := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(w.Read(archives[0]))), name); !strings.Contains(sums, line) {
			t.Errorf("the checksums lack %s", line)
		}
		w.UseMirror(mirror)
		runQuickStart(t, w)
	})
}
