package planner_test

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

var rewrite = flag.Bool("rewrite", false, "write the transcripts in testdata anew")

// A transcript has comments (#), commands (>) and what the commands print.
//
//	reset                        begin with nothing, and the types of types.json
//	add NAME TYPE PATH=VALUE...  a new instance on local that is to deploy
//	edit NAME,... PATH=VALUE...  also `type`, `host` and `group`; [a,b] is a list, ? is unknown
//	drop NAME...
//	plan | apply | setup         setup prints nothing; all actions take one second
//	apply ACTION=fail|hang|PLACE hang leaves it in flight, a place is where a switch goes
//	                             lost never reaches its host
//	                             NAME.undo and NAME.check are actions too
//	settle ACTION=fail|HOST=silent  after an apply that has failed
//	revert ACTION=fail           after that
//	destroy
//	drift NAME PLACE | healthy NAME PLACE | unreachable NAME | last NAME | ungroup GROUP
//	founders                     prints those that may still found their group
//	hosts NAME...                each with its name as its address; `unlist NAME` takes one away
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("no transcripts", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := &scenario{T: t}
			for line := range strings.Lines(string(want)) {
				if strings.ContainsAny(line[:1], "#>\n") {
					s.out.WriteString(line)
				}
				if command, ok := strings.CutPrefix(line, "> "); ok {
					s.execute(strings.Fields(command))
				}
			}
			if *rewrite {
				if err := os.WriteFile(file, []byte(s.out.String()), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if s.out.String() != string(want) {
				t.Errorf("the transcript differs; run with -rewrite and read the diff. Got:\n%s", s.out.String())
			}
		})
	}
}

type scenario struct {
	*testing.T
	arguments config.Value
	record    *record.Record
	out       strings.Builder
	doubts    doubts
	// setback describes the last apply.
	setback planner.Setback
}

func (s *scenario) print(text string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSuffix(line, "\n"); line != "" {
			s.out.WriteString(strings.TrimRight("  "+line, " ") + "\n")
		}
	}
}

func with(v config.Value, path []string, leaf config.Value) config.Value {
	if len(path) == 0 {
		return leaf
	}
	entries := map[string]config.Value{}
	for _, key := range v.Keys {
		entries[key] = v.Get(key)
	}
	entries[path[0]] = with(entries[path[0]], path[1:], leaf)
	return config.MapValue(entries)
}

func parseValue(text string) config.Value {
	switch {
	case text == "?":
		return config.Value{Kind: config.Unknown}
	case text == "null":
		return config.Value{}
	case text[0] == '[':
		items := strings.FieldsFunc(text[1:len(text)-1], func(r rune) bool { return r == ',' })
		return config.ListOf(items, config.StringValue)
	default:
		return config.StringValue(text)
	}
}

func (s *scenario) edit(section, names string, settings ...string) {
	for name := range strings.SplitSeq(names, ",") {
		for _, setting := range settings {
			path, value, _ := strings.Cut(setting, "=")
			s.arguments = with(s.arguments, append([]string{section, name}, strings.Split(path, ".")...),
				parseValue(value))
		}
	}
}

func (s *scenario) execute(words []string) {
	switch words[0] {
	case "reset":
		text, err := os.ReadFile("testdata/types.json")
		if err != nil {
			s.Fatal(err)
		}
		s.arguments, err = config.FromJSON(fmt.Appendf(nil, `{"name": "test", "instances": {}, "types": %s}`, text))
		if err != nil {
			s.Fatal(err)
		}
		s.record, s.doubts = record.New(), doubts{}
	case "add":
		s.edit("instances", words[1], append([]string{"type=" + words[2], "host=local", "behaviors=[deploy]"},
			words[3:]...)...)
	case "edit":
		s.edit("instances", words[1], words[2:]...)
	case "type", "host", "group":
		s.edit(words[0]+"s", words[1], words[2:]...)
	case "drop":
		for _, name := range words[1:] {
			s.arguments = with(s.arguments, []string{"instances", name}, config.Value{})
		}
	case "drift":
		in := s.record.Instances[words[1]]
		in.Drift = map[string]string{words[2]: record.CheckDigest(s.record.TypeOf(in).Def.Checks[words[2]])}
	case "healthy":
		in := s.record.Instances[words[1]]
		in.Observe(s.record.TypeOf(in), words[2], true)
		in.Unreachable = false
	case "hosts":
		for _, name := range words[1:] {
			s.edit("hosts", name, "address="+name)
		}
	case "unlist":
		s.arguments = with(s.arguments, []string{"hosts", words[1]}, config.Value{})
	case "settle":
		s.settle(words[1:])
	case "revert":
		s.revert(words[1:])
	case "ungroup":
		s.arguments = with(s.arguments, []string{"groups", words[1]}, config.Value{})
	case "founders":
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.record.Instances)), func(name string) bool { return !s.record.Instances[name].Founder })
		s.print(fmt.Sprint(names))
	case "last":
		s.record.Instances[words[1]].Last = true
	case "unreachable":
		s.record.Instances[words[1]].Unreachable = true
	case "plan", "apply", "setup", "destroy":
		s.change(words[0], words[1:])
	default:
		s.Fatalf("unknown command %v", words)
	}
}

