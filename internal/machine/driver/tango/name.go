package tango

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/machine/channel"
)

// A place is a device, and the way to it.
type place struct {
	host   string // host:port as it was spelled; "" for TANGO_HOST
	direct bool   // host is the device's own server, not a database
	device string // domain/family/member
}

// A name is a channel's name, in lower case and in parts. An attribute's alias has no
// device, and a device's alias is a device without slashes.
type name struct {
	place
	member string // an attribute, or a command with its "()"
}

func parseName(text string) (name, error) {
	var n name
	bad := func(why string) (name, error) { return name{}, channel.BadName.New("%s %s", text, why) }
	path, suffix, suffixed := strings.Cut(strings.ToLower(text), "#")
	if n.direct = suffix == "dbase=no"; suffixed && !n.direct && suffix != "dbase=yes" {
		return bad(`may end only in "#dbase=no" or "#dbase=yes"`)
	}
	if host, rest, _ := strings.Cut(path, "/"); strings.Contains(host, ":") {
		if !isHost(host) {
			return bad("does not start with host:port")
		}
		n.host, path = host, rest
	}
	// The database takes * for a wildcard, even in an alias, and would answer with its first match.
	if strings.ContainsFunc(path, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`*%\`, r) }) {
		return bad("has a character that a TANGO name cannot hold")
	}
	parts := strings.Split(path, "/")
	n.device, n.member = strings.Join(parts[:len(parts)-1], "/"), parts[len(parts)-1]
	switch {
	case len(parts) == 3:
		return bad("names a device: add an attribute, such as /State, or a command, such as /On()")
	case len(parts) > 4 || slices.Contains(parts, "") || n.member == "()" || n.device == "" && n.isCommand():
		return bad("is not of the form domain/family/member/attribute")
	case n.direct && (n.host == "" || n.isAlias()):
		return bad("is not of the form host:port/domain/family/member/attribute#dbase=no")
	}
	return n, nil
}

func (n name) isAlias() bool   { return !strings.Contains(n.device, "/") }
func (n name) isCommand() bool { return strings.HasSuffix(n.member, "()") }
func (n name) path() string    { return strings.TrimPrefix(n.device+"/"+n.member, "/") }

// String is what parseName reads back.
func (n name) String() string {
	text := strings.TrimPrefix(n.host+"/"+n.path(), "/")
	if n.direct {
		return text + "#dbase=no"
	}
	return text
}

func isHost(address string) bool {
	host, port, err := net.SplitHostPort(address)
	number, notNumber := strconv.ParseUint(port, 10, 16)
	return err == nil && notNumber == nil && host != "" && number > 0
}

// normalHost spells host:port with the host's lowest IP address, IPv4 before IPv6.
func normalHost(ctx context.Context, address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	number, notNumber := strconv.ParseUint(port, 10, 16)
	if err = errors.Join(err, notNumber); err != nil {
		return "", err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return "", err
	}
	lowest := slices.MinFunc(ips, func(a, b netip.Addr) int { return a.Unmap().Compare(b.Unmap()) })
	return netip.AddrPortFrom(lowest.Unmap(), uint16(number)).String(), nil
}
