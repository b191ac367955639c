package config

// The keys of each kind of object. A test holds the documentation against them.
var (
	typeKeys = []string{
		"initial", "transitions", "provides", "uses", "params", "checks", "claims",
		"manual_behaviors", "sensitive_outputs", "description",
	}
	transitionKeys = []string{
		"from", "to", "behavior", "run", "estimate", "outputs", "timeout", "retries", "retry_delay",
		"undo", "destructive", "locks", "sudo", "user", "reboots", "revert", "confirm_within", "description",
	}
	provideKeys  = []string{"during", "data", "description"}
	useKeys      = []string{"during", "applied_by", "description"}
	paramKeys    = []string{"applied_by", "default", "kind", "description", "path", "owner", "group", "mode", "secrets", "validate", "drift"}
	fileKeys     = paramKeys[5:]
	checkKeys    = []string{"run", "fallback", "undo", "timeout", "sudo", "user", "healthy_within"}
	uploadKeys   = []string{"path", "sha256", "only", "version"}
	assumeKeys   = []string{"places", "trigger"}
	instanceKeys = []string{
		"type", "host", "behaviors", "params", "connections", "max_unavailable", "triggers",
		"estimates", "protect", "on_remove", "moved_from", "assume",
	}
	groupKeys = []string{
		"members", "max_unavailable", "batches", "batch_by", "last", "soak", "on_failure", "data", "evict",
	}
	guaranteeKeys = []string{"ports", "at_least", "after_failure"}
	exchangeKeys  = []string{"host", "directory", "wait"}
	exportKeys    = []string{"port", "when_used"}
	hostKeys      = []string{
		"address", "port", "user", "id", "credentials", "host_key", "bastion", "sudo",
		"connect_timeout", "max_parallel_actions", "state", "labels",
	}
)
