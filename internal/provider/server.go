package provider

import (
	"strings"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/diag"
)

// server answers the calls on concerto_assembly itself, because the framework's
// cost grows with the square of the number of values. The rest goes to the framework.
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
	for _, d := range diagnostics {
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
