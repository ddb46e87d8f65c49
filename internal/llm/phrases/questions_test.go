package phrases

import (
	"strings"
	"testing"

	"tandem/internal/llm"
)

func TestAQuestionMayBePutInManyWays(t *testing.T) {
	for want, wordings := range map[string]string{
		`"topic":"disk"`:                       "How full is the disk?|disk usage|how much disk space is left|df|are we running out of space|show me the free disk space",
		`"topic":"memory"`:                     "memory|how much RAM do we have|what's the memory usage|are we low on memory",
		`"topic":"cpu"`:                        "cpu usage|how busy is the computer|what is the load average|how many cores are there",
		`"topic":"processes"`:                  "top|what is using the CPU|list processes|what’s eating all the memory",
		`"topic":"network"`:                    "show network interfaces|what is my IP address|is the network up",
		`"topic":"health"`:                     "is Tandem healthy|how are you|health check",
		`"topic":""`:                           "system status|how is the system doing",
		`{"since":"last hour","view":"changes`: "what changed in the last hour|What has been changed over the last hour?|show the changes in the last hour",
		`{"since":"today","view":"changes"`:    "who changed what today|what did we change today",
		`{"since":"","view":"changes"`:         "what changed|shift report|has anything changed recently",
		`"view":"errors"`:                      "what went wrong today|recurring errors|did anything fail",
		`"view":"approvals"`:                   "what is waiting for approval|pending approvals|does anything need my approval",
		`"view":"runs"`:                        "what is running|show the latest runs|list jobs",
		`"view":"status"`:                      "status|is the emergency stop on|how many tokens have we used today",
		`{"channel":"A:B","view":"limits"}`:    "limits of A:B|what are the limits for A:B|how far can I move A:B",
		`list_scripts`:                         "scripts|what scripts are there",
		`run_script {"args":["3"],"name":"f`:   "run fit.py 3|execute the script scripts/fit.py 3",
		`restore_snapshot {"file":"good.snp"}`: "restore good.snp|restore the snapshot good.snp",
		`search_device`:                        "what is the cavity status|show me the beam loss|find memory|what is the cryo load",
		`get_parameter`:                        "read status|read CPU:LOAD|show DISK:FREE",
		`read_log`:                             "errors|show errors since 2h",
	} {
		for text := range strings.SplitSeq(wordings, "|") {
			if call, _ := understand(text); !strings.Contains(call.Name+" "+call.Arguments, want) {
				t.Errorf("%q gives %s %s, without %s", text, call.Name, call.Arguments, want)
			}
		}
	}
}

func TestWhatOnlyAPersonMayDoIsAnsweredWithItsCommand(t *testing.T) {
	for text, want := range map[string]string{"Emergency stop!": "Nothing has been stopped", "approve it": "tandem approvals approve", "lift the stop": "tandem release",
		"what is wrong": "tandem doctor", "sett A:B to 5": "Did you mean `set A:B to 5`"} {
		reply, _ := Provider{}.Send(t.Context(), llm.Request{Messages: []llm.Message{{Role: llm.User, Text: text}}}, nil)
		if len(reply.Message.Calls) > 0 || !strings.Contains(reply.Message.Text, want) {
			t.Errorf("%q gives %+v", text, reply.Message)
		}
	}
}
