package epics

import (
	"slices"
	"strings"
	"time"

	"tandem/internal/machine/channel"
)

// An IOC says at once whether it has a name. A pvAccess gateway refuses every name that it has not
// yet found, and only then starts to look. Taken at its word, it would hide an alias or a disabled record.
// So once a server has refused a field that every record has, its refusals are put to it again for a while.

// gatewayPatience is how long no further name may have turned up before a refusal is believed.
const gatewayPatience = 700 * time.Millisecond

var fieldsOfEveryRecord = []string{"NAME", "RTYP", "DISP", "DISA", "DISV"}

// refusals is what a circuit has shown of whether its refusals are final.
type refusals struct {
	doubted  bool
	turnedUp time.Time       // when it last gave a name that it had refused
	final    map[string]bool // names that it went on refusing, which are not waited for again
}

// probe reads a name over an open circuit, with no search. If the server lacks it, the field does not exist.
func (c *Client) probe(call *call, k *circuit, name string, then func(field)) {
	if !c.protocol.LateChannels {
		c.probeOnce(call, k, name, then)
		return
	}
	c.probeAgain(call, k, name, time.Time{}, then)
}

// testRefusals goes before a probe for a field that a record may lack, so that a gateway has shown itself by then.
func (c *Client) testRefusals(call *call, k *circuit, record string) {
	if c.protocol.LateChannels && !k.refusals.doubted {
		c.probe(call, k, record+".RTYP", func(field) {})
	}
}

// probeAgain is probe for a name that was first refused at a time, or not yet.
func (c *Client) probeAgain(call *call, k *circuit, name string, refused time.Time, then func(field)) {
	asked := time.Now()
	c.probeOnce(call, k, name, func(f field) {
		seen := &k.refusals
		if f.Err != nil || f.Channel != "" {
			if f.Err == nil && !refused.IsZero() {
				seen.turnedUp = time.Now()
			}
			delete(seen.final, name)
			then(f)
			return
		}
		if !seen.doubted && slices.Contains(fieldsOfEveryRecord, name[strings.LastIndexByte(name, '.')+1:]) {
			seen.doubted, seen.final = true, map[string]bool{}
		}
		if !seen.doubted || seen.final[name] {
			then(f)
			return
		}
		if refused.IsZero() {
			refused = time.Now()
		}
		// A check can take two rounds of probes, and must end in time on a server that has no fields.
		patience := gatewayPatience
		if call.allowed > 0 {
			patience = min(patience, call.allowed/3)
		}
		if asked.Sub(refused) >= patience && asked.Sub(seen.turnedUp) >= patience {
			seen.final[name] = true
			then(f)
			return
		}
		pause := min(max(time.Since(refused), patience/32), patience/4)
		c.after(pause, call, &pv{name: name, circuit: k}, func(ended channel.Reading) {
			if ended.Err != nil {
				then(field{Reading: ended})
				return
			}
			c.probeAgain(call, k, name, refused, then)
		})
	})
}

// after keeps a call open for a while. If the call ends sooner, then gets the failure of p.
func (c *Client) after(pause time.Duration, call *call, p *pv, then func(channel.Reading)) {
	r := &request{call: call, pv: p, then: then}
	call.left++
	call.requests = append(call.requests, r)
	time.AfterFunc(pause, func() {
		c.mu.Lock()
		defer c.unlock()
		c.finish(r, channel.Reading{})
	})
}
