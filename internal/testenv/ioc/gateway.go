package ioc

import (
	"fmt"
	"testing"
)

// gatewayScript runs p4p's gateway on the ports of its environment. Its argument is the IOC's port for searches.
const gatewayScript = `
import json, os, sys
from p4p import gw

upstream, read_only = int(sys.argv[1]), sys.argv[2] == "true"
with open("gateway.conf", "w") as file:
    json.dump({
        "version": 2, "readOnly": read_only,
        "clients": [{"name": "ioc", "addrlist": "127.0.0.1", "autoaddrlist": False, "bcastport": upstream}],
        "servers": [{
            "name": "office", "clients": ["ioc"], "interface": ["127.0.0.1"], "addrlist": "127.0.0.1", "autoaddrlist": False,
            "serverport": int(os.environ["EPICS_PVAS_SERVER_PORT"]), "bcastport": int(os.environ["EPICS_PVAS_BROADCAST_PORT"]),
        }],
    }, file)
for name in [name for name in os.environ if name.startswith("EPICS_PVA")]:
    del os.environ[name]
gateway = gw.App(gw.getargs().parse_args(["gateway.conf"]))
print("serving")
sys.stdin.read()
os._exit(0)
`

// StartGateway runs p4p's pvAccess gateway in front of an IOC. Its Env reaches the gateway, and not the IOC.
func StartGateway(t testing.TB, behind *IOC, readOnly bool) *IOC {
	t.Helper()
	return StartPython(t, gatewayScript, Python("python", behind.Getenv("EPICS_PVA_BROADCAST_PORT"), fmt.Sprint(readOnly)))
}
