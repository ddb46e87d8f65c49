package server

import (
	"encoding/json"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/machine/action"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
)

const overview = `Tandem supervises an AI agent that works with real equipment. Whatever changes the machine passes one gate, which a person controls.

**Access.** Press Authorize and give a token from ` + "`tandem tokens create NAME --role ROLE`" + `. A browser that is logged in to the console is already let in.
"Try it out" acts on the real workspace.

**Errors** are RFC 9457 problems with a stable ` + "`code`" + `. **Lists** are arrays, paged by the ` + "`Link`" + ` header.
**Work** is answered with 202 and a run, which you then look at or follow. MCP is at ` + "`/mcp`."

var safetyGuide = strings.ReplaceAll(`Approvals, budgets and the stop.

**To approve a plan**
1. ~POST /api/v1/plans~ answers with a run. Once the plan is checked, the run is ~waiting~.
2. ~GET /api/v1/approvals?run=RUN~ gives its approval, and ~GET /api/v1/approvals/ID~ all that will run.
3. ~POST /api/v1/approvals/ID/approve~ with ~{"hash": "HASH"}~. A 409 means that it has changed or is decided.

**To limit spending**, ~PUT /api/v1/budgets/optics~ with ~{"daily_tokens": 200000}~. A ~budget.warning~ event comes when a call may pass 80%.
At the limit the project's model calls stop: raise the limit, then release that stop.

**To stop**
1. ~POST /api/v1/stop~, with any role and no body. If ~unacknowledged~ is not empty, or one of ~motions~ is ~unhalted~, use the hardware's own stop.
2. ~GET /api/v1/status~ lists the channels that stopped runs still lock. Nothing has been rolled back.
3. When it is safe, an operator sends ~DELETE /api/v1/stop~, then ~undo~ or ~keep~ for each of those runs.`, "~", "`")

// huma takes its error constructor from a package variable.
var useProblems = sync.OnceFunc(func() { huma.NewError = humaProblem })

// schemaName puts the package before a type's name, except where that name is plain enough alone.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, pkg := huma.DefaultSchemaNamer(t, hint), path.Base(t.PkgPath())
	switch {
	case pkg == "fault" && name == "Error":
		return "Fault"
	case name == "Vulnerability":
		return "SecurityVulnerability"
	case t == action.Flat():
		return "PlanAction"
	case t == reflect.TypeFor[action.Setting]():
		return "PlanWrite"
	case slices.Contains([]string{"action", "envelope", "measure", "report", "twin", "writer"}, pkg): // the parts of a plan
		return "Plan" + name
	case pkg == "gate" && name == "Entry":
		return "AuditEntry"
	case t.PkgPath() == "" || slices.Contains([]string{"server", "ops", "api", "access", "app", "run", "gate", "config"}, pkg) || strings.EqualFold(pkg, name):
		return name
	}
	return strings.ToUpper(pkg[:1]) + pkg[1:] + name
}

func (s *Server) describeAPI() {
	useProblems()
	schemas := huma.NewMapRegistry("#/components/schemas/", schemaName)
	schemas.RegisterTypeAlias(reflect.TypeFor[channel.Value](), reflect.TypeFor[json.RawMessage]())
	schemas.RegisterTypeAlias(reflect.TypeFor[catalog.Columns](), reflect.TypeFor[map[string]string]())
	schemas.RegisterTypeAlias(reflect.TypeFor[action.List](), reflect.SliceOf(action.Flat()))
	s.api = humago.New(s.mux, huma.Config{Formats: huma.DefaultFormats, DefaultFormat: "application/json", OpenAPI: &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Tandem", Version: s.version, Description: overview},
		Tags: []*huma.Tag{{Name: "safety", Description: safetyGuide}, {Name: "conversations"}, {Name: "runs"}, {Name: "machine"},
			{Name: "watches"}, {Name: "memory"}, {Name: "analysis"}, {Name: "health"}, {Name: "events"}, {Name: "access"}},
		Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}},
	}})
}

// Describe returns the OpenAPI document. It needs no workspace, since opening one connects to nothing.
func Describe() ([]byte, error) {
	c := config.Default()
	a, err := app.Open(&c, app.Kit{})
	if err != nil {
		return nil, err
	}
	defer a.Close()
	s := &Server{app: a, version: "(devel)", mux: http.NewServeMux(), public: map[string]bool{}, urgent: map[string]bool{}}
	s.addRoutes()
	return s.api.OpenAPI().MarshalJSON()
}

// schemaOf describes a body that a route reads or writes by itself.
func schemaOf[T any](s *Server) *huma.Schema { return s.schema(reflect.TypeFor[T]()) }

func (s *Server) schema(t reflect.Type) *huma.Schema {
	return s.api.OpenAPI().Components.Schemas.Schema(t, true, "")
}

// examples gives a route's request body examples: pairs of a title and JSON.
func examples(o *huma.Operation, pairs ...string) {
	media := o.RequestBody.Content["application/json"]
	media.Examples = map[string]*huma.Example{}
	for pair := range slices.Chunk(pairs, 2) {
		var value any
		if err := json.Unmarshal([]byte(pair[1]), &value); err != nil {
			panic("an example is not JSON: " + pair[0])
		}
		media.Examples[pair[0]] = &huma.Example{Summary: pair[0], Value: value}
	}
}