func (s *scenario) change(command string, results []string) {
	target, mistakes := config.Assembly(s.arguments, nil)
	if mistakes != nil {
		s.Fatalf("%v after\n%s", mistakes, s.out.String())
	}
	if command == "destroy" {
		target = s.record.EmptyTarget()
	}
	plan, problems := planner.Make(s.record, target, planner.Options{})
	if problems != nil {
		s.print("error: " + problems.String())
		return
	}
	var text strings.Builder
	text.WriteString(describeChanges(plan))
	for _, item := range []struct {
		label string
		names []string
	}{{"torn down", plan.TornDown()}, {"uncertain", plan.Uncertain}} {
		if len(item.names) > 0 {
			fmt.Fprintln(&text, item.label+":", strings.Join(item.names, ", "))
		}
	}
	stays := plan.Foresee(target, nil)
	for _, name := range slices.Sorted(maps.Keys(stays)) {
		fmt.Fprintf(&text, "would not be reverted: %s: %s\n", name, stays[name].Why)
	}
	if plan.Idle(s.record) {
		text.WriteString("idle\n")
	} else if len(plan.Changes) == 0 {
		text.WriteString("only the record changes\n")
	}
	if command != "plan" {
		s.setback = newSetback(s.record, plan, target)
		if len(results) == 0 {
			for _, fault := range everyOrder(plan, target) {
				s.Errorf("line %d: %s", strings.Count(s.out.String(), "\n"), fault)
			}
		}
		text.WriteString(s.apply(startRun(plan, target).remember(s.doubts), results))
	}
	if command != "setup" {
		s.print(text.String())
	}
}

func (s *scenario) settle(settings []string) {
	s.setback.Now, s.setback.Silent = s.record, map[string]bool{}
	for _, setting := range settings {
		if host, silent := strings.CutSuffix(setting, "=silent"); silent {
			s.setback.Silent[host] = true
		}
	}
	switch plan, problems := planner.Settle(s.setback); {
	case problems != nil:
		s.print("error: " + problems.String())
	case plan == nil:
		s.print("nothing")
	default:
		s.print(s.apply(startSettling(plan, s.setback.Target).remember(s.doubts), settings))
	}
}

func (s *scenario) revert(settings []string) {
	s.setback.Now = s.record
	s.setback.BeginRevert()
	plan, stays := planner.Revert(s.setback)
	if plan == nil {
		s.print("nothing")
	} else {
		s.print(s.apply(startSettling(plan, s.setback.Target).remember(s.doubts), settings))
	}
	_, left := planner.Outcome(s.record, stays)
	for _, name := range slices.Sorted(maps.Keys(left)) {
		s.print("not reverted: " + name + ": " + left[name].Why)
	}
	s.setback.Now = s.record
	s.setback.EndRevert()
}

