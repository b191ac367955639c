package host

import (
	"embed"
	"regexp"
	"sync"
)

var (
	//go:embed shell/*.sh
	sources embed.FS
	// bash reads a pipe byte by byte, so comments and indentation are not sent.
	layout = regexp.MustCompile(`(?m)^\t*(#.*\n)?|\r`)

	library     = source("prelude", "control", "group", "work", "attend", "trees")
	supervising = source("prelude", "group", "work", "supervise")
	locking     = source("locks")
	confirming  = source("confirm")
	sharing     = source("shared")
	hosting     = source("stream", "account")
	guest       = source("prelude", "group", "stream", "guest")

	receivingTrees = source("trees")
	comparing      = source("prelude", "listing", "store")
	placing        = source("prelude", "listing", "store", "changing", "placing")
)

// firstLine is the first that each shell reads. bash takes its options from an exported SHELLOPTS,
// and yash reads only what is valid in the locale that it started in.
const firstLine = `set +aCefuvx; [ -z "${YASH_VERSION-}" ] || { export LC_ALL=C.UTF-8; exec /bin/sh; }` + "\n"

// source joins files of shell/ at their first use. Most starts of the provider need none.
func source(names ...string) func() string {
	return sync.OnceValue(func() (text string) {
		for _, name := range names {
			content, err := sources.ReadFile("shell/" + name + ".sh")
			if err != nil {
				panic(err)
			}
			text += layout.ReplaceAllString(string(content), "")
		}
		return text
	})
}
