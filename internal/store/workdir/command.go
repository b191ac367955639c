package workdir

import (
	"fmt"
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

// Topic is what the processes of a command leave word about. The word is a list of instances.
type Topic string

// Kept is the instances of an assembly that the configuration keeps from a teardown.
func Kept(assembly string) Topic { return Topic("kept " + assembly) }

// Adopted is the instances that the command has adopted in its applies of a generation.
func Adopted(generation string) Topic { return Topic("adopted " + generation) }

func (c Command) path(topic Topic) string {
	return filepath.Join(string(c), record.Digest(string(topic)))
}

// Tell replaces the word on a topic. The apply of a saved plan has no later process to tell, and writes nothing.
func (c Command) Tell(topic Topic, instances []string) error {
	if !exists(string(c)) {
		return nil
	}
	return os.WriteFile(c.path(topic), []byte(strings.Join(instances, "\n")), 0o600)
}

// Hear returns the last word on a topic, if there has been any.
func (c Command) Hear(topic Topic) (instances []string, told bool) {
	text, err := os.ReadFile(c.path(topic))
	return strings.Fields(string(text)), err == nil
}
