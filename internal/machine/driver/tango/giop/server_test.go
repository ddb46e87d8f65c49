package giop

import (
	"testing"
	"time"

	"tandem/internal/testenv/tangoserver"
)

func TestTheHeartbeatStopsARealServerFromHangingUp(t *testing.T) {
	t.Setenv("ORBscanGranularity", "1")
	t.Setenv("ORBinConScanPeriod", "3")
	server := tangoserver.Start(t, nil)
	dial := func(heartbeat time.Duration) *Conn {
		c, err := Dial(t.Context(), server.Address(), heartbeat)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
		return c
	}
	beating, silent := dial(20*time.Millisecond), dial(time.Hour)
	select {
	case <-silent.ended:
	case <-time.After(time.Minute):
		t.Fatal("the server never hung up")
	}
	if name, err := beating.Call(t.Context(), tangoserver.Device, "_get_name", nil); err != nil || name.Text() != tangoserver.Device {
		t.Error(err)
	}
}
