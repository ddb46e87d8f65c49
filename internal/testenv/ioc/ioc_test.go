package ioc

import (
	"strings"
	"testing"
)

const db = `record(ao, "X") { field(VAL, "1") field(PINI, "YES") }`

func TestServersKeepTheirOwnValuesUntilARestart(t *testing.T) {
	one, other := Start(t, db), Start(t, db, PVA(), Access(`ASG(DEFAULT) { RULE(1, WRITE) }`))
	one.Put("X", -2.5)
	one.Suspend()
	if got := other.Client("pvget", "-w", "30", "X"); !strings.HasSuffix(got, " 1") {
		t.Errorf("the other server has %q", got)
	}
	one.Resume()
	if got := one.Get("X"); got != "-2.5" {
		t.Errorf("after a put: %q", got)
	}
	one.Restart()
	if got := one.Get("X"); got != "1" {
		t.Errorf("after a restart: %q", got)
	}
}
