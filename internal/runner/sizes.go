package runner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

const (
	// maxEnvironment leaves some of Linux's usual 2 MiB to what a script inherits, and to its command lines.
	maxEnvironment = 1_800_000
	fileAdvice     = "write it to a file and give the path instead"
)

// sizes checks that new outputs fit into the variables of the scripts that will get them.
// It keeps running totals, so that a member of a large group does not add up all the others.
type sizes struct {
	record  *record.Record
	program *concerto.Program
	secrets map[string]string

	// byProvider and byUser are made on first use.
	byProvider map[concerto.PortRef][]*usage
	byUser     map[string][]*usage
	// counted has the length with which each item of data is in the columns.
	counted map[item]int
}

// usage is one use port with the providers that it has once the program has run.
type usage struct {
	user    concerto.PortRef
	members map[concerto.PortRef]bool
	// columns has the length of each variable, by the name of its data. names is that of USE_<PORT> and its address.
	columns map[string]int
	names   int
}

type item struct {
	provider concerto.PortRef
	name     string
}

// admit returns why some outputs do not fit, or counts them and returns "". Outputs that do not grow always fit.
func (s *sizes) admit(instance string, in *record.Instance, outputs map[string]string) string {
	if s.counted == nil {
		s.index()
	}
	own := 0
	for name, value := range outputs {
		own += variableSize(outputPrefix+name, len(value))
		if old, set := in.Outputs[name]; set {
			own -= variableSize(outputPrefix+name, len(old))
		}
	}
	if size := s.environment(instance, in) + own; own > 0 && size > maxEnvironment {
		return tooLarge(instance, size)
	}
	offered := s.offered(instance, in, outputs)
	growth := map[string]int{}
	for _, it := range offered {
		more := len(outputs[it.name]) - s.counted[it]
		for _, u := range s.byProvider[it.provider] {
			growth[u.user.Instance] += more
			if flaw := u.flaw(it.name, more); flaw != "" {
				return fmt.Sprintf("its output %q %s", it.name, flaw)
			}
		}
	}
	for _, user := range slices.Sorted(maps.Keys(growth)) {
		size := s.environment(user, s.record.Instances[user]) + growth[user]
		if growth[user] > 0 && size > maxEnvironment {
			return tooLarge(user, size)
		}
	}
	for _, it := range offered {
		for _, u := range s.byProvider[it.provider] {
			u.columns[it.name] += len(outputs[it.name]) - s.counted[it]
		}
		s.counted[it] = len(outputs[it.name])
	}
	return ""
}

func tooLarge(instance string, size int) string {
	return fmt.Sprintf("with its outputs the variables of %s would take %d bytes together, and at most %d fit; "+
		"write large values to files and give their paths instead", instance, size, maxEnvironment)
}

// offered lists the items of port data that some outputs are.
func (s *sizes) offered(instance string, in *record.Instance, outputs map[string]string) []item {
	var items []item
	for port, def := range s.record.TypeOf(in).Def.Provides {
		for _, name := range def.Data {
			if _, set := outputs[name]; set {
				items = append(items, item{concerto.PortRef{Instance: instance, Port: port}, name})
			}
		}
	}
	slices.SortFunc(items, func(a, b item) int {
		return cmp.Or(cmp.Compare(a.name, b.name), a.provider.Compare(b.provider))
	})
	return items
}

func (u *usage) variable(data string) string {
	return usePrefix + concerto.VariableName(u.user.Port+"_"+data)
}

// flaw says why one member's value, which is longer by more than its last, cannot reach the user.
func (u *usage) flaw(data string, more int) string {
	variable := u.variable(data)
	length := u.columns[data] + more + len(u.members) - 1
	if more > 0 && len(variable)+length > host.MaxVariableBytes {
		return fmt.Sprintf("would give %s of %s %d bytes, more than the 128 KB that a variable can hold; %s",
			variable, u.user.Instance, length, fileAdvice)
	}
	return ""
}

func variableSize(name string, length int) int { return len(name) + length + host.VariableOverhead }

// environment is the size of all the variables that an instance's scripts can get. in is nil until it is added.
func (s *sizes) environment(instance string, in *record.Instance) (size int) {
	for _, u := range s.byUser[instance] {
		size += u.names
		for data, length := range u.columns {
			size += variableSize(u.variable(data), length+len(u.members))
		}
	}
	if in == nil {
		return size
	}
	for name, param := range in.Params {
		size += variableSize(paramPrefix+name, max(s.length(param.Value), s.length(param.Wanted())))
	}
	for name, value := range in.Outputs {
		size += variableSize(outputPrefix+name, len(value))
	}
	return size
}

// length is what a value takes in a variable. Files arrive as short paths.
func (s *sizes) length(v record.Value) int {
	switch v.Kind {
	case concerto.Text:
		return len(s.record.Text(v))
	case concerto.Secret:
		return len(s.secrets[s.record.Text(v)])
	default:
		return 0
	}
}

func (s *sizes) index() {
	s.byProvider, s.byUser, s.counted = map[concerto.PortRef][]*usage{}, map[string][]*usage{}, map[item]int{}
	links := s.links()
	for _, user := range slices.SortedFunc(maps.Keys(links), concerto.PortRef.Compare) {
		u := &usage{user: user, members: links[user], columns: map[string]int{}}
		s.byUser[user.Instance] = append(s.byUser[user.Instance], u)
		for member := range u.members {
			s.byProvider[member] = append(s.byProvider[member], u)
			if provider := s.record.Instances[member.Instance]; provider != nil {
				s.count(u, member, provider)
			}
		}
	}
}

func (s *sizes) count(u *usage, member concerto.PortRef, provider *record.Instance) {
	u.names += len(member.Instance) + len(s.record.Address(provider)) + 2
	for _, name := range s.record.TypeOf(provider).Def.Provides[member.Port].Data {
		length := len(provider.Outputs[name])
		if param, isParam := provider.Params[name]; isParam {
			length = s.length(param.Wanted())
		}
		u.columns[name] += length
		s.counted[item{member, name}] = length
	}
}

// links has the providers of each use port, as they are once the program has run.
func (s *sizes) links() map[concerto.PortRef]map[concerto.PortRef]bool {
	links := map[concerto.PortRef]map[concerto.PortRef]bool{}
	connect := func(user, provider concerto.PortRef) {
		if links[user] == nil {
			links[user] = map[concerto.PortRef]bool{}
		}
		links[user][provider] = true
	}
	for name, in := range s.record.Instances {
		for port, use := range in.Uses {
			for _, member := range use.Members {
				connect(concerto.PortRef{Instance: name, Port: port}, member)
			}
		}
	}
	if s.program == nil {
		return links
	}
	// An instance and its successor share a name, so all that is disconnected goes first.
	for _, op := range []concerto.Op{concerto.Dcon, concerto.Con} {
		for _, thread := range s.program.Threads {
			for _, i := range thread {
				if i.Op != op || i.Provider == (concerto.PortRef{}) {
					continue
				}
				user := concerto.PortRef{Instance: concerto.BaseName(i.Instance), Port: i.Name}
				provider := concerto.PortRef{Instance: concerto.BaseName(i.Provider.Instance), Port: i.Provider.Port}
				if op == concerto.Con {
					connect(user, provider)
				} else {
					delete(links[user], provider)
				}
			}
		}
	}
	return links
}
