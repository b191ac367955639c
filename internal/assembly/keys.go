package assembly

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// checkKeys finds credentials and secrets that a plan needs and the provider block lacks.
func (s *Service) checkKeys(plan *planner.Plan, target *concerto.Target) diag.List {
	if s.settings.Unknown {
		return nil
	}
	var diagnostics diag.List
	for _, key := range slices.Sorted(maps.Keys(busyMachines(plan))) {
		for ; key != ""; key = plan.Start.Machines[key].Bastion {
			if _, err := s.credentials(plan.Start.Machines[key]); err != nil {
				diagnostics = append(diagnostics, diag.Fail("Unknown credentials", fmt.Sprintf("Host %s: %v.", record.HostName(key), err), "hosts", record.HostName(key), "credentials")...)
			}
		}
	}
	for _, c := range plan.Changes {
		if name, old := s.missingSecret(plan.Start, c.Entry); name != "" && scripted(plan, c) {
			detail := fmt.Sprintf("The parameter %s of %s names a key that is not among the provider's `secrets`.", name, c.Instance)
			if old {
				detail = fmt.Sprintf("The parameter %s of %s is in effect with a key that is no longer among the provider's `secrets`. Actions see the old secret until the new one is applied, so keep both keys for this apply.", name, c.Instance)
			}
			diagnostics = append(diagnostics, diag.Fail("Unknown secret", detail, "instances", c.Instance, "params", name)...)
		}
	}
	if diagnostics == nil {
		diagnostics = s.checkSharedSecrets(plan, target)
	}
	return slices.CompactFunc(diagnostics, func(a, b diag.Diagnostic) bool { return a.Detail == b.Detail })
}

// missingSecret names a parameter whose secret the provider block lacks; old is set if only the value in effect does.
func (s *Service) missingSecret(r *record.Record, in *record.Instance) (param string, old bool) {
	missing := func(v record.Value) bool {
		return s.lacks(concerto.Value{Kind: v.Kind, Text: r.Text(v), Unknown: v.Unknown})
	}
	for _, name := range slices.Sorted(maps.Keys(in.Params)) {
		if p := in.Params[name]; missing(p.Wanted()) || missing(p.Value) {
			return name, !missing(p.Wanted())
		}
	}
	return "", false
}

func (s *Service) lacks(v concerto.Value) bool {
	_, known := s.settings.Secrets[v.Text]
	return v.Kind == concerto.Secret && !v.Unknown && !known
}

// checkSharedSecrets covers the secrets that actions get as port data, from providers that may run nothing themselves.
func (s *Service) checkSharedSecrets(plan *planner.Plan, target *concerto.Target) diag.List {
	for _, c := range plan.Changes {
		if !scripted(plan, c) {
			continue
		}
		if port := s.missingReadSecret(plan.Start, c.Entry); port != "" {
			return diag.Fail("Unknown secret", fmt.Sprintf(
				"Through its port %s, %s has read a secret whose key is no longer among the provider's `secrets`. Its actions see that secret until it has taken up another, so keep the key for this apply.",
				port, c.Instance), "instances", c.Instance)
		}
		connections := target.Instances[c.Instance].Connections
		for _, port := range slices.Sorted(maps.Keys(connections)) {
			for _, member := range connections[port].Members {
				provider := target.Instances[member.Instance]
				for _, name := range target.Types[provider.Type].Def.Provides[member.Port].Data {
					if s.lacks(provider.Params[name]) {
						return diag.Fail("Unknown secret", fmt.Sprintf("The parameter %s of %s, which %s reads, names a key that is not among the provider's `secrets`.",
							name, member.Instance, c.Instance), "instances", member.Instance, "params", name)
					}
				}
			}
		}
	}
	return nil
}

// missingReadSecret names a use port through which an instance has read a secret that the provider block lacks.
func (s *Service) missingReadSecret(r *record.Record, in *record.Instance) string {
	for _, port := range slices.Sorted(maps.Keys(in.Uses)) {
		for _, read := range in.Uses[port].Read {
			for _, v := range read.Data {
				if s.lacks(concerto.Value{Kind: v.Kind, Text: r.Text(v)}) {
					return port
				}
			}
		}
	}
	return ""
}
