package compose

import (
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"terraform-provider-concerto/internal/phrase"
)

// judge refuses what cannot work on the hosts that a service is given.
func (pl *planning) judge(s types.ServiceConfig) {
	hosts := pl.Hosts[s.Name]
	const listThem = `"*" would %s each of %s. List its hosts under its own name in ` + "`hosts`."
	switch several := pl.Spread[s.Name] && len(hosts) > 1; {
	case several && pl.once[s.Name]:
		pl.refuse(s.Name, "depends_on", "It must complete, and "+listThem, "run it on", phrase.Some(hosts))
	case several && (holdsData(s) || slices.ContainsFunc(s.Volumes, isVolume)):
		pl.refuse(s.Name, "volumes", "It holds a volume, and "+listThem, "give it other data on", phrase.Some(hosts))
	}
	if s.Provider != nil {
		pl.refuse(s.Name, "provider", "It has no container to start or to check.")
	}
	if policy := restartOf(s); pl.once[s.Name] && policy != "" && !strings.HasPrefix(policy, types.RestartPolicyOnFailure) {
		pl.refuse(s.Name, "restart", `Another service waits for it to complete, but %q would run it again and again. Write restart: "no".`, policy)
	}
}

func isVolume(v types.ServiceVolumeConfig) bool { return v.Type == types.VolumeTypeVolume }

// holdsData reports whether a service has a named volume or a writable bind mount.
func holdsData(s types.ServiceConfig) bool {
	return slices.ContainsFunc(s.Volumes, func(v types.ServiceVolumeConfig) bool {
		return isVolume(v) && v.Source != "" || v.Type == types.VolumeTypeBind && !v.ReadOnly
	})
}

// judgeSharedVolumes refuses a volume that two services are to share, if they have no host in common.
func (pl *planning) judgeSharedVolumes(names []string) {
	holders := map[string][]string{}
	for _, name := range names {
		// A directory that the project has is mostly source code, of which each host can have its copy.
		f := pl.files[name]
		shared := mapped(slices.DeleteFunc(slices.Clone(f.data), func(dir string) bool { return slices.Contains(f.seeds, dir) }), dotted)
		for _, v := range pl.model.Services[name].Volumes {
			declared := pl.model.Volumes[v.Source]
			if isVolume(v) && v.Source != "" && !bool(declared.External) && len(declared.DriverOpts) == 0 && (declared.Driver == "" || declared.Driver == "local") {
				shared = append(shared, v.Source)
			}
		}
		for _, volume := range shared {
			for _, other := range holders[volume] {
				if !shareAny(pl.Hosts[name], pl.Hosts[other]) {
					pl.refuse(name, "volumes", "It shares %s with the service %q, but they have no host in common, so each would get its own. Give them one in `hosts`.", volume, other)
				}
			}
			holders[volume] = append(holders[volume], name)
		}
	}
}
