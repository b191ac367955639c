// Package e2e tests the provider through the real CLIs and real SSH servers.
package e2e

import (
	"os"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestMain(m *testing.M) { os.Exit(tftest.Main(m)) }
