import { useMutation } from "@tanstack/react-query";
import { FlaskConical, Inbox, LogOut, Moon, OctagonX, Sun, UserRound, Wifi, WifiOff, Zap } from "lucide-react";
import { useEffect, type ReactNode } from "react";
import { Link } from "wouter";
import { post } from "../api/client";
import { useConnection } from "../api/connection";
import { useMe, useStatus } from "../api/queries";
import { useStop } from "../api/stop";
import { Badge } from "../ui/Badge";
import { Failure } from "../ui/Notice";
import { StopOutcome } from "../ui/StopOutcome";
import { chooseTheme, useTheme } from "../ui/theme";
import mark from "./mark.svg";

function Machine(): ReactNode {
  const status = useStatus().data;
  const workspace = useConnection((c) => c.overview?.workspace);
  if (!status) return null;
  return (
    <div className="machine">
      {status.system === "sim" ? (
        <Badge tone="info" icon={FlaskConical}>
          Simulated
        </Badge>
      ) : (
        <span className="badge live">
          <Zap /> LIVE · {status.system.toUpperCase()}
        </span>
      )}
      {status.read_only && <Badge tone="plain">Read-only</Badge>}
      <span className="workspace">{workspace}</span>
    </div>
  );
}

function Pending(): ReactNode {
  const listed = useStatus().data?.approvals?.length ?? 0;
  const counted = useConnection((c) => c.overview?.pending ?? 0);
  const pending = listed < 100 ? listed : Math.max(listed, counted); // the status is fresher, but lists only so many
  useEffect(() => {
    document.title = pending > 0 ? `(${pending}) Tandem` : "Tandem";
  }, [pending]);
  return (
    <Link href="/approvals" className={`badge ${pending > 0 ? "warn" : "plain"}`}>
      <Inbox /> {pending} pending
    </Link>
  );
}

export function TopBar(): ReactNode {
  const me = useMe();
  const state = useConnection((c) => c.state);
  const other = useTheme() === "dark" ? "light" : "dark";
  const logOut = useMutation({ mutationFn: () => post("/logout"), onSuccess: () => location.reload() });
  const stop = useStop();
  return (
    <header className="top">
      <div className="bar">
        <span className="brand">
          <img src={mark} alt="" /> <span>Tandem</span>
        </span>
        <Machine />
        <span className="gap" />
        <Pending />
        {state === "live" ? (
          <Badge tone="good" icon={Wifi}>
            Connected
          </Badge>
        ) : (
          <Badge tone={state === "lost" ? "bad" : "plain"} icon={WifiOff}>
            {state === "lost" ? "Disconnected" : "Connecting"}
          </Badge>
        )}
        {me && (
          <span className="person">
            <UserRound /> <strong>{me.name}</strong> <span className="quiet">{me.role}</span>
          </span>
        )}
        <button
          className="icon"
          aria-label={`Switch to the ${other} theme`}
          title={`Switch to the ${other} theme`}
          onClick={() => chooseTheme(other)}
        >
          {other === "dark" ? <Moon /> : <Sun />}
        </button>
        {me?.login.startsWith("token") && (
          <button className="icon" aria-label="Log out" title="Log out" onClick={() => logOut.mutate()}>
            <LogOut />
          </button>
        )}
        <button className="stop" onClick={() => stop.mutate("pressed in the console")}>
          <OctagonX /> Emergency stop
        </button>
      </div>
      <StopOutcome stop={stop} />
      <Failure error={logOut.error} />
    </header>
  );
}
