// Package nets holds published Concerto and Madeus cases, for tests and benchmarks.
//
// The nets are model-reconstructed from the figures of their sources:
//   - OpenStack: Chardet, Coullon, Perez, Pertin, Servantie and Robillard's paper on
//     Madeus. Durations are means of the authors' ten traces (Concerto-D/openstack-traces).
//   - Galera and the synthetic cases: chapter 6 of Maverick Chardet's thesis on
//     Concerto. Galera's durations are the authors' (Concerto-D/galera-traces).
package nets

import (
	_ "embed"
	"encoding/json"
	"fmt"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
)

// Case is a change from some instances, taken as deployed, to others. Its parts
// marshal to JSON in the shape that the provider's arguments have.
type Case struct {
	Types map[string]Type     `json:"types"`
	From  map[string]Instance `json:"from"`
	To    map[string]Instance `json:"to"`
}

// Type is a component type.
type Type struct {
	Initial     string                 `json:"initial"`
	Transitions map[string]*Transition `json:"transitions,omitempty"`
	Uses        map[string]Port        `json:"uses,omitempty"`
	Provides    map[string]Port        `json:"provides,omitempty"`
}

// Transition has no script; a caller that wants one sets Run.
type Transition struct {
	From     string  `json:"from"`
	To       string  `json:"to"`
	Behavior string  `json:"behavior"`
	Estimate float64 `json:"estimate"`
	Run      string  `json:"run,omitempty"`
}

// Port is a use or provide port.
type Port struct {
	During []string `json:"during"`
}

// Instance is an instance on `local`.
type Instance struct {
	Type        string             `json:"type"`
	Host        string             `json:"host"`
	Behaviors   []string           `json:"behaviors"`
	Connections map[string]string  `json:"connections,omitempty"`
	Triggers    map[string]string  `json:"triggers,omitempty"`
	Estimates   map[string]float64 `json:"estimates,omitempty"`
}

var (
	//go:embed openstack.json
	openStack []byte
	//go:embed galera.json
	galera []byte
)

// The durations of the published cases, in seconds, when run as early as the ports allow.
const (
	OpenStackSeconds = 148.857
	GaleraSeconds    = 30.066
)

func load(text []byte) Case {
	var c Case
	if err := json.Unmarshal(text, &c); err != nil {
		panic(err)
	}
	return c
}

// OpenStack deploys 11 components with 31 actions.
func OpenStack() Case { return load(openStack) }

// Galera turns one MariaDB server into a cluster with three more.
func Galera() Case { return load(galera) }

// Target checks some of the case's instances as the provider would.
func (c Case) Target(instances map[string]Instance) (*concerto.Target, error) {
	if instances == nil {
		instances = map[string]Instance{}
	}
	text, err := json.Marshal(struct {
		Name      string              `json:"name"`
		Types     map[string]Type     `json:"types"`
		Instances map[string]Instance `json:"instances"`
	}{"case", c.Types, instances})
	if err != nil {
		return nil, err
	}
	value, err := config.FromJSON(text)
	if err != nil {
		return nil, err
	}
	target, problems := config.Assembly(value, nil)
	if len(problems) > 0 {
		return nil, fmt.Errorf("%v", problems)
	}
	return target, nil
}
