package provider

import (
	"fmt"
	"testing"

	"terraform-provider-concerto/internal/diag"
)

func TestErrorsAndWarningsAreBoundedApart(t *testing.T) {
	for count, want := range map[int]int{1: 1, 200: 200, 201: 201, 202: 201, 5000: 201} {
		var all diag.List
		for i := range count {
			all = append(all, diag.Diagnostic{Kind: diag.Warning}, diag.Diagnostic{Summary: fmt.Sprint(i + 1)})
		}
		shown := convertDiagnostics(all)
		if len(shown) != 2*want || shown[len(shown)-1].Summary != fmt.Sprint(count) {
			t.Errorf("of twice %d, %d are shown", count, len(shown))
		} else if count > want && shown[399].Summary != fmt.Sprint(count-200, " more errors are not shown") {
			t.Errorf("of %d, the rest is %q", count, shown[399].Summary)
		}
	}
}
