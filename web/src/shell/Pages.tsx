import { Compass } from "lucide-react";
import { lazy, type ReactNode } from "react";
import { Redirect, Route, Switch, useLocation } from "wouter";
import { Approvals } from "../approvals/Approvals";
import { Channels } from "../channels/Channels";
import { Machine } from "../machine/Machine";
import { RunPage } from "../runs/RunPage";
import { Runs } from "../runs/Runs";
import { Empty, Loading, Part } from "../ui/Notice";
import { useUses } from "./Navigation";

// What a shift needs in trouble comes with the first load. The other pages come when they are opened.
const Access = lazy(async () => ({ default: (await import("../access/Access")).Access }));
const Audit = lazy(async () => ({ default: (await import("../audit/Audit")).Audit }));
const Budgets = lazy(async () => ({ default: (await import("../budgets/Budgets")).Budgets }));
const Chat = lazy(async () => ({ default: (await import("../chat/Chat")).Chat }));
const Code = lazy(async () => ({ default: (await import("../code/Code")).Code }));
const Compare = lazy(async () => ({ default: (await import("../runs/Compare")).Compare }));
const Jobs = lazy(async () => ({ default: (await import("../jobs/Jobs")).Jobs }));
const Procedures = lazy(async () => ({ default: (await import("../procedures/Procedures")).Procedures }));
const Snapshots = lazy(async () => ({ default: (await import("../snapshots/Snapshots")).Snapshots }));
const Tasks = lazy(async () => ({ default: (await import("../runs/Tasks")).Tasks }));
const Watches = lazy(async () => ({ default: (await import("../watches/Watches")).Watches }));
const FiringPage = lazy(async () => ({ default: (await import("../watches/FiringPage")).FiringPage }));

/** FirstPage is the machine, or the chat in a workspace that has none. */
function FirstPage(): ReactNode {
  const uses = useUses();
  return uses.isPending ? <Loading what="the console" /> : <Redirect to={uses.data?.machine === false ? "/chat" : "/machine"} replace />;
}

export function Pages(): ReactNode {
  const [path] = useLocation();
  return (
    <Part key={path.split("/")[1]} what="this page">
      <Switch>
        <Route path="/">
          <FirstPage />
        </Route>
        <Route path="/machine">
          <Machine />
        </Route>
        <Route path="/chat/:id?">{({ id }) => <Chat thread={id} />}</Route>
        <Route path="/approvals/:id?">{({ id }) => <Approvals id={id} />}</Route>
        <Route path="/procedures/:name?">{({ name }) => <Procedures name={name} />}</Route>
        <Route path="/snapshots">
          <Snapshots />
        </Route>
        <Route path="/watches">
          <Watches />
        </Route>
        <Route path="/watches/firings/:id">{({ id }) => <FiringPage key={id} id={id} />}</Route>
        <Route path="/runs">
          <Runs />
        </Route>
        <Route path="/runs/:id">{({ id }) => <RunPage key={id} id={id} />}</Route>
        <Route path="/runs/:id/compare/:other">{({ id, other }) => <Compare key={id + other} first={id} second={other} />}</Route>
        <Route path="/tasks">
          <Tasks />
        </Route>
        <Route path="/code">
          <Code />
        </Route>
        <Route path="/channels">
          <Channels />
        </Route>
        <Route path="/jobs">
          <Jobs />
        </Route>
        <Route path="/budgets">
          <Budgets />
        </Route>
        <Route path="/audit">
          <Audit />
        </Route>
        <Route path="/access">
          <Access />
        </Route>
        <Route>
          <Empty icon={Compass} title="There is no such page">
            Choose a section from the menu.
          </Empty>
        </Route>
      </Switch>
    </Part>
  );
}
