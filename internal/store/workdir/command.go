package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"terraform-provider-concerto/internal/store/record"
)

// Command is one run of the CLI, which starts a provider process for each of its steps. It is the path of a directory
// that those share. That is in Terraform's data directory, since the first of them is not shown the provider block.
type Command string

// CurrentCommand is the one that has started this process.
func CurrentCommand() Command {
	name := fmt.Sprint(os.Getppid())
	// Containers repeat process ids, so on Linux the start time counts too.
	stat, _ := os.ReadFile("/proc/" + name + "/stat")
	if fields := strings.Fields(string(stat)); len(fields) > 21 {
		name += "-" + fields[21]
	}
	return Command(filepath.Join(dataDir(), "concerto", name))
}

// BeginPlan marks a command that makes a plan, and removes what those of long ago have left.
func (c Command) BeginPlan() error {
	parent := filepath.Dir(string(c))
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 6*time.Hour {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
	return os.MkdirAll(string(c), 0o700)
}

func (c Command) keptPath(assembly string) string {
	return filepath.Join(string(c), record.Digest(assembly))
}

// NoteKept replaces the list of an assembly's instances that the configuration keeps from a teardown.
// The apply of a saved plan has no use for it, and writes none.
func (c Command) NoteKept(assembly string, instances []string) (err error) {
	if len(instances) == 0 {
		err = os.Remove(c.keptPath(assembly))
	} else {
		err = os.WriteFile(c.keptPath(assembly), []byte(strings.Join(instances, "\n")), 0o600)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Kept returns what NoteKept was last given in this command.
func (c Command) Kept(assembly string) []string {
	text, _ := os.ReadFile(c.keptPath(assembly))
	return strings.Fields(string(text))
}
