package epics

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

func environmentOf(settings string) (*environment, error) {
	values := map[string]string{}
	for setting := range strings.SplitSeq(settings, ";") {
		name, value, _ := strings.Cut(setting, "=")
		values["E_"+name] = value
	}
	protocol := &Protocol{Prefix: "E_", SearchPortVar: "BROADCAST_PORT", SearchPort: 5076, ServerPort: 5075}
	return readEnvironment(protocol, func(name string) string { return values[name] },
		func() []netip.Addr { return []netip.Addr{netip.MustParseAddr("192.0.2.255")} })
}

func TestVariablesSayWhereToSearch(t *testing.T) {
	for settings, want := range map[string]string{
		"": "192.0.2.255:5076 false, [] 30s",
		"ADDR_LIST= 192.0.2.1\t192.0.2.2:7,192.0.2.255;BROADCAST_PORT=9": "192.0.2.1:9 true, 192.0.2.2:7 true, 192.0.2.255:9 false, [] 30s",
		"AUTO_ADDR_LIST=No;ADDR_LIST=localhost;CONN_TMO=2.5":             "127.0.0.1:5076 true, [] 2.5s",
		"AUTO_ADDR_LIST=NO;NAME_SERVERS=192.0.2.1 192.0.2.2:7":           "[192.0.2.1:5075 192.0.2.2:7] 30s",
	} {
		env, err := environmentOf(settings)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, to := range env.destinations {
			got += fmt.Sprint(to.address, to.unicast, ", ")
		}
		if got += fmt.Sprint(env.nameServers, env.silence); got != want {
			t.Errorf("%s: got %s, want %s", settings, got, want)
		}
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	for _, setting := range []string{
		"ADDR_LIST=192.0.2.1:x", "ADDR_LIST=[::1]:5", "NAME_SERVERS=:5", "SERVER_PORT=70000", "BROADCAST_PORT=0",
		"CONN_TMO=NaN", "CONN_TMO=0", "AUTO_ADDR_LIST=nein", "AUTO_ADDR_LIST=NO",
	} {
		name, _, _ := strings.Cut(setting, "=")
		if _, err := environmentOf(setting); !errors.Is(err, BadEnvironment) || !strings.Contains(err.Error(), "E_"+name) {
			t.Errorf("%s: %v", setting, err)
		}
	}
}
