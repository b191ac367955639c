//go:build !unix

package host

import "errors"

func localShell() (*shell, error) {
	return nil, errors.New(
		`the host "local" needs /bin/sh, which Windows lacks; use an SSH host, or run Terraform in WSL`)
}
