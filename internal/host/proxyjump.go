package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

const maxJumps = 16

// jumps returns the last machine of a target's ProxyJump chain, or nil. As in OpenSSH, only the
// first hop's own ProxyJump counts.
func (p *Pool) jumps(ctx context.Context, t Target, options sshOptions, depth int) (*Machine, error) {
	chain, err := expandProxyTokens(options.one("proxyjump"), t, options)
	switch {
	case err != nil:
		return nil, fmt.Errorf("ProxyJump in ssh_config_file: %w", err)
	case chain == "":
		return nil, nil
	case depth > maxJumps:
		return nil, errors.New("ProxyJump in ssh_config_file leads in a circle")
	}
	var last *Machine
	for text := range strings.SplitSeq(chain, ",") {
		hop, err := parseHop(text)
		if err != nil {
			return nil, fmt.Errorf("ProxyJump in ssh_config_file: %w", err)
		}
		if last == nil {
			own, err := p.askOpenSSH(ctx, hop)
			if err != nil {
				return nil, err
			}
			if last, err = p.jumps(ctx, hop, own, depth+1); err != nil {
				return nil, err
			}
		}
		last = p.machineBehind(last, hop)
	}
	return last, nil
}

// parseHop reads [ssh://][user@]host[:port]. It is no URL: "ssh -G" also puts IPv4 addresses in brackets.
func parseHop(text string) (hop Target, err error) {
	text, isURI := strings.CutPrefix(text, "ssh://")
	if at := strings.LastIndex(text, "@"); at >= 0 {
		hop.User, text = text[:at], text[at+1:]
	}
	if isURI {
		text = strings.TrimSuffix(text, "/")
		if hop.User, err = url.QueryUnescape(hop.User); err != nil {
			return Target{}, err
		}
	}
	hop.Address = strings.Trim(text, "[]")
	if address, port, notSplit := net.SplitHostPort(text); notSplit == nil {
		hop.Address = address
		hop.Port, err = strconv.Atoi(port)
	}
	return hop, err
}
