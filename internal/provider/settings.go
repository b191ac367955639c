package provider

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/report"
)

var credentialKeys = []string{"private_key", "passphrase", "certificate", "password", "sudo_password"}

func (s *server) ValidateProviderConfig(_ context.Context, req *tfprotov6.ValidateProviderConfigRequest) (*tfprotov6.ValidateProviderConfigResponse, error) {
	_, problems, err := readSettings(req.Config, false)
	return &tfprotov6.ValidateProviderConfigResponse{PreparedConfig: req.Config, Diagnostics: convertDiagnostics(problems)}, err
}

func (s *server) ConfigureProvider(_ context.Context, req *tfprotov6.ConfigureProviderRequest) (*tfprotov6.ConfigureProviderResponse, error) {
	settings, problems, err := readSettings(req.Config, true)
	settings.Logger = newLogger()
	s.service.Store(assembly.New(settings))
	return &tfprotov6.ConfigureProviderResponse{Diagnostics: convertDiagnostics(problems)}, err
}

func (s *server) StopProvider(ctx context.Context, req *tfprotov6.StopProviderRequest) (*tfprotov6.StopProviderResponse, error) {
	if service := s.service.Load(); service != nil {
		service.Stop()
	}
	return s.ProviderServer.StopProvider(ctx, req)
}

func readSettings(wire *tfprotov6.DynamicValue, configuring bool) (assembly.Settings, diag.List, error) {
	o, err := splitObject(wire)
	if err != nil {
		return assembly.Settings{}, nil, err
	}
	block, err := o.decode(slices.Collect(maps.Keys(o))...)
	var r config.Reader
	argument := func(name string) config.Node { return r.Root(name, block.Get(name)) }
	settings := assembly.Settings{
		Credentials:       map[string]host.Credentials{},
		Secrets:           map[string]string{},
		Unknown:           !block.Known(),
		KnownHostsFile:    argument("known_hosts_file").TextOr(""),
		SSHConfigFile:     argument("ssh_config_file").TextOr(""),
		StrictHostKeys:    argument("strict_host_keys").Bool(false),
		ForgetUnreachable: fromEnvironment(&r, "CONCERTO_FORGET_UNREACHABLE", argument("forget_unreachable").Bool(false)),
		SkipChecks:        fromEnvironment(&r, "CONCERTO_SKIP_CHECKS", argument("skip_checks").Bool(false)),
		WorkDir:           cmp.Or(argument("work_dir").TextOr(""), ".concerto"),
		Resume:            os.Getenv("CONCERTO_RESUME"),
		Progress:          argument("progress").Bool(true),
		ProgressFile:      os.Getenv(report.ProgressVariable),
		OmitProgram:       !argument("plan_program").Bool(true),
	}
	if n := argument("plan_program"); configuring && !n.Known() {
		n.Errorf("Must be known in the plan.")
	}
	for name, n := range argument("credentials").Entries() {
		if n.Object(credentialKeys...) {
			settings.Credentials[name] = host.Credentials{
				PrivateKey:   n.Get("private_key").TextOr(""),
				Passphrase:   n.Get("passphrase").TextOr(""),
				Certificate:  n.Get("certificate").TextOr(""),
				Password:     n.Get("password").TextOr(""),
				SudoPassword: n.Get("sudo_password").TextOr(""),
			}
		}
	}
	for name, n := range argument("secrets").Entries() {
		if settings.Secrets[name] = n.TextOr(""); len(settings.Secrets[name]) > config.MaxTextBytes {
			n.Errorf("The secret is longer than the limit of %d bytes.", config.MaxTextBytes)
		}
	}
	return settings, r.Problems(), err
}

// fromEnvironment lets a variable override an argument.
func fromEnvironment(r *config.Reader, variable string, configured bool) bool {
	text := os.Getenv(variable)
	if text == "" {
		return configured
	}
	on, err := strconv.ParseBool(text)
	if err != nil {
		r.Root(variable, config.Value{}).Errorf("This environment variable must be 1 or 0.")
	}
	return on
}

// newLogger writes JSON lines to the process's first stderr, which Terraform merges into its own log.
func newLogger() hclog.Logger {
	level := hclog.LevelFromString(cmp.Or(os.Getenv("TF_LOG_PROVIDER"), os.Getenv("TF_LOG"), "off"))
	return hclog.New(&hclog.LoggerOptions{Name: "concerto", Level: cmp.Or(level, hclog.Trace), JSONFormat: true})
}
