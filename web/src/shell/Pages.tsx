import { Activity, Atom, BookOpen, Compass, Gauge, Inbox, ListChecks, MessageSquare, Radio, ScrollText } from "lucide-react";
import type { ReactNode } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { Approvals } from "../approvals/Approvals";
import { Audit } from "../audit/Audit";
import { Budgets } from "../budgets/Budgets";
import { Channels } from "../channels/Channels";
import { Chat } from "../chat/Chat";
import { Jobs } from "../jobs/Jobs";
import { RunPage } from "../runs/RunPage";
import { Runs } from "../runs/Runs";
import { Tasks } from "../runs/Tasks";
import { Empty, Part } from "../ui/Notice";

const sections = [
  ["/chat", "Chat", MessageSquare],
  ["/approvals", "Approvals", Inbox],
  ["/runs", "Runs", Activity],
  ["/tasks", "Tasks", ListChecks],
  ["/channels", "Channels", Radio],
  ["/jobs", "Jobs", Atom],
  ["/budgets", "Budgets", Gauge],
  ["/audit", "Audit", ScrollText],
] as const;

export function Navigation(): ReactNode {
  const [path] = useLocation();
  return (
    <nav className="sections" aria-label="Sections">
      {sections.map(([href, name, Icon]) => (
        <Link key={href} href={href} aria-current={path.startsWith(href) ? "page" : undefined}>
          <Icon /> {name}
        </Link>
      ))}
      <a href="/docs" target="_blank" rel="noreferrer">
        <BookOpen /> API
      </a>
    </nav>
  );
}

export function Pages(): ReactNode {
  const [path] = useLocation();
  return (
    <Part key={path.split("/")[1]} what="this page">
      <Switch>
        <Route path="/">
          <Redirect to="/chat" replace />
        </Route>
        <Route path="/chat/:id?">{({ id }) => <Chat thread={id} />}</Route>
        <Route path="/approvals/:id?">{({ id }) => <Approvals id={id} />}</Route>
        <Route path="/runs">
          <Runs />
        </Route>
        <Route path="/runs/:id">{({ id }) => <RunPage key={id} id={id} />}</Route>
        <Route path="/tasks">
          <Tasks />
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
        <Route>
          <Empty icon={Compass} title="There is no such page">
            Choose a section from the menu.
          </Empty>
        </Route>
      </Switch>
    </Part>
  );
}
