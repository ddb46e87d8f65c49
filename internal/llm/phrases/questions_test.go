package phrases

import (
	"strings"
	"testing"

	"tandem/internal/llm"
)

func TestAQuestionMayBePutInManyWays(t *testing.T) {
	for want, wordings := range map[string]string{
		`"topic":"disk"`:                     "How full is the disk?|disk usage|how much disk space is left|df|are we running out of space|show me the free disk space",
		`"topic":"memory"`:                   "memory|how much RAM do we have|what's the memory usage|are we low on memory",
		`"topic":"cpu"`:                      "cpu usage|how busy is the computer|what is the load average|how many cores are there",
		`"topic":"processes"`:                "top|what is using the CPU|list processes|what’s eating all the memory",
		`"topic":"network"`:                  "show network interfaces|what is my IP address|is the network up",
		`"topic":"health"`:                   "is Tandem healthy|how are you|health check",
		`"topic":""`:                         "system status|how is the system doing",
		`find_changes {"since":"last hour"}`: "what changed in the last hour|What has been changed over the last hour?|show the changes in the last hour",
		`{"since":"today","view":"changes"`:  "what did we change today|who changed what today",
		`find_changes {"since":""}`:          "what changed|has anything changed recently",
		`"topic":"uptime"`:                   "uptime|what is the system uptime|How long have you been running?",
		`watch {"below":250,"channel":"A:B","name":"a-b-below-250-`: "tell me if A:B drops below 250|Let me know when A:B is under 250.",
		`watch {"above":-0.5,"channel":"A:B","for":"5s"`:            "warn me if A:B exceeds -0.5 for 5 s",
		`search_memory {"query":"rf trip"}`:                         "search for rf trip|search the logbook for rf trip",
		`read_watches`:                                              "list watches|what are you watching",
		`list_alarms`:                                               "show alarms|is anything in alarm",
		`{"since":"","view":"changes"`:                              "shift report|what was written recently",
		`"view":"errors"`:                                           "what went wrong today|recurring errors|did anything fail",
		`"view":"approvals"`:                                        "what is waiting for approval|pending approvals|does anything need my approval",
		`"view":"runs"`:                                             "what is running|show the latest runs|list jobs",
		`"view":"status"`:                                           "status|is the emergency stop on|how many tokens have we used today",
		`{"channel":"A:B","view":"limits"}`:                         "limits of A:B|what are the limits for A:B|how far can I move A:B",
		`list_scripts`:                                              "scripts|what scripts are there",
		`run_script {"args":["3"],"name":"f`:                        "run fit.py 3|execute the script scripts/fit.py 3",
		`restore_snapshot {"file":"good.snp"}`:                      "restore good.snp|restore the snapshot good.snp",
		`search_device`:                                             "what is the cavity status|show me the beam loss|find memory|search for SR*:SETI|search the catalog for bpm|what is the cryo load",
		`get_parameter`:                                             "read status|read config|read CPU:LOAD|show DISK:FREE",
		`read_log`:                                                  "errors|show errors since 2h",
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
		"what is wrong": "tandem doctor", "show config": "tandem.toml", "list modules": "tandem modules list", "Which modules are there?": "tandem modules list",
		"what version are you": "This is Tandem ", "version": "tandem --version", "show me the snapshots": "tandem snapshots list", "search for rf trip": "tandem search",
		"tell me if the beam current drops below 250": "tandem watches add", "tell me if A:B drops below 5 mA": "Nothing is being watched",
		"sett A:B to 5": "Did you mean `set A:B to 5`"} {
		reply, _ := Provider{}.Send(t.Context(), llm.Request{Messages: []llm.Message{{Role: llm.User, Text: text}}}, nil)
		if len(reply.Message.Calls) > 0 || !strings.Contains(reply.Message.Text, want) {
			t.Errorf("%q gives %+v", text, reply.Message)
		}
	}
}
