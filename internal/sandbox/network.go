package sandbox

import (
	"fmt"
	"slices"

	"tau/internal/sandbox/proxy"
	"tau/internal/sessions"
)

// maxRefusedHosts bounds one session entry, since a command can invent names without end.
const maxRefusedHosts = 100

// maxForwardedPorts keeps their listeners, two for each, within one handover.
const maxForwardedPorts = 100

// logHost keeps a host that the proxy has reported, until the session records it.
func (s *Sandbox) logHost(host string, refused bool) {
	s.hostsMu.Lock()
	defer s.hostsMu.Unlock()
	list := &s.hosts.Reached
	event := sessions.Network{Reached: []string{host}}
	if refused {
		list = &s.hosts.Refused
		event = sessions.Network{Refused: event.Reached}
	}
	switch {
	case slices.Contains(*list, host):
	case refused && len(*list) >= maxRefusedHosts:
		s.hosts.Omitted++
	default:
		*list = append(*list, host)
		s.policy.Log("network: " + event.String())
	}
}

// TakeHosts returns the hosts that were reached or refused since the last call, and whether there are any.
func (s *Sandbox) TakeHosts() (sessions.Network, bool) {
	s.hostsMu.Lock()
	defer s.hostsMu.Unlock()
	taken := s.hosts
	s.hosts = sessions.Network{}
	return taken, len(taken.Reached)+len(taken.Refused) > 0
}

// addHosts reads the values of --allow-host.
func (s *Sandbox) addHosts() error {
	forwarded := 0
	for _, text := range s.policy.AllowHost {
		grant, err := proxy.ParseGrant(text)
		if err != nil {
			return fmt.Errorf("--allow-host %s: %w", text, err)
		}
		s.plan.Hosts = appendNew(s.plan.Hosts, grant)
		if grant.IsLocal() {
			forwarded++
		}
		s.needNamespaces("--allow-host can be enforced only with user namespaces")
	}
	if forwarded > maxForwardedPorts {
		return fmt.Errorf("--allow-host can forward at most %d ports of this machine", maxForwardedPorts)
	}
	return nil
}
