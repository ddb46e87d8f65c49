import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import {
  Activity,
  Atom,
  BellRing,
  BookOpen,
  Camera,
  CircleGauge,
  Ellipsis,
  Gauge,
  GitPullRequest,
  Inbox,
  KeyRound,
  ListChecks,
  MessageSquare,
  Radio,
  ScrollText,
  Workflow,
  type LucideIcon,
} from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { api, call } from "../api/client";
import { useMay, useStatus } from "../api/queries";
import type { Schemas } from "../api/types";

export function useUses(): UseQueryResult<Schemas["Uses"]> {
  return useQuery({ queryKey: ["uses"], queryFn: () => call(api.GET("/api/v1/uses")), staleTime: 60_000, refetchInterval: 60_000 });
}

/** A Section that the workspace does not use waits behind More. */
type Section = [href: string, name: string, Icon: LucideIcon, used: boolean | undefined];

/** Navigation lists what the workspace uses, and the section that is open. */
export function Navigation(): ReactNode {
  const [path] = useLocation();
  const [all, setAll] = useState(false);
  const [uses, watches, admin] = [useUses().data, useStatus().data?.watches, useMay("admin")];
  const sections: Section[] = [
    ["/machine", "Machine", CircleGauge, uses?.machine],
    ["/chat", "Chat", MessageSquare, true],
    ["/approvals", "Approvals", Inbox, true],
    ["/procedures", "Procedures", Workflow, uses?.machine],
    ["/snapshots", "Snapshots", Camera, uses?.machine],
    ["/watches", "Watches", BellRing, !!watches?.count],
    ["/channels", "Channels", Radio, uses?.machine],
    ["/runs", "Runs", Activity, true],
    ["/tasks", "Tasks", ListChecks, uses?.models],
    ["/code", "Code", GitPullRequest, uses?.code],
    ["/jobs", "Jobs", Atom, uses?.jobs],
    ["/budgets", "Budgets", Gauge, uses?.models],
    ["/audit", "Audit", ScrollText, false],
    ...(admin ? [["/access", "Access", KeyRound, false] satisfies Section] : []),
  ];
  const link = ([href, name, Icon]: Section): ReactNode => (
    <Link key={href} href={href} aria-current={path.startsWith(href) ? "page" : undefined}>
      <Icon /> {name}
    </Link>
  );
  return (
    <nav className="sections" aria-label="Sections">
      {sections.filter(([, , , used]) => used).map(link)}
      <button aria-expanded={all} onClick={() => setAll(!all)}>
        <Ellipsis /> More
      </button>
      {sections.filter(([href, , , used]) => !used && (all || path.startsWith(href))).map(link)}
      {all && (
        <a href="/docs" target="_blank" rel="noreferrer">
          <BookOpen /> API
        </a>
      )}
    </nav>
  );
}