// apply prints, second by second, the actions that start and what they see.
func (s *scenario) apply(r *run, settings []string) string {
	results := map[string]string{}
	for _, setting := range settings {
		name, result, _ := strings.Cut(setting, "=")
		results[name] = result
	}
	var text strings.Builder
	started := r.advance()
	for second := 0; len(started) > 0; second++ {
		slices.SortFunc(started, func(a, b *action) int { return strings.Compare(a.String(), b.String()) })
		var next []*action
		var shown []string
		for _, a := range slices.Clone(started) {
			shown = append(shown, a.String()+describeInputs(a))
			result := results[a.String()]
			if a.Undo {
				result = results[a.Instance+".undo"]
			}
			switch result {
			case "hang":
			case "lost":
				r.Withdraw(a.Task)
			case "fail":
				r.fail(a)
			default:
				outputs := map[string]string{}
				for _, name := range a.Transition.Outputs {
					outputs[name] = cmp.Or(result, "same")
				}
				r.succeed(a, max(0, slices.Index(a.Transition.To, result)), outputs)
			}
			next = append(next, r.advance()...)
		}
		fmt.Fprintf(&text, "%d s: %s\n", second, strings.Join(shown, " "))
		started = next
	}
	var err error
	if s.record, err = record.Decode(r.finish().Encode()); err != nil {
		s.Fatal(err)
	}
	if len(results) == 0 && !r.settling {
		r.checkEnd(s.record)
	} else if !r.Engine.Finished() {
		text.WriteString("unfinished\n")
	} else {
		r.checkChecked()
	}
	for _, fault := range r.faults {
		s.Errorf("line %d: %s", strings.Count(s.out.String(), "\n"), fault)
	}
	return text.String()
}

func describeInputs(a *action) string {
	var seen []string
	if a.Undo {
		seen = append(seen, "undo")
	}
	for _, name := range slices.Sorted(maps.Keys(a.inputs.Params)) {
		seen = append(seen, name+"="+a.inputs.Params[name].Text)
	}
	for _, port := range slices.Sorted(maps.Keys(a.inputs.Reads)) {
		var members []string
		for _, b := range a.inputs.Reads[port] {
			member := b.Instance
			if b.Address != concerto.LocalAddress {
				member += "@" + b.Address
			}
			for _, name := range slices.Sorted(maps.Keys(b.Data)) {
				member += ":" + b.Data[name].Text
			}
			members = append(members, member)
		}
		seen = append(seen, port+"="+strings.Join(members, "+"))
	}
	if seen == nil {
		return ""
	}
	return "(" + strings.Join(seen, ",") + ")"
}

var orderLimit = flag.Int("orders", 40,
	"how many states of one program to explore before settling for the orders tried")

func (r *run) whereabouts() string {
	var key []byte
	for id := range concerto.NodeID(r.Engine.Nodes()) {
		for _, spot := range r.Engine.Spots(id) {
			key = binary.AppendVarint(key, int64(spot)+1)
		}
		key = append(key, 0)
	}
	return string(key)
}

// everyOrder runs a plan under each order in which its actions can end, and returns the faults
// of the first run that has any.
func everyOrder(plan *planner.Plan, target *concerto.Target) []string {
	seen, ends := map[string]bool{}, map[string]bool{}
	for todo := [][]int{nil}; len(todo) > 0; {
		choices := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		r := startRun(plan, target)
		var ended []string
		for r.advance(); len(r.running) > 0; r.advance() {
			if len(ended) == len(choices) {
				key := strings.Join(slices.Sorted(slices.Values(ended)), " ") + r.whereabouts()
				if seen[key] {
					break
				}
				seen[key] = true
				for i := 1; i < len(r.running) && len(seen) < *orderLimit; i++ {
					todo = append(todo, append(slices.Clone(choices), i))
				}
				choices = append(choices, 0)
			}
			a := r.running[choices[len(ended)]]
			ended = append(ended, a.String())
			r.succeed(a, 0, newOutputs(a))
		}
		if r.Flush(); len(r.running) == 0 {
			if key, _ := json.Marshal(r.Record.Instances); !ends[string(key)] {
				ends[string(key)] = true
				r.checkEnd(r.finish())
			}
		}
		if r.faults != nil {
			return append(r.faults, fmt.Sprint("with actions ending in the order ", ended))
		}
	}
	if len(seen) >= *orderLimit {
		cutShort++
	}
	return nil
}

// cutShort counts the programs with too many orders to try them all.
var cutShort int

// newOutputs changes every output that an action sets.
func newOutputs(a *action) map[string]string {
	outputs := map[string]string{}
	for _, name := range a.Transition.Outputs {
		outputs[name] = a.Entry.Outputs[name] + "'"
	}
	return outputs
}
