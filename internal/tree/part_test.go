package tree_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/tree"
)

func TestAPartHasOnlyWhatItNames(t *testing.T) {
	root, outside := t.TempDir(), filepath.Join(t.TempDir(), "prod.env")
	for _, name := range []string{"top", "app/main.go", "app/x.log", "app/deps/big", "app/deps/keep/it", "app/web/index", "other/file", outside} {
		if !filepath.IsAbs(name) {
			name = filepath.Join(root, name)
		}
		if os.MkdirAll(filepath.Dir(name), 0o755) != nil || os.WriteFile(name, nil, 0o644) != nil {
			t.Fatal("cannot write " + name)
		}
	}
	if os.Symlink(outside, filepath.Join(root, ".env")) != nil || os.Symlink(outside, filepath.Join(root, "app/deps/link")) != nil {
		t.Fatal("cannot link")
	}
	for want, only := range map[string]map[string][]string{
		"d. f./.env":                            {".env": nil},
		"d. d./app f./app/main.go":              {"app": {"*", "!*.go"}},
		"d. d./other f./top":                    {".": {"app", ".env", "**/file"}},
		"d. d./app d./app/web f./app/web/index": {"app": {"*"}, "app/web": nil},
		"d. d./app d./app/deps d./app/deps/keep f./app/deps/keep/it": {"app": {"*", "!deps/keep"}},
		"is a link that leaves the directory":                        {"app": nil},
		"gone: no such file":                                         {"app/gone": nil},
	} {
		read, err := tree.Read(tree.Part(root, only))
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%v: %v", only, err)
			}
			continue
		}
		var names []string
		for _, e := range read.Entries {
			names = append(names, string(e.Kind)+e.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%v has %s", only, got)
		}
	}
}
