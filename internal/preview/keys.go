package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// Keys is what a plan may know of the provider block: the names of its credentials and secrets.
type Keys struct {
	// Credentials and Secrets are sorted.
	Credentials, Secrets []string
	// EmptySecrets names those whose value is blank.
	EmptySecrets []string
	// Unknown is set during a plan in which part of the block is not known yet.
	Unknown bool
}

// CheckCredentials refuses a name that the provider block lacks. Without "default", the SSH agent logs in.
func (k Keys) CheckCredentials(name string) error {
	if name == "" || name == "default" || slices.Contains(k.Credentials, name) {
		return nil
	}
	return fmt.Errorf("the provider block has no credentials %q (it has: %s)", name, cmp.Or(phrase.Names(k.Credentials, 8), "none"))
}

// CheckSecrets refuses an instance that has, or has read, a secret that the provider block lacks.
func (k Keys) CheckSecrets(r *record.Record, in *record.Instance) error {
	if param, _ := k.missingSecret(r, in); param != "" {
		return fmt.Errorf("the provider block lacks the secret of its parameter %s", param)
	}
	if port := k.missingReadSecret(r, in); port != "" {
		return fmt.Errorf("the provider block lacks a secret that it has read through its port %s", port)
	}
	return nil
}

// check finds credentials and secrets that a plan needs and the provider block lacks.
func (k Keys) check(plan *planner.Plan, target *concerto.Target) diag.List {
	if k.Unknown {
		return nil
	}
	var diagnostics diag.List
	for _, key := range slices.Sorted(maps.Keys(plan.BusyMachines())) {
		for ; key != ""; key = plan.Start.Machines[key].Bastion {
			if err := k.CheckCredentials(plan.Start.Machines[key].Credentials); err != nil {
				name := record.HostName(key)
				detail := fmt.Sprintf("Host %s: %v.", name, err)
				diagnostics = append(diagnostics, diag.Fail("Unknown credentials", detail, "hosts", name, "credentials")...)
			}
		}
	}
	for _, c := range plan.Changes {
		if name, old := k.missingSecret(plan.Start, c.Entry); name != "" && plan.RunsScripts(c) {
			detail := fmt.Sprintf("The parameter %s of %s names a key that is not among the provider's `secrets`.", name, c.Instance)
			if old {
				detail = fmt.Sprintf(
					"The parameter %s of %s is in effect with a key that is no longer among the provider's `secrets`. "+
						"Actions see the old secret until the new one is applied, so keep both keys for this apply.", name, c.Instance)
			}
			diagnostics = append(diagnostics, diag.Fail("Unknown secret", detail, "instances", c.Instance, "params", name)...)
		}
	}
	if diagnostics == nil {
		diagnostics = k.checkSharedSecrets(plan, target)
	}
	return slices.CompactFunc(diagnostics, func(a, b diag.Diagnostic) bool { return a.Detail == b.Detail })
}

// missingSecret names a parameter whose secret the provider block lacks; old is set if only the value in effect does.
func (k Keys) missingSecret(r *record.Record, in *record.Instance) (param string, old bool) {
	missing := func(v record.Value) bool {
		return k.lacks(concerto.Value{Kind: v.Kind, Text: r.Text(v), Unknown: v.Unknown})
	}
	for _, name := range slices.Sorted(maps.Keys(in.Params)) {
		if p := in.Params[name]; missing(p.Wanted()) || missing(p.Value) {
			return name, !missing(p.Wanted())
		}
	}
	return "", false
}

func (k Keys) lacks(v concerto.Value) bool {
	_, known := slices.BinarySearch(k.Secrets, v.Text)
	return v.Kind == concerto.Secret && !v.Unknown && !known
}

// checkSharedSecrets covers the secrets that actions get as port data, from providers that may run nothing themselves.
func (k Keys) checkSharedSecrets(plan *planner.Plan, target *concerto.Target) diag.List {
	for _, c := range plan.Changes {
		if !plan.RunsScripts(c) {
			continue
		}
		if port := k.missingReadSecret(plan.Start, c.Entry); port != "" {
			return diag.Fail("Unknown secret", fmt.Sprintf(
				"Through its port %s, %s has read a secret whose key is no longer among the provider's `secrets`. "+
					"Its actions see that secret until it has taken up another, so keep the key for this apply.",
				port, c.Instance), "instances", c.Instance)
		}
		connections := target.Instances[c.Instance].Connections
		for _, port := range slices.Sorted(maps.Keys(connections)) {
			for _, member := range connections[port].Members {
				provider, local := target.Instances[member.Instance]
				if !local {
					continue
				}
				for _, name := range target.Types[provider.Type].Def.Provides[member.Port].Data {
					if k.lacks(provider.Params[name]) {
						return diag.Fail("Unknown secret", fmt.Sprintf(
							"The parameter %s of %s, which %s reads, names a key that is not among the provider's `secrets`.",
							name, member.Instance, c.Instance), "instances", member.Instance, "params", name)
					}
				}
			}
		}
	}
	return nil
}

// missingReadSecret names a use port through which an instance has read a secret that the provider block lacks.
func (k Keys) missingReadSecret(r *record.Record, in *record.Instance) string {
	for _, port := range slices.Sorted(maps.Keys(in.Uses)) {
		for _, read := range in.Uses[port].Read {
			for _, v := range read.Data {
				if k.lacks(concerto.Value{Kind: v.Kind, Text: r.Text(v)}) {
					return port
				}
			}
		}
	}
	return ""
}
