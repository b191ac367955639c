package config

// Limits on a configuration. The resource's documentation lists them.
const (
	MaxInstances   = 50_000
	MaxHosts       = 50_000
	MaxTypes       = 50_000
	MaxTransitions = 5_000
	// MaxPorts applies to each of a type's provides, uses and claims.
	MaxPorts      = 5_000
	MaxParams     = 5_000
	MaxNameLength = 100
	// MaxImports counts the different ports of other assemblies that an assembly is connected to.
	MaxExports, MaxImports = 1_000, 1_000
	// MaxTextBytes keeps a variable under Linux's limit of 128 KiB.
	MaxTextBytes = 120 << 10
	// MaxFileBytes applies to file parameters, triggers and scripts.
	MaxFileBytes = 8 << 20
	MaxNesting   = 32
	MaxRetries   = 10_000
	// MaxProblems is how many mistakes are spelt out; the rest are counted.
	MaxProblems = 200
)
