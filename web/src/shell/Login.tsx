import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { post } from "../api/client";
import { Form, Input } from "../ui/Fields";
import { Failure, Notice } from "../ui/Notice";
import mark from "./mark.svg";

export function Login({ ended }: { ended: boolean }): ReactNode {
  const [token, setToken] = useState("");
  const logIn = useMutation({ mutationFn: () => post("/login", { token }), onSuccess: () => location.reload() });
  return (
    <main className="login">
      <Form className="card" onSubmit={() => logIn.mutate()}>
        <h1 className="row">
          <img src={mark} alt="" /> Log in to Tandem
        </h1>
        {ended && (
          <Notice tone="bad">Your session has ended. This screen is no longer live, and cannot stop anything until you log in.</Notice>
        )}
        {!ended && location.search === "?link=used" && (
          <Notice tone="warn">That link has been used, or has expired. Log in with a token.</Notice>
        )}
        <Input label="Your token" type="password" placeholder="tdm_…" required autoFocus value={token} onChange={setToken} />
        <Failure error={logIn.error} />
        <button className="primary" disabled={logIn.isPending}>
          Log in
        </button>
        <p className="quiet">
          No token? An admin makes one in Access. The first admin’s is made at the server’s terminal:{" "}
          <code>tandem tokens create NAME --role admin</code>
        </p>
      </Form>
    </main>
  );
}
