import { useMutation, useQuery } from "@tanstack/react-query";
import { KeyRound } from "lucide-react";
import { useState, type ReactNode } from "react";
import { refresh } from "../api/cache";
import { api, call } from "../api/client";
import { useMe } from "../api/queries";
import { Badge } from "../ui/Badge";
import { Tick } from "../ui/Fields";
import { moment, visible } from "../ui/format";
import { Card, Page, Table, useFirst } from "../ui/Layout";
import { Awaiting, Empty, Failure, Notice } from "../ui/Notice";
import { adminTokens, isMine, lockoutsOf, type Token } from "./lockout";
import { NewToken } from "./NewToken";

/** inForce reads every page, since a warning about the last admin must know them all. */
async function inForce(): Promise<Token[]> {
  const [all, limit] = [[] as Token[], 1000];
  for (let more = true; more;) {
    const page = await call(api.GET("/api/v1/tokens", { params: { query: { limit, before: all.at(-1)?.seq } } }));
    all.push(...page);
    more = page.length === limit;
  }
  return all;
}

/** Revoking asks first. It looks at the tokens again before it acts, and a lock-out that is news stops it. */
function Revoking({ token, all, close }: { token: Token; all: Token[]; close: () => void }): ReactNode {
  const login = useMe()?.login;
  const [understood, setUnderstood] = useState("");
  const lockouts = lockoutsOf(token, all, login).join(" ");
  const revoke = useMutation({
    mutationFn: async () => {
      const now = lockoutsOf(token, await inForce(), login).join(" ");
      if (now && now !== understood) throw new Error("The other tokens have changed meanwhile, so nothing was revoked");
      return call(api.DELETE("/api/v1/tokens/{id}", { params: { path: { id: token.id } } }));
    },
    onSuccess: close,
    onSettled: () => void refresh("tokens"),
  });
  return (
    <div className="stack" role="group" aria-label="Revoking">
      <p>
        Revoke this {token.role} {token.kind === "personal" ? "token" : token.kind} of {visible(token.name)}? Whatever is logged in with it
        is logged out.
      </p>
      {lockouts && (
        <>
          <Notice tone="bad">{lockouts}</Notice>
          <Tick
            label="I understand, and want to revoke it"
            checked={understood === lockouts}
            onChange={(on) => setUnderstood(on ? lockouts : "")}
          />
        </>
      )}
      <div className="row">
        <button autoFocus onClick={close}>
          Keep it
        </button>
        <button disabled={revoke.isPending || (!!lockouts && understood !== lockouts)} onClick={(e) => e.detail < 2 && revoke.mutate()}>
          Revoke it
        </button>
      </div>
      <Failure error={revoke.error} />
    </div>
  );
}

function Tokens({ label, tokens, all }: { label: string; tokens: Token[]; all: Token[] }): ReactNode {
  const login = useMe()?.login;
  const [chosen, setChosen] = useState("");
  const [shown, more] = useFirst(tokens, 100);
  const revoking = tokens.find(({ id }) => id === chosen);
  return (
    <Card title={label}>
      {revoking && (
        <div className="inset">
          <Revoking key={chosen} token={revoking} all={all} close={() => setChosen("")} />
        </div>
      )}
      {tokens.length === 0 ? (
        <p className="quiet">There is none.</p>
      ) : (
        <Table label={`${label} in force`} columns={["Person", "Role", "Id", "Made", "Expires", "Revoke"]}>
          {shown.map((token) => (
            <tr key={token.id} className={token.id === chosen ? "unresolved" : ""}>
              <td className="wide">
                {visible(token.name)} {token.kind === "link" && <small>an unused login link</small>}{" "}
                {isMine(token, all, login) && <Badge tone="info">this browser</Badge>}
              </td>
              <td>{token.role}</td>
              <td className="name">{token.id}</td>
              <td className="tight">
                {moment(token.created)} by {visible(token.created_by)}
              </td>
              <td className="tight">{token.expires ? moment(token.expires) : "never"}</td>
              <td>
                <button onClick={() => setChosen(token.id)}>Revoke…</button>
              </td>
            </tr>
          ))}
        </Table>
      )}
      {more}
    </Card>
  );
}

/** Lapse warns where admins would be shut out by time alone. */
function Lapse({ all }: { all: Token[] }): ReactNode {
  const admins = adminTokens(all);
  if (admins.some(({ expires }) => !expires)) return null;
  const last = Math.max(...admins.map(({ expires }) => Date.parse(expires!)));
  return (
    <Notice tone="warn">
      {admins.length === 0 ? "No admin has a token." : `The last admin token expires at ${moment(last)}.`} Short of single sign-on, give one
      that lasts, or only someone at the server’s terminal can let an admin in again.
    </Notice>
  );
}

export function Access(): ReactNode {
  const me = useMe();
  const admin = me?.role === "admin";
  const tokens = useQuery({ queryKey: ["tokens"], queryFn: inForce, enabled: admin, refetchInterval: 10_000, gcTime: 0 });
  const all = tokens.data;
  return (
    <Page title="Access" about="Each person logs in with a token of their own, so the audit log says who did what.">
      {me && !admin && (
        <Empty icon={KeyRound} title="This page is for admins">
          Ask one for a token.
        </Empty>
      )}
      {admin && (
        <>
          {all && <Lapse all={all} />}
          <NewToken />
          <Awaiting query={tokens} what="the tokens" />
          {all && <Tokens label="Tokens" tokens={all.filter(({ kind }) => kind === "personal")} all={all} />}
          {all && <Tokens label="Browser sessions" tokens={all.filter(({ kind }) => kind !== "personal")} all={all} />}
        </>
      )}
    </Page>
  );
}
