//go:build examples

package examples

import (
	"os"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestRoles(t *testing.T) {
	w := copyExample(t, tftest.Terraform, "roles")
	holders := func() string { return w.Read("active/name") + w.Read("dashboard") }
	w.Apply().Omits(advice...)
	expect(t, "the holder, and whom the dashboard shows", holders(), "a\na\n")
	w.Run("plan", `-var=active=["a","b"]`).Fails("assembly:billing")

	w.Write("stuck", "")
	w.TryApply(`-var=active=["b"]`).Fails("a.deactivate")
	expect(t, "the holder after a failed hand-over", w.Read("active/name"), "a\n")
	check(t, os.Remove(w.Path("stuck")))
	w.Apply(`-var=active=["b"]`)
	expect(t, "the holder, and whom the dashboard shows", holders(), "b\nb\n")
}
