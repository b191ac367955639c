package provider

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
)

// typeTable is every resource and data source. A new one is a file that defines it, and a line here.
var typeTable = []tableEntry{
	assemblyResource,
	scalerResource,
	placementResource,
	probeDataSource,
	componentTypeDataSource,
	simulationDataSource,
	placementDataSource,
	synthesisDataSource,
	composeDataSource,
}

// tableEntry is a resourceType or a dataSource.
type tableEntry interface{ typeName() string }

// lookUp finds the type that one of Terraform's calls is about.
func lookUp[T tableEntry](name string) (T, error) {
	for _, entry := range typeTable {
		if found, ok := entry.(T); ok && found.typeName() == name {
			return found, nil
		}
	}
	var none T
	return none, fmt.Errorf("the provider has no such type as %q", name)
}

// server answers the calls that carry values itself, because the framework
// costs about eight times as much for each value. The framework serves the schemas.
type server struct {
	tfprotov6.ProviderServer
	service atomic.Pointer[assembly.Service]
}

// NewServer makes the provider.
func NewServer(version string) tfprotov6.ProviderServer {
	return &server{ProviderServer: providerserver.NewProtocol6(concertoProvider{version})()}
}

// convertDiagnostics puts paths in the text. Given an attribute path, Terraform
// would print the attribute's whole expression, with its scripts and values.
func convertDiagnostics(diagnostics diag.List) []*tfprotov6.Diagnostic {
	var converted []*tfprotov6.Diagnostic
	for _, d := range bounded(diagnostics) {
		one := &tfprotov6.Diagnostic{Severity: tfprotov6.DiagnosticSeverityError, Summary: d.Summary, Detail: d.Detail}
		if d.Kind == diag.Warning {
			one.Severity = tfprotov6.DiagnosticSeverityWarning
		}
		if d.Kind == diag.Invalid {
			// Terraform does not wrap an indented line, so names stay whole for those who search a log.
			one.Detail = "  " + d.Detail
		} else if len(d.Path) > 0 {
			one.Detail = strings.TrimSpace(d.Detail + "\n\nSee " + d.Path.String() + ".")
		}
		converted = append(converted, one)
	}
	return converted
}

// bounded keeps config.MaxProblems errors and as many warnings, and counts the rest. The last of each stays, since it sums up.
func bounded(all diag.List) (shown diag.List) {
	total, seen := map[bool]int{}, map[bool]int{}
	for _, d := range all {
		total[d.Kind == diag.Warning]++
	}
	for _, d := range all {
		warns := d.Kind == diag.Warning
		seen[warns]++
		switch {
		case seen[warns] < config.MaxProblems, seen[warns] == total[warns], total[warns] == config.MaxProblems+1:
			shown = append(shown, d)
		case seen[warns] == config.MaxProblems && warns:
			shown = append(shown, diag.Warn(phrase.Count(total[warns]-config.MaxProblems, "more warning")+" are not shown", "The first of them is: "+d.Error())...)
		case seen[warns] == config.MaxProblems:
			shown = append(shown, diag.Fail(phrase.Count(total[warns]-config.MaxProblems, "more error")+" are not shown", "The first of them is: "+d.Error())...)
		}
	}
	return shown
}
