// Package e2e tests the provider through the real CLIs and real SSH servers.
package e2e

import (
	"os"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// These tests start the CLI and the provider thousands of times. A new TLS key for each start, eager garbage
// collection and idle threads would be half of their CPU time. The examples, the soak and the benchmark keep all three.
func TestMain(m *testing.M) {
	os.Exit(tftest.Main(m, "TF_DISABLE_PLUGIN_TLS=1", "GOGC=off", "GOMEMLIMIT=400MiB", "GOMAXPROCS=1"))
}
