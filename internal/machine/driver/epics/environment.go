package epics

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"tandem/internal/fault"
)

// BadEnvironment is the fault of EPICS variables that cannot be followed.
var BadEnvironment = fault.Define("epics.bad_environment", fault.Invalid, "Correct the variable; docs/epics.md lists them all.")

// An environment is where to search, and how long a server may stay silent.
type environment struct {
	destinations []destination
	nameServers  []netip.AddrPort
	unknownHosts []string // left out, as EPICS's own clients do
	silence      time.Duration
}

type destination struct {
	address netip.AddrPort
	unicast bool
}

func readEnvironment(p *Protocol, getenv func(string) string, broadcasts func() []netip.Addr) (*environment, error) {
	env := &environment{silence: 30 * time.Second}
	get := func(name string) string { return strings.TrimSpace(getenv(p.Prefix + name)) }
	var failed error
	refuse := func(name, text, want string) {
		failed = BadEnvironment.New("%s%s has %q, which is not %s", p.Prefix, name, text, want)
	}
	port := func(name, text string, otherwise uint16) uint16 {
		if text == "" {
			return otherwise
		}
		n, err := strconv.ParseUint(text, 10, 16)
		if err != nil || n == 0 {
			refuse(name, text, "a port number")
		}
		return uint16(n)
	}
	list := func(name string, usual uint16) (addresses []netip.AddrPort) {
		for _, entry := range strings.Fields(strings.ReplaceAll(get(name), ",", " ")) {
			host, portText, _ := strings.Cut(entry, ":")
			if strings.Count(entry, ":") > 1 || host == "" {
				refuse(name, entry, "an IPv4 address or a host name, with an optional port")
			} else if ip, known := lookUp(host); known {
				addresses = append(addresses, netip.AddrPortFrom(ip, port(name, portText, usual)))
			} else {
				env.unknownHosts = append(env.unknownHosts, host)
			}
		}
		return addresses
	}

	searchPort := port(p.SearchPortVar, get(p.SearchPortVar), p.SearchPort)
	env.nameServers = list("NAME_SERVERS", port("SERVER_PORT", get("SERVER_PORT"), p.ServerPort))
	addresses := list("ADDR_LIST", searchPort)
	switch auto := get("AUTO_ADDR_LIST"); strings.ToLower(auto) {
	case "", "yes", "true", "1":
		for _, ip := range broadcasts() {
			addresses = append(addresses, netip.AddrPortFrom(ip, searchPort))
		}
	case "no", "false", "0":
	default:
		refuse("AUTO_ADDR_LIST", auto, "YES or NO")
	}
	for i, address := range addresses {
		if ip := address.Addr(); slices.Index(addresses, address) == i {
			many := !ip.IsLoopback() && (ip.IsMulticast() || ip.As4() == [4]byte{255, 255, 255, 255} || slices.Contains(broadcasts(), ip))
			env.destinations = append(env.destinations, destination{address, !many})
		}
	}
	if text := get("CONN_TMO"); text != "" {
		seconds, err := strconv.ParseFloat(text, 64)
		if usable := err == nil && seconds >= 0.1 && seconds <= 1e6; !usable {
			refuse("CONN_TMO", text, "a number of seconds from 0.1 to 1000000")
		}
		env.silence = time.Duration(seconds * float64(time.Second))
	}
	if failed == nil && len(env.destinations)+len(env.nameServers) == 0 {
		failed = BadEnvironment.New("there is nowhere to search: %[1]sAUTO_ADDR_LIST is NO, and neither %[1]sADDR_LIST nor %[1]sNAME_SERVERS has an address%[2]s",
			p.Prefix, env.omissions())
	}
	return env, failed
}

func (env *environment) omissions() string {
	if len(env.unknownHosts) == 0 {
		return ""
	}
	return " (unknown hosts: " + strings.Join(env.unknownHosts, ", ") + ")"
}

func lookUp(host string) (netip.Addr, bool) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", host)
	if err != nil || len(ips) == 0 {
		return netip.Addr{}, false
	}
	return ips[0].Unmap(), true
}

// localBroadcasts lists the broadcast address of each network that this host is on, or else loopback.
func localBroadcasts() []netip.Addr {
	var all []netip.Addr
	interfaces, _ := net.Interfaces() // none is a usable answer
	for _, each := range interfaces {
		if each.Flags&net.FlagUp == 0 || each.Flags&net.FlagBroadcast == 0 {
			continue
		}
		addresses, _ := each.Addrs()
		for _, address := range addresses {
			if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil {
				ip, mask := [4]byte(network.IP.To4()), network.Mask[len(network.Mask)-4:]
				for i := range ip {
					ip[i] |= ^mask[i]
				}
				all = append(all, netip.AddrFrom4(ip))
			}
		}
	}
	if len(all) == 0 {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	}
	return all
}
