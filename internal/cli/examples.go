package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// addExamples gives each command its own examples, and a group the first of each of its commands.
func addExamples(root *cobra.Command) {
	for _, command := range root.Commands() {
		addExamples(command)
	}
	lines := examples[strings.TrimPrefix(root.CommandPath(), "tandem ")]
	if len(lines) > 0 {
		root.Example = "  " + strings.Join(lines, "\n  ")
		return
	}
	for _, command := range root.Commands() {
		first, _, _ := strings.Cut(command.Example, "\n")
		lines = append(lines, first)
	}
	root.Example = strings.Join(lines, "\n")
}

// examples are what --help shows, by command.
// They fit the workspace of `tandem init --demo`. Words in capitals, such as RUN, stand for ids.
var examples = map[string][]string{
	"tandem":  {`tandem demo`, `tandem init --demo ring`, `tandem ask "find the beam current"`},
	"demo":    {`tandem demo`, `tandem demo --web`},
	"init":    {`tandem init --demo ring`, `tandem init lab --system epics --catalog devices.csv`},
	"chat":    {`tandem chat`, `tandem chat --continue`},
	"ask":     {`tandem ask "find the beam current"`, `tandem ask "read SR-DI-DCCT-01:SIGNAL" --json`},
	"threads": {`tandem threads`},
	"eval":    {`tandem eval --list`, `tandem eval --model claude --max-tokens 500000`},

	"get":           {`tandem get SR-DI-DCCT-01:SIGNAL`, `tandem get 'SR01A-PC-HSTR-*:SETI' --json`},
	"find":          {`tandem find beam current`, `tandem find --families horizontal corrector setpoints`},
	"history":       {`tandem history SR-DI-DCCT-01:SIGNAL --since 2d --bin 10m --csv current.csv`},
	"plot":          {`tandem plot SR-DI-DCCT-01:SIGNAL --since 30m`},
	"display":       {`tandem display`, `tandem display corrector P=SR02A-PC-HSTR-03`},
	"limits show":   {`tandem limits show SR01A-PC-HSTR-01:SETI`},
	"limits draft":  {`tandem limits draft 'SR01A-PC-HSTR-*:SETI'`},
	"limits import": {`tandem limits import limits.csv`},
	"plans check":   {`tandem plans check scan.yaml`},
	"plans run":     {`tandem plans run scan.yaml`, `tandem plans run scan.yaml --approve`},
	"undo":          {`tandem undo RUN`},
	"changes":       {`tandem changes --since 2h`, `tandem changes --since "yesterday 14:00" 'SR*-PC-Q*'`, `tandem changes --put-back SR01A-PC-HSTR-01:SETI`},
	"alarms":        {`tandem alarms`, `tandem alarms 'SR01*'`},

	"procedures list":  {`tandem procedures list`},
	"procedures show":  {`tandem procedures show orbit_correction`},
	"procedures check": {`tandem procedures check orbit_correction 'correctors=SR*-PC-HSTR-01:SETI' 'bpms=SR*-DI-EBPM-*:SA:X' range=0.5`},
	"procedures run":   {`tandem procedures run orbit_correction 'correctors=SR*-PC-HSTR-01:SETI' 'bpms=SR*-DI-EBPM-*:SA:X' range=0.5`},
	"knobs list":       {`tandem knobs list`},
	"knobs show":       {`tandem knobs show bump5`},

	"watches add": {
		`tandem watches add low-beam --channel SR-DI-DCCT-01:SIGNAL --below 250 --for 5s`,
		`tandem watches add hourly --every 1h --ask "Has the orbit drifted?"`,
	},
	"watches list":    {`tandem watches list`},
	"watches show":    {`tandem watches show low-beam`},
	"watches remove":  {`tandem watches remove low-beam`},
	"watches firings": {`tandem watches firings --unreviewed`, `tandem watches firings FIRING`},
	"watches accept":  {`tandem watches accept FIRING --comment "It was the RF trip"`},
	"watches dismiss": {`tandem watches dismiss FIRING --comment "The beam was dumped on purpose"`},

	"snapshots save":    {`tandem snapshots save good.snp --comment "Before the shift"`, `tandem snapshots save correctors.csv 'SR*-PC-HSTR-*:SETI'`},
	"snapshots list":    {`tandem snapshots list`},
	"snapshots diff":    {`tandem snapshots diff good.snp`},
	"snapshots restore": {`tandem snapshots restore good.snp`, `tandem snapshots restore --at "yesterday 14:00"`},

	"status":            {`tandem status`},
	"stop":              {`tandem stop --reason "The orbit is running away"`},
	"release":           {`tandem release`},
	"report":            {`tandem report --since 12h --markdown`},
	"search":            {`tandem search orbit drift`},
	"approvals list":    {`tandem approvals list`, `tandem approvals list --all --limit 10`},
	"approvals show":    {`tandem approvals show ID`},
	"approvals approve": {`tandem approvals approve ID`, `tandem approvals approve ID --only 1,4 --set 4.steps=11`},
	"approvals reject":  {`tandem approvals reject ID --comment "Too large a step"`},
	"audit list":        {`tandem audit list --since 8h --action approval`, `tandem audit list --containing SR01A-PC-HSTR-01:SETI`},
	"audit verify":      {`tandem audit verify`},
	"audit export":      {`tandem audit export --format csv --since 30d`},

	"runs list":     {`tandem runs list --open`, `tandem runs list --kind plan --state failed`},
	"runs show":     {`tandem runs show RUN`},
	"runs watch":    {`tandem runs watch RUN`},
	"runs artifact": {`tandem runs artifact RUN scan-1.csv`},
	"runs pause":    {`tandem runs pause RUN`},
	"runs resume":   {`tandem runs resume RUN`},
	"runs cancel":   {`tandem runs cancel RUN`},
	"runs continue": {`tandem runs continue RUN`},
	"runs keep":     {`tandem runs keep RUN`},
	"runs tag":      {`tandem runs tag RUN reference`},
	"runs compare":  {`tandem runs compare RUN OTHER`},
	"runs post":     {`tandem runs post RUN --comment "Orbit restored"`},
	"runs prune":    {`tandem runs prune --before 90d`, `tandem runs prune --before 90d --yes`},

	"notes list":   {`tandem notes list`},
	"notes add":    {`tandem notes add "BPM 4 offset" "It reads 0.2 mm high since the bake-out."`},
	"notes remove": {`tandem notes remove NOTE`},

	"exec":            {`tandem exec fit.py -- --degree 2`, `tandem exec -- python3 --version`},
	"env add":         {`tandem env add numpy 'scipy>=1.11'`},
	"env remove":      {`tandem env remove scipy`},
	"env create":      {`tandem env create`},
	"env check":       {`tandem env check`},
	"env repair":      {`tandem env repair`},
	"modules new":     {`tandem modules new jitter --description "Measures the beam's jitter"`},
	"modules list":    {`tandem modules list`},
	"modules run":     {`tandem modules run jitter 'values=[1, 2, 3]'`},
	"modules test":    {`tandem modules test jitter`},
	"modules docs":    {`tandem modules docs jitter`},
	"modules deps":    {`tandem modules deps jitter`},
	"modules version": {`tandem modules version jitter minor`},
	"jobs run xtb":    {`tandem jobs run xtb water.xyz --opt --solvent water`},
	"jobs run cj":     {`tandem jobs run cj --fuel H2 --oxidizer air --phi 0.5:2:16`},
	"jobs submit xtb": {`tandem jobs submit xtb set.sdf --opt`},
	"jobs submit cj":  {`tandem jobs submit cj --mixture H2:2,O2:1,Ar:7`},
	"jobs list":       {`tandem jobs list --open`},
	"jobs show":       {`tandem jobs show RUN`},
	"jobs cancel":     {`tandem jobs cancel RUN`},

	"code run":   {`tandem code run "fix the crash on empty input"`, `tandem code run --dry-run "add a --quiet flag"`},
	"code list":  {`tandem code list`},
	"code split": {`tandem code split "read Parquet files as well as CSV"`},
	"code loop":  {`tandem code loop --tokens 2000000`},
	"code push":  {`tandem code push fix-parser`},
	"improve":    {`tandem improve "make the fit faster" --measure "python3 bench.py"`},

	"doctor":         {`tandem doctor config store`, `tandem doctor config --fix`},
	"errors list":    {`tandem errors list --since 24h`},
	"errors show":    {`tandem errors show ID`},
	"errors explain": {`tandem errors explain model.busy`},
	"errors report":  {`tandem errors report --since 7d --output errors.md`},
	"errors evolve":  {`tandem errors evolve`, `tandem errors evolve ID --no-pr`},
	"system":         {`tandem system`, `tandem system disk memory --json`},
	"manual":         {`tandem manual limits`, `tandem manual emergency stop`},

	"serve":           {`tandem serve`, `tandem serve --listen 127.0.0.1:8751 --workers 4`},
	"worker":          {`tandem worker --workers 4`},
	"mcp":             {`tandem mcp --dir ring`},
	"tasks run":       {`tandem tasks run --agent diagnostics "Why did the orbit drift?"`},
	"tasks submit":    {`tandem tasks submit --context RUN "Fit this scan"`},
	"tasks list":      {`tandem tasks list --state waiting`},
	"tasks show":      {`tandem tasks show RUN`},
	"tasks cancel":    {`tandem tasks cancel RUN`},
	"tasks agents":    {`tandem tasks agents`},
	"tokens create":   {`tandem tokens create grace --role operator --expires 720h`},
	"tokens list":     {`tandem tokens list`},
	"tokens revoke":   {`tandem tokens revoke grace`},
	"security check":  {`tandem security check`},
	"security scan":   {`tandem security scan`, `tandem security scan --database all.zip`},
	"security repair": {`tandem security repair`},
	"backup":          {`tandem backup ring.tar.gz`},
}
